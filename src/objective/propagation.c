/* Rows go through in pieces. Threads first share a piece's rows, and take them forwards and then backwards.
 * Then they share each layer's weights, and sum the gradient over the whole piece: no thread has a gradient
 * of its own to add up. A first layer with more inputs than the piece has rows is shared by its inputs on the
 * way forwards too, so that its weights and inputs never pass between threads. */
#include "objective/propagation.h"

#include "base/blas.h"
#include "base/vector.h"
#include "objective/products.h"
#include "objective/sparse_layer.h"

constexpr int MOST_LAYERS = LOCKSTEP_MAX_HIDDEN + 1;
constexpr int THREAD_ROWS = 256;
constexpr int THREAD_INPUTS = 64;
constexpr int PIECE_NUMBERS = 1 << 23;

/* An untyped array holds numbers in the request's precision. */
struct layer {
  int64_t inputs, outputs; /* the inputs include the 1 */
  int64_t start;           /* among the parameters */
  void *in;                /* [row][inputs] */
  void *out;               /* [row][outputs]: sums on the way forwards, derivatives on the way back */
};

struct propagation {
  struct device *device;
  struct layers shape;
  struct layer layers[MOST_LAYERS];
  int first, last; /* the layers that are multiplied as matrices */
  int64_t size;
  const double *centre;
  int32_t piece_rows;
  float *narrow_weights; /* [size] */
  void *piece_gradient;  /* [size] */

  double *work_before; /* [inputs of the first layer + 1]: the work on the inputs before each */
  void *partial_sums;  /* [thread - 1][row][outputs] of a first layer that is shared by its inputs */

  /* For the loss kernel, which takes the last layer's inputs as dense rows. */
  double *labels, *row_weights, *offsets; /* [row] */
  double *derivatives;                    /* [row][outputs] */
  double *no_intercepts;                  /* zeros, as the rows' last column stands in for them */
  void *packed;
  struct sweep *sweeps; /* [threads] */

  struct sparse_layer sparse; /* if `first` is 1 */

  /* The piece in hand. */
  const struct request *request;
  const struct row_kernels *reading, *kernels; /* for the shard's rows, and for the layers' */
  const void *weights;
  struct stretch stretch;
  int32_t position, count;
  int input_shares; /* of the first layer on the way forwards; 0 if its rows are shared */
  bool add;         /* the gradient holds an earlier piece */
};

static int32_t piece_rows(const struct propagation *self) {
  const struct shard *shard = self->device->shard;
  int64_t numbers = 1;
  for (int index = self->first; index <= self->last + 1; index++) numbers += self->shape.widths[index];
  int64_t rows = (int64_t)THREAD_ROWS * self->device->threads;
  /* The device packs the whole first layer for each piece, which must be long enough to repay that. */
  if (shard->sparse) rows = greatest(rows, shard->schema.columns / 4);
  return (int32_t)clamp(least(rows, greatest(PIECE_NUMBERS, self->size / 2) / numbers), 1,
                        greatest(shard->rows, 1));
}

static int input_shares(const struct propagation *self, int threads, int64_t rows) {
  int64_t inputs = self->layers[0].inputs;
  return self->first == 0 && threads > 1 && inputs >= greatest(rows, (int64_t)THREAD_INPUTS * threads)
             ? threads
             : 0;
}

static struct packing last_packing(const struct propagation *self) {
  const struct layer *layer = &self->layers[self->last];
  return (struct packing){(int32_t)layer->inputs, (int32_t)layer->outputs, false};
}

static void prepare_loss(struct propagation *self, struct pool *pool, lockstep_error *error) {
  const struct layer *last = &self->layers[self->last];
  int64_t rows = self->piece_rows;
  self->labels = pool_array(pool, double, rows, error);
  self->row_weights = pool_array(pool, double, rows, error);
  self->offsets = pool_array(pool, double, rows, error);
  self->derivatives = pool_array(pool, double, last->outputs *rows, error);
  self->no_intercepts = pool_array(pool, double, (last->inputs + 1) * last->outputs, error);
  self->packed = pool_array(pool, double, packed_count(last_packing(self)), error);
  self->sweeps = pool_array(pool, struct sweep, self->device->threads, error);
  for (int thread = 0; self->sweeps && thread < self->device->threads; thread++)
    self->sweeps[thread].scratch = pool_take(pool, sweep_scratch_bytes((int32_t)last->outputs), 1, error);
}

struct propagation *propagation_create(struct device *device, const struct layers *layers,
                                       const double *centre, struct pool *pool, lockstep_error *error) {
  struct propagation *self = pool_array(pool, struct propagation, 1, error);
  if (!self) return nullptr;
  *self = (struct propagation){.device = device,
                               .shape = *layers,
                               .first = device->shard->sparse,
                               .last = layers->count - 1,
                               .size = layer_start(layers, layers->count),
                               .centre = centre};
  int64_t rows = self->piece_rows = piece_rows(self);
  for (int index = 0; index < layers->count; index++) {
    struct layer *layer = &self->layers[index];
    *layer = (struct layer){.inputs = (int64_t)layers->widths[index] + 1,
                            .outputs = layers->widths[index + 1],
                            .start = layer_start(layers, index)};
    if (index >= self->first) layer->in = pool_array(pool, double, layer->inputs *rows, error);
    layer->out = pool_array(pool, double, layer->outputs *rows, error);
  }
  self->narrow_weights = pool_array(pool, float, self->size, error);
  self->piece_gradient = pool_array(pool, double, self->size, error);
  int64_t inputs = self->layers[0].inputs;
  int64_t others = self->first ? 0 : clamp(inputs / THREAD_INPUTS, 1, device->threads) - 1;
  self->partial_sums = pool_array(pool, double, others *least(rows, inputs) * layers->widths[1], error);
  if (self->first > 0)
    self->sparse = sparse_layer_create(device, layers->widths[1], centre, rows, pool, error);
  self->work_before = pool_array(pool, double, self->first ? 0 : inputs + 1, error);
  prepare_loss(self, pool, error);
  if (failed(error)) return nullptr;
  propagation_expect(self, nullptr);
  return self;
}

void propagation_expect(struct propagation *self, const double *shares) {
  const double overhead = 0.2; /* of fetching an input and looking at it, against multiplying it */
  int64_t columns = self->shape.widths[0];
  for (int64_t j = 0; self->first == 0 && j <= columns; j++)
    self->work_before[j + 1] = self->work_before[j] + overhead + (shares && j < columns ? shares[j] : 1);
}

/* Where a thread's part of a layer's inputs begins. */
static int64_t first_input(const struct propagation *self, const struct layer *layer, int part, int parts) {
  if (layer > self->layers || part == parts) return share_start(layer->inputs, parts, part);
  double work = self->work_before[layer->inputs] * part / parts;
  int64_t low = 0;
  for (int64_t high = layer->inputs; low < high;) {
    int64_t middle = low + (high - low) / 2;
    if (self->work_before[middle] < work)
      low = middle + 1;
    else
      high = middle;
  }
  return low;
}

static void *at(const struct propagation *self, const void *array, int64_t index) {
  return (char *)array + index * (int64_t)precision_bytes(self->kernels->precision);
}

static struct factor weights_of(const struct propagation *self, const struct layer *layer, int64_t input) {
  return by_rows(at(self, self->weights, layer->start + input * layer->outputs), layer->outputs);
}

/* Rows begin .. begin + count of the piece. */
struct span {
  int32_t begin, count;
};

static struct selection selection_of(const struct propagation *self, struct span span) {
  const struct selection *rows = &self->request->rows;
  int32_t position = self->position + span.begin;
  return (struct selection){rows->list ? rows->list + position : nullptr, rows->first + position, span.count};
}

static void *inputs_of(const struct propagation *self, const struct layer *layer, struct span span) {
  return at(self, layer->in, span.begin * layer->inputs);
}

static void *outputs_of(const struct propagation *self, const struct layer *layer, struct span span) {
  return at(self, layer->out, span.begin * layer->outputs);
}

/* What inputs begin .. end add to a layer's sums. The first layer's are fetched from the rows. */
static void multiply_inputs(const struct propagation *self, const struct layer *layer, struct span span,
                            int64_t begin, int64_t end, void *sums) {
  struct selection rows = selection_of(self, span);
  void *inputs = inputs_of(self, layer, span);
  if (layer == self->layers)
    self->reading->layers->gather(self->stretch.block, &rows, self->stretch.block_start, self->centre, begin,
                                  end, inputs);
  struct factors factors = {by_rows(at(self, inputs, begin), layer->inputs), weights_of(self, layer, begin),
                            span.count, end - begin, layer->outputs};
  multiply(self->kernels, factors, sums);
}

static void *partial_sums_of(const struct propagation *self, int share, int32_t row) {
  const struct layer *layer = self->layers;
  if (share == 0) return at(self, layer->out, row * layer->outputs);
  return at(self, self->partial_sums, ((int64_t)(share - 1) * self->count + row) * layer->outputs);
}

static void inputs_part(void *context, int part, int parts) {
  const struct propagation *self = context;
  const struct layer *layer = self->layers;
  multiply_inputs(self, layer, (struct span){0, self->count}, first_input(self, layer, part, parts),
                  first_input(self, layer, part + 1, parts), partial_sums_of(self, part, 0));
}

static void forwards(const struct propagation *self, struct span span) {
  const struct layer_kernels *kernels = self->kernels->layers;
  for (int index = 0; index < self->last; index++) {
    const struct layer *layer = &self->layers[index];
    void *sums = outputs_of(self, layer, span);
    if (index < self->first)
      kernels->narrow(sparse_layer_centred(&self->sparse, span.begin, span.count),
                      span.count * layer->outputs, sums);
    else if (index == 0 && self->input_shares > 0)
      for (int share = 1; share < self->input_shares; share++)
        kernels->add(partial_sums_of(self, share, span.begin), span.count * layer->outputs, sums);
    else
      multiply_inputs(self, layer, span, 0, layer->inputs, sums);
    kernels->rectify(sums, span.count, layer->outputs, inputs_of(self, layer + 1, span));
  }
}

static void gather_details(const struct propagation *self, struct span span) {
  const row_block *block = self->stretch.block;
  struct fold_mask mask = self->request->mask;
  struct selection rows = selection_of(self, span);
  for (int32_t i = 0, place = span.begin; i < span.count; i++, place++) {
    int32_t row = selected_row(&rows, i);
    bool counts = mask_admits(mask, row);
    row -= self->stretch.block_start;
    self->labels[place] = block->labels ? block->labels[row] : 0;
    self->offsets[place] = block->offsets ? block->offsets[row] : 0;
    self->row_weights[place] = counts ? (block->weights ? block->weights[row] : 1) : 0;
  }
}

static void apply_loss(const struct propagation *self, struct span span, struct sweep *sweep) {
  const struct request *asked = self->request;
  const struct layer *layer = &self->layers[self->last];
  row_block block = {.count = self->count,
                     .columns = (int32_t)layer->inputs,
                     .precision = self->kernels->precision,
                     .values = layer->in,
                     .labels = self->labels,
                     .weights = self->row_weights,
                     .offsets = self->offsets};
  struct request request = {.rows = {.count = self->count},
                            .loss = asked->loss,
                            .outputs = (int32_t)layer->outputs,
                            .parameters = self->no_intercepts,
                            .derivatives = asked->gradient ? self->derivatives : nullptr,
                            .margins =
                                asked->margins ? asked->margins + self->position * layer->outputs : nullptr,
                            .sums = asked->sums};
  struct sweep mine = {.request = &request,
                       .block = &block,
                       .begin = span.begin,
                       .end = span.begin + span.count,
                       .coefficients = self->packed,
                       .scratch = sweep->scratch};
  self->kernels->sweep(&mine);
  sweep->sums = mine.sums;
}

static void backwards(const struct propagation *self, struct span span) {
  const struct layer_kernels *kernels = self->kernels->layers;
  const struct layer *layer = &self->layers[self->last];
  kernels->narrow(self->derivatives + span.begin * layer->outputs, span.count * layer->outputs,
                  outputs_of(self, layer, span));
  for (; layer > self->layers; layer--) {
    void *below = outputs_of(self, layer - 1, span);
    multiply(self->kernels,
             (struct factors){by_rows(outputs_of(self, layer, span), layer->outputs),
                              transposed(weights_of(self, layer, 0)), span.count, layer->outputs,
                              layer->inputs - 1},
             below);
    kernels->gate(inputs_of(self, layer, span), span.count, layer->inputs - 1, below);
  }
  if (self->first > 0)
    kernels->widen(outputs_of(self, layer, span), span.count * layer->outputs, false,
                   self->sparse.margins + span.begin * layer->outputs);
}

static void rows_part(void *context, int part, int parts) {
  const struct propagation *self = context;
  int32_t begin = (int32_t)share_start(self->count, parts, part);
  struct span span = {begin, (int32_t)share_start(self->count, parts, part + 1) - begin};
  gather_details(self, span);
  forwards(self, span);
  apply_loss(self, span, &self->sweeps[part]);
  if (self->request->gradient) backwards(self, span);
}

static void gradient_part(void *context, int part, int parts) {
  const struct propagation *self = context;
  for (int index = self->first; index <= self->last; index++) {
    const struct layer *layer = &self->layers[index];
    int64_t begin = first_input(self, layer, part, parts);
    int64_t count = first_input(self, layer, part + 1, parts) - begin;
    int64_t start = layer->start + begin * layer->outputs;
    struct factors factors = {transposed(by_rows(at(self, layer->in, begin), layer->inputs)),
                              by_rows(layer->out, layer->outputs), count, self->count, layer->outputs};
    multiply_into_sums(self->kernels, factors, at(self, self->piece_gradient, start), self->add,
                       self->request->gradient + start);
  }
}

static void propagate_piece(struct propagation *self, lockstep_error *error) {
  const struct request *request = self->request;
  int64_t products = self->count * (self->size - self->layers[self->first].start);
  int threads = threads_for(self->device->threads, products / 8);
  int parts = (int)least(threads, self->count);
  struct selection rows = selection_of(self, (struct span){0, self->count});
  lockstep_precision precision = self->kernels->precision;
  if (self->first > 0) sparse_layer_forwards(&self->sparse, rows, precision, request->parameters, error);
  if (failed(error)) return;
  self->input_shares = input_shares(self, threads, self->count);
  if (self->input_shares > 0) in_parallel(threads, inputs_part, self);
  in_parallel(parts, rows_part, self);
  for (int part = 0; request->sums && part < parts; part++) sums_add(request->sums, self->sweeps[part].sums);
  if (!request->gradient) return;
  in_parallel(threads, gradient_part, self);
  if (self->first > 0)
    sparse_layer_gradient(&self->sparse, rows, precision, self->add ? self->piece_gradient : nullptr,
                          request->gradient, error);
  self->add = true;
}

static void narrow_part(void *context, int part, int parts) {
  const struct propagation *self = context;
  int64_t start = self->layers[self->first].start;
  int64_t begin = start + share_start(self->size - start, parts, part);
  int64_t end = start + share_start(self->size - start, parts, part + 1);
  self->kernels->layers->narrow(self->request->parameters + begin, end - begin, self->narrow_weights + begin);
}

static void take_request(struct propagation *self, const struct request *request) {
  const struct device *device = self->device;
  self->request = request;
  self->reading = kernels_for(device->kernels, device->shard->precision, request->precision);
  self->kernels = kernels_for(device->kernels, self->reading->precision, self->reading->precision);
  self->weights = request->parameters;
  if (self->kernels->precision == LOCKSTEP_F32) {
    in_parallel(threads_for(device->threads, self->size - self->layers[self->first].start), narrow_part,
                self);
    self->weights = self->narrow_weights;
  }
  struct packing packing = last_packing(self);
  self->kernels->pack(packing, 0, packing.columns, request->parameters + self->layers[self->last].start,
                      self->packed);
  if (self->first > 0) sparse_layer_begin(&self->sparse, request->parameters);
  self->stretch = (struct stretch){};
  self->add = false;
}

void propagate(struct propagation *self, const struct request *request, lockstep_error *error) {
  if (request->sums) *request->sums = (struct sums){};
  take_request(self, request);
  struct blas_threads before = blas_alone();
  while (next_stretch(self->device->shard, &request->rows, &self->stretch, error))
    for (self->position = self->stretch.begin; self->position < self->stretch.end && !failed(error);
         self->position += self->count) {
      self->count = (int32_t)least(self->piece_rows, self->stretch.end - self->position);
      propagate_piece(self, error);
    }
  blas_restore(before);
  if (!request->gradient) return;
  if (!self->add) vector_zero(request->gradient, self->size);
  if (self->first > 0) sparse_layer_end(&self->sparse, request->gradient);
}
