/* Answers a request with the fused kernel. */
#include "base/parallel.h"
#include "device/cpu.h"

#include <string.h>

struct job {
  struct cpu *cpu;
  const struct request *request;
  const struct row_kernels *kernels;
  struct packing packing;
  struct stretch stretch;
  int64_t row_values; /* in a typical row */
  int workers;
  int64_t round, rounds;
  bool collected; /* the request's sums already hold an earlier round */
};

static int workers_for(const struct job *job, int64_t rows) {
  constexpr int BRIEF = 1 << 17;
  const struct request *request = job->request;
  int64_t values = rows * job->row_values;
  int64_t columns = greatest(job->packing.columns, 1);
  int64_t work = (values + 32 * rows) * divide_up(request->outputs, 4);
  /* A worker must also earn the cost of adding up its gradient. In a brief step that is the cost of moving it
   * between caches, which takes about as long for each column as a sparse row takes for each value. */
  if (request->gradient && job->packing.sparse && greatest(work, columns * request->outputs) < BRIEF)
    rows = least(rows, greatest(values / columns, 1));
  if (request->gradient) work = least(work, values * 65536 / columns);
  return (int)least(threads_for(job->cpu->device.threads, work * (job->packing.sparse ? 2 : 1)), rows);
}

/* A model that fits in a lone worker's cache is best left there. */
static int column_threads_for(const struct job *job) {
  int64_t coefficients = (int64_t)job->packing.columns * job->packing.outputs;
  bool alone = workers_for(job, job->request->rows.count) <= 1;
  return threads_for(job->cpu->device.threads, alone ? coefficients / 4 : coefficients);
}

static int32_t column_share(const struct job *job, int part, int parts) {
  return (int32_t)share_start(job->packing.columns, parts, part);
}

static void pack_part(void *context, int part, int parts) {
  const struct job *job = context;
  job->kernels->pack(job->packing, column_share(job, part, parts), column_share(job, part + 1, parts),
                     job->request->parameters, job->cpu->coefficients.memory);
}

/* Goes by pieces that stay in cache while each worker's sums are added to them. */
static void collect_part(void *context, int part, int parts) {
  const struct job *job = context;
  int32_t piece = (int32_t)divide_up(2048, job->packing.sparse ? job->packing.outputs : 8);
  int32_t last = column_share(job, part + 1, parts);
  for (int32_t begin = column_share(job, part, parts), end = 0; begin < last; begin = end) {
    end = (int32_t)least((int64_t)begin + piece, last);
    for (int index = 0; index < job->workers; index++) {
      const struct sweep *sweep = &job->cpu->workers[index].sweep;
      bool add = job->collected || index > 0;
      job->kernels->collect(job->packing, begin, end, sweep->gradient, add, job->request->gradient);
      if (sweep->squares)
        job->kernels->collect(job->packing, begin, end, sweep->squares, add, job->request->squares);
    }
  }
}

/* The position at which a share of the stretch begins. Consecutive sparse rows are shared by non-zeros. */
static int32_t position_share(const struct job *job, int64_t index, int64_t shares) {
  const struct stretch *stretch = &job->stretch;
  int32_t count = stretch->end - stretch->begin;
  if (index == 0 || index == shares) return index ? stretch->end : stretch->begin;
  if (!job->packing.sparse || job->request->rows.list)
    return stretch->begin + (int32_t)share_start(count, shares, index);
  const int64_t *starts =
      stretch->block->starts + job->request->rows.first + stretch->begin - stretch->block_start;
  int64_t target = starts[0] + share_start(starts[count] - starts[0] + count, shares, index);
  int32_t low = 0;
  for (int32_t high = count; low < high;) {
    int32_t middle = low + (high - low) / 2;
    if (starts[middle] + middle < target)
      low = middle + 1;
    else
      high = middle;
  }
  return stretch->begin + low;
}

static struct worker *assign_rows(const struct job *job, int part) {
  struct worker *worker = &job->cpu->workers[part];
  int64_t share = part * job->rounds + job->round;
  worker->sweep.begin = position_share(job, share, job->workers * job->rounds);
  worker->sweep.end = position_share(job, share + 1, job->workers * job->rounds);
  worker->sweep.ahead =
      job->workers == 1 && worker->sweep.end == job->request->rows.count ? job->request->ahead : 0;
  return worker;
}

static void sweep_part(void *context, int part, int) {
  const struct job *job = context;
  job->kernels->sweep(&assign_rows(job, part)->sweep);
}

static bool prepare_workers(struct job *job, lockstep_error *error) {
  const struct request *request = job->request;
  job->workers = workers_for(job, job->stretch.end - job->stretch.begin);
  int64_t bytes = packed_bytes(job->kernels, job->packing);
  for (int index = 0; index < job->workers; index++) {
    struct worker *worker = &job->cpu->workers[index];
    worker->sweep = (struct sweep){
        .request = request,
        .block = job->stretch.block,
        .block_start = job->stretch.block_start,
        .classes = job->cpu->classes,
        .coefficients = job->cpu->coefficients.memory,
        .gradient = request->gradient ? worker_reserve(worker, WORKER_GRADIENT, bytes, error) : nullptr,
        .squares = request->squares ? worker_reserve(worker, WORKER_SQUARES, bytes, error) : nullptr,
        .intercepts =
            worker_reserve(worker, WORKER_INTERCEPTS, request->outputs * (int64_t)sizeof(double), error),
        .scratch = worker_reserve(worker, WORKER_SCRATCH, sweep_scratch_bytes(request->outputs), error)};
  }
  return !failed(error);
}

/* A sum that overflowed leaves NaN in the padding, which a later packing of another shape would take in. */
static void forget_if_spoiled(struct worker *worker, double sum) {
  if (isfinite(sum)) return;
  for (int which = WORKER_GRADIENT; which <= WORKER_SQUARES; which++)
    if (worker->buffers[which].memory)
      memset(worker->buffers[which].memory, 0, (size_t)worker->buffers[which].bytes);
}

static void add_scalars(const struct job *job, double *intercepts) {
  struct sums *sums = job->request->sums;
  for (int index = 0; index < job->workers; index++) {
    struct sweep *sweep = &job->cpu->workers[index].sweep;
    double check = 0;
    for (int32_t k = 0; intercepts && k < job->request->outputs; k++) {
      check += sweep->intercepts[k];
      intercepts[k] += sweep->intercepts[k];
      sweep->intercepts[k] = 0;
    }
    forget_if_spoiled(&job->cpu->workers[index], check);
    if (sums) sums_add(sums, sweep->sums);
  }
}

/* float32 sums move into float64 after each round: every few million values, or less often for a model so
 * wide that moving them would cost more than a few percent. */
static void sweep_in_rounds(struct job *job) {
  int64_t rows = job->stretch.end - job->stretch.begin;
  int64_t values = greatest(1 << 21, 64 * (int64_t)job->packing.columns);
  bool rounded = job->request->gradient && job->kernels->precision == LOCKSTEP_F32;
  job->rounds = rounded ? divide_up(rows * job->row_values, values * job->workers) : 1;
  for (job->round = 0; job->round < job->rounds; job->round++) {
    in_parallel(job->workers, sweep_part, job);
    if (!job->request->gradient) continue;
    in_parallel(job->cpu->column_threads, collect_part, job);
    job->collected = true;
  }
}

static void evaluate_all_columns(struct job *job, lockstep_error *error) {
  const struct request *request = job->request;
  int64_t coefficients = (int64_t)job->packing.columns * request->outputs;
  double *intercepts = request->gradient ? request->gradient + coefficients : nullptr;
  job->cpu->column_threads = column_threads_for(job);
  if (intercepts) memset(intercepts, 0, (size_t)request->outputs * sizeof(double));
  if (request->parameters && !(request->same_parameters && !job->cpu->single) &&
      buffer_reserve(&job->cpu->coefficients, packed_bytes(job->kernels, job->packing), error))
    in_parallel(job->cpu->column_threads, pack_part, job);
  while (next_stretch(job->cpu->device.shard, &request->rows, &job->stretch, error) &&
         prepare_workers(job, error)) {
    sweep_in_rounds(job);
    add_scalars(job, intercepts);
  }
  if (job->collected) return;
  if (request->gradient) memset(request->gradient, 0, (size_t)coefficients * sizeof(double));
  if (request->squares) memset(request->squares, 0, (size_t)coefficients * sizeof(double));
}

struct touched_job {
  struct job *job;
  lockstep_error *error;
};

static void touched_part(void *context, int part, int) {
  const struct touched_job *task = context;
  struct worker *worker = assign_rows(task->job, part);
  lockstep_error error;
  error_clear(&error);
  const struct request *request = task->job->request;
  const struct touched *touched = request->touched;
  struct coefficient_copy copy = {(double *)request->parameters, nullptr};
  if (touched->copy_count > 0) copy = touched->copies[part < touched->copy_count ? part : 0];
  worker->list = sweep_touched(worker, task->job->kernels, copy, task->job->stretch.begin > 0, &error);
  error_merge(task->error, &error);
}

static void evaluate_touched_columns(struct job *job, lockstep_error *error) {
  struct touched *touched = job->request->touched;
  struct column_list **last = &touched->lists;
  *last = nullptr;
  touched->precision = job->kernels->precision;
  memset(touched->intercepts, 0, (size_t)touched->outputs * sizeof *touched->intercepts);
  job->rounds = 1;
  while (next_stretch(job->cpu->device.shard, &job->request->rows, &job->stretch, error) &&
         prepare_workers(job, error)) {
    in_parallel(job->workers, touched_part, &(struct touched_job){job, error});
    for (int index = 0; index < job->workers && !failed(error); index++, last = &(*last)->next)
      *last = job->cpu->workers[index].list;
    add_scalars(job, touched->intercepts);
  }
}

/* A shuffled row's label is a cache miss of its own, unless all of them are small enough to stay in cache. */
static void copy_classes(struct cpu *cpu, lockstep_error *error) {
  struct shard *shard = cpu->device.shard;
  if (!loss_classifies(shard->schema.loss) || shard->schema.class_count > UINT8_MAX) return;
  const double *labels = shard_block(shard, 0, NO_BLOCK, error)->labels;
  uint8_t *classes = cpu->classes = pool_array(&cpu->pool, uint8_t, shard->rows, error);
  for (int32_t row = 0, rows = shard->rows; classes && row < rows; row++) classes[row] = (uint8_t)labels[row];
}

static bool is_single_step(const struct request *request) {
  const struct touched *touched = request->touched;
  return request->rows.count == 1 && request->parameters && !request->sums && !request->margins &&
         !request->curvatures && !request->couplings && !request->squares &&
         (touched ? touched->buckets == 1 && touched->common.count == 0 : request->gradient != nullptr);
}

/* Packing the parameters for one row would take longer than the row does. */
static void evaluate_single_row(struct cpu *cpu, const struct row_kernels *kernels,
                                const struct request *request, lockstep_error *error) {
  struct stretch stretch = {};
  struct worker *worker = cpu->workers;
  struct sweep *sweep = &worker->sweep;
  struct touched *touched = request->touched;
  if (touched) touched->lists = nullptr;
  sweep->scratch = worker_reserve(worker, WORKER_SCRATCH, sweep_scratch_bytes(request->outputs), error);
  if (!next_stretch(cpu->device.shard, &request->rows, &stretch, error)) return;
  sweep->request = request;
  sweep->block = stretch.block;
  sweep->block_start = stretch.block_start;
  sweep->classes = cpu->classes;
  if (touched) {
    touched->precision = kernels->precision;
    touched->lists = list_single_row(worker, selected_row(&request->rows, 0) - stretch.block_start, error);
  }
  if (!failed(error)) kernels->sweep_single(sweep);
}

void cpu_evaluate(struct device *device, const struct request *request, lockstep_error *error) {
  const struct shard *shard = device->shard;
  struct cpu *cpu = (struct cpu *)device;
  const struct row_kernels *kernels = kernels_for(device->kernels, shard->precision, request->precision);
  if (request->ahead > 0 && !cpu->classes) copy_classes(cpu, error);
  if (is_single_step(request)) {
    cpu->single = true;
    cpu->column_threads = 1;
    evaluate_single_row(cpu, kernels, request, error);
    return;
  }
  struct job job = {.cpu = cpu,
                    .request = request,
                    .kernels = kernels,
                    .packing = {shard->schema.columns, request->outputs, shard->sparse},
                    .row_values = greatest(shard->total_values / greatest(shard->total_rows, 1), 1)};
  if (request->sums) *request->sums = (struct sums){};
  (request->touched ? evaluate_touched_columns : evaluate_all_columns)(&job, error);
  cpu->single = false;
}
