/* The fused pass: for each tile of rows, margins, then losses across the rows, then the gradient while the
 * rows are still in cache. */
#include "kernels/cpu/tile.h"

#include "kernels/losses.h"

constexpr int TILE_VECTORS = TILE_ROWS / LANES;

/* What a sweep holds while it works on one tile. */
struct work {
  struct sweep *sweep;
  const struct request *request;
  struct product product;
  int32_t position; /* of the tile's first row */
  int vectors;      /* that cover the tile's rows */
  lanes labels[TILE_VECTORS], weights[TILE_VECTORS];
};

constexpr int ONE_OUTPUT_BYTES = 16 << 10;
constexpr int MANY_OUTPUTS_BYTES = 96 << 10;

/* Enough rows to spread the cost of loading the gradient, and few enough that two tiles stay in cache. */
static int tile_height(struct packing packing, bool listed) {
  if (packing.sparse) return SPARSE_TILE_ROWS;
  if (rows_are_long(packing)) return LONG_GROUP;
  bool many = packing.outputs > 1;
  if (listed && !many) return 4 * ROW_GROUP; /* which evens out the demand on memory */
  int64_t rows =
      (many ? MANY_OUTPUTS_BYTES : ONE_OUTPUT_BYTES) / greatest((int64_t)packing.columns * STORED_BYTES, 1);
  return (int)clamp(rows / ROW_GROUP * ROW_GROUP, 4 * (int64_t)ROW_GROUP, TILE_ROWS);
}

/* Shuffled rows have their labels and offsets far apart, so these are fetched a tile or two ahead.
 * GCC drops a call to a function that only prefetches, so every such function must be inlined. */
PORTABLE void fetch_details(const struct sweep *sweep, const struct tile *tile, int32_t position,
                            int height) {
  const row_block *block = sweep->block;
  const struct request *request = sweep->request;
  const int32_t *rows = tile->rows;
  if (sweep->classes)
    for (int r = 0; r < tile->count; r++) __builtin_prefetch(sweep->classes + rows[r]);
  const double *by_row[] = {sweep->classes ? nullptr : block->labels, block->weights, block->offsets};
  UNROLLED for (int i = 0; i < COUNT_OF(by_row); i++) {
    for (int r = 0; by_row[i] && r < tile->count; r++) __builtin_prefetch(by_row[i] + rows[r]);
  }
  for (int r = 0; request->baseline && r < tile->count; r++)
    __builtin_prefetch(request->baseline + (int64_t)(rows[r] + sweep->block_start) * request->outputs);
  int64_t last = least((int64_t)position + height + tile->count, sweep->end + sweep->ahead);
  for (int64_t coming = (int64_t)position + height; block->starts && coming < last; coming++)
    __builtin_prefetch(block->starts + request->rows.list[coming] - sweep->block_start);
}

/* Among the scattered reads of sparse rows, the processor loses track of these two slow streams. */
PORTABLE void fetch_coming_details(const row_block *block, int64_t row) {
  for (int64_t ahead = SPARSE_TILE_ROWS; ahead < 2 * (int64_t)SPARSE_TILE_ROWS; ahead += CACHE_LINE / 8) {
    __builtin_prefetch(block->starts + row + ahead);
    if (block->labels) __builtin_prefetch(block->labels + row + ahead);
  }
}

/* Points a tile at the rows from `position` on. Past the end those are only for fetching: rows of a later
 * request, some way ahead if this one is brief. An empty tile has harmless pointers. */
static void locate(struct sweep *sweep, struct tile *tile, int32_t position, int height) {
  const row_block *block = sweep->block;
  const stored *values = block->values;
  int64_t left = sweep->end - position;
  tile->renumbered = sweep->slots && left > 0;
  if (left == 0 && sweep->ahead > ROW_GROUP) {
    int32_t own = sweep->end - sweep->begin;
    int32_t skipped = own < ROW_GROUP ? ROW_GROUP - own : 0;
    position += skipped;
    left = least(own, sweep->ahead - skipped);
  }
  int count = tile->count = (int)least(left, height);
  for (int r = 0; r < count; r++)
    tile->rows[r] = selected_row(&sweep->request->rows, position + r) - sweep->block_start;
  if (sweep->request->rows.list)
    fetch_details(sweep, tile, position, height);
  else if (block->starts && count > 0)
    fetch_coming_details(block, tile->rows[0]);
  if (!block->starts) {
    for (int r = 0; r < count; r++) tile->values[r] = values + (int64_t)tile->rows[r] * block->columns;
    for (int r = count; r < height; r++) tile->values[r] = count ? tile->values[count - 1] : values;
    return;
  }
  for (int r = 0; r < count; r++) {
    int64_t start = block->starts[tile->rows[r]];
    tile->lengths[r] = (int32_t)(block->starts[tile->rows[r] + 1] - start);
    tile->values[r] = values + start;
    tile->indices[r] = tile->renumbered ? sweep->slots : block->indices + start;
    if (tile->renumbered) sweep->slots += tile->lengths[r];
  }
}

/* Reads one number for each row of the tile, or `otherwise` if there are none; zeros fill the last vector. */
static void gather(const struct work *work, const double *by_row, real otherwise, lanes *out) {
  const struct tile *tile = work->product.tile;
  real *numbers = (real *)out;
  out[work->vectors - 1] = splat(0);
  if (!by_row)
    for (int r = 0; r < tile->count; r++) numbers[r] = otherwise;
  else if (!work->request->rows.list)
    for (int r = 0; r < tile->count; r++) numbers[r] = (real)by_row[tile->rows[0] + r];
  else
    for (int r = 0; r < tile->count; r++) numbers[r] = (real)by_row[tile->rows[r]];
}

static void gather_labels(struct work *work) {
  const struct tile *tile = work->product.tile;
  const uint8_t *classes = work->sweep->classes;
  if (!classes) {
    gather(work, work->sweep->block->labels, 0, work->labels);
    return;
  }
  work->labels[work->vectors - 1] = splat(0);
  for (int r = 0; r < tile->count; r++) ((real *)work->labels)[r] = classes[tile->rows[r]];
}

static void gather_weights(struct work *work) {
  const struct tile *tile = work->product.tile;
  struct fold_mask mask = work->request->mask;
  gather(work, work->sweep->block->weights, 1, work->weights);
  for (int r = 0; mask.folds && r < tile->count; r++)
    if (!mask_admits(mask, work->sweep->block_start + tile->rows[r])) ((real *)work->weights)[r] = 0;
}

static lanes *entries_of(const struct work *work, int64_t output) {
  return (lanes *)work->product.entries + output * TILE_VECTORS;
}

/* Writes vector v of one output to an array [position][outputs]. */
static void report(const struct work *work, double *by_position, int32_t output, int v, lanes value) {
  int64_t outputs = work->request->outputs;
  int64_t first = (int64_t)v * LANES;
  for (int64_t lane = 0; lane < least(LANES, work->product.tile->count - first); lane++)
    by_position[(work->position + first + lane) * outputs + output] = value[lane];
}

/* A tile's indices are on their way to the cache anyway, where a pass of their own would wait for memory. */
static bool has_stray_index(const struct product *product) {
  const struct tile *tile = product->tile;
  const int32_t *end = tile->indices[tile->count - 1] + tile->lengths[tile->count - 1];
  uint32_t greatest = 0;
  for (const int32_t *index = tile->indices[0]; index < end; index++)
    greatest = (uint32_t)*index > greatest ? (uint32_t)*index : greatest;
  return greatest >= (uint32_t)product->packing.columns;
}

static void compute_margins(struct work *work) {
  const struct request *request = work->request;
  const row_block *block = work->sweep->block;
  if (request->guarded && has_stray_index(&work->product))
    for (int64_t i = 0; i < (int64_t)request->outputs * TILE_ROWS; i++) work->product.entries[i] = NAN;
  else
    (block->starts ? sparse_margins : dense_margins)(&work->product, work->sweep->coefficients);
  bool offset = block->offsets && request->loss.kind != LOCKSTEP_LOSS_AUTO;
  lanes offsets[TILE_VECTORS];
  if (offset) gather(work, block->offsets, 0, offsets);
  const double *intercepts = request->parameters + (int64_t)block->columns * request->outputs;
  for (int32_t k = 0; k < request->outputs; k++) {
    lanes *margins = entries_of(work, k);
    for (int v = 0; v < work->vectors; v++) {
      margins[v] += (real)intercepts[k];
      if (offset) margins[v] += offsets[v];
      if (request->margins) report(work, request->margins, k, v, margins[v]);
    }
  }
}

/* A row of weight 0 counts for nothing, even where its loss overflows. */
PORTABLE lanes weigh(lanes weight, lanes value) { return choose(weight > 0, weight * value, splat(0)); }

PORTABLE void keep_derivative(const struct work *work, int32_t output, int v, struct loss_terms terms) {
  entries_of(work, output)[v] = weigh(work->weights[v], terms.derivative);
  if (work->request->curvatures)
    report(work, work->request->curvatures, output, v, weigh(work->weights[v], terms.curvature));
}

static struct loss_terms softmax_vector(const struct work *work, int v) {
  const struct request *request = work->request;
  struct loss_terms terms =
      softmax_loss(entries_of(work, 0) + v, TILE_VECTORS, request->outputs, work->labels[v], request->sums);
  for (int32_t k = 0; k < request->outputs; k++) {
    lanes probability = entries_of(work, k)[v];
    if (request->couplings)
      report(work, request->couplings, k, v, lanes_sqrt(work->weights[v]) * probability);
    keep_derivative(work, k, v, softmax_class(probability, k, work->labels[v]));
  }
  return terms;
}

/* Replaces the margins by the weighted derivatives. */
static void apply_loss(struct work *work) {
  const struct request *request = work->request;
  gather_labels(work);
  gather_weights(work);
  lanes value = splat(0);
  lanes correct = splat(0);
  lanes weight = splat(0);
  for (int v = 0; v < work->vectors; v++) {
    struct loss_terms terms;
    if (request->loss.kind == LOCKSTEP_SOFTMAX) {
      terms = softmax_vector(work, v);
    } else {
      terms = scalar_loss(&request->loss, entries_of(work, 0)[v], work->labels[v], request->sums);
      keep_derivative(work, 0, v, terms);
    }
    value += weigh(work->weights[v], terms.value);
    correct += work->weights[v] * terms.correct;
    weight += work->weights[v];
  }
  if (!request->sums) return;
  real totals[4];
  sum_four(value, correct, weight, splat(0), totals);
  work->sweep->sums.loss += totals[0];
  work->sweep->sums.correct += totals[1];
  work->sweep->sums.weight += totals[2];
}

static void take_multipliers(const struct work *work) {
  int64_t outputs = work->request->outputs;
  for (int64_t k = 0; k < outputs; k++) {
    entries_of(work, k)[work->vectors - 1] = splat(0);
    for (int64_t r = 0; r < work->product.tile->count; r++)
      work->product.entries[k * TILE_ROWS + r] =
          (real)work->request->multipliers[(work->position + r) * outputs + k];
  }
}

static void swap_with_table(const struct work *work) {
  const struct request *request = work->request;
  const struct tile *tile = work->product.tile;
  for (int64_t k = 0; k < request->outputs; k++) {
    real *entries = work->product.entries + k * TILE_ROWS;
    for (int r = 0; r < tile->count; r++) {
      int64_t place = (int64_t)(work->sweep->block_start + tile->rows[r]) * request->outputs + k;
      double derivative = entries[r];
      if (request->baseline) entries[r] = (real)(derivative - request->baseline[place]);
      if (request->derivatives) request->derivatives[place] = derivative;
    }
  }
}

static void add_gradient(const struct work *work) {
  struct sweep *sweep = work->sweep;
  bool sparse = sweep->block->starts;
  (sparse ? sparse_gradient : dense_gradient)(&work->product, sweep->gradient);
  if (sweep->squares) (sparse ? sparse_squares : dense_squares)(&work->product, sweep->squares);
  for (int32_t k = 0; k < work->request->outputs; k++) {
    lanes sum = splat(0);
    for (int v = 0; v < work->vectors; v++) sum += entries_of(work, k)[v];
    sweep->intercepts[k] += sum_lanes(sum);
  }
}

void sweep_rows(struct sweep *sweep) {
  const struct request *request = sweep->request;
  struct packing packing = {sweep->block->columns, request->outputs, sweep->block->starts};
  int height =
      (int)least(tile_height(packing, request->rows.list), round_up(sweep->end - sweep->begin, ROW_GROUP));
  struct tile tiles[2];
  struct fetch_queue queue;
  struct work work;
  work.sweep = sweep;
  work.request = request;
  work.product = (struct product){.packing = packing,
                                  .entries = sweep->scratch,
                                  .spare = (real *)sweep->scratch + (int64_t)request->outputs * TILE_ROWS,
                                  .both_products = request->parameters && sweep->gradient,

                                  .queue = &queue};
  locate(sweep, &tiles[0], sweep->begin, height);
  work.position = sweep->begin;
  for (int turn = 0; work.position < sweep->end; work.position += tiles[turn].count, turn ^= 1) {
    locate(sweep, &tiles[turn ^ 1], work.position + tiles[turn].count, height);
    work.product.tile = &tiles[turn];
    work.product.next = &tiles[turn ^ 1];
    work.vectors = (int)divide_up(tiles[turn].count, LANES);
    if (request->parameters) {
      compute_margins(&work);
      if (request->loss.kind != LOCKSTEP_LOSS_AUTO) apply_loss(&work);
    } else {
      take_multipliers(&work);
    }
    if (request->baseline || request->derivatives) swap_with_table(&work);
    if (sweep->gradient) add_gradient(&work);
  }
}
