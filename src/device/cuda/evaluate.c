/* Answers a request: chooses the kernels and their shapes, and queues them. */
#include "device/cuda/gpu.h"

/* A thread's float32 sum has at most this many terms before it moves into float64. */
constexpr int LONGEST_SUM = 4096;

struct job {
  struct gpu *gpu;
  const struct program *program;
  struct pass pass;
  int64_t count, outputs; /* of the pass */
  bool whole;             /* the pass is the request's only one */
  lockstep_error *error;
};

static int32_t power_of_two_from(int64_t wanted, int32_t low, int32_t high) {
  while (low < high && low < wanted) low *= 2;
  return low;
}

static void *reals(struct job *job, enum use use, int64_t count) {
  return gpu_scratch(job->gpu, use, count * job->program->real_bytes, job->error);
}

static void launch(struct job *job, enum kernel kernel, int64_t blocks) {
  card_launch(&job->gpu->card, (struct launch){job->program, kernel, blocks, THREADS, 0}, &job->pass,
              job->error);
}

static void cover(struct job *job, enum kernel kernel, int64_t count) {
  card_cover(&job->gpu->card, job->program, kernel, count, &job->pass, job->error);
}

static int64_t sum_count(const struct job *job) {
  return (job->pass.matrix.columns + (int64_t)1) * job->outputs;
}

static void keep_entries(struct job *job) {
  job->pass.entries = reals(job, USE_ENTRIES, job->pass.pitch * job->outputs);
}

/* For the kernel that settles the rows. */
static void keep_tallies(struct job *job, int64_t blocks) {
  if (!job->pass.request.sums || job->pass.settled) return;
  job->pass.tally_count = (int32_t)blocks;
  job->pass.tallies = gpu_scratch(job->gpu, USE_TALLIES, blocks * (int64_t)sizeof(struct sums), job->error);
}

static void settle(struct job *job) {
  int64_t blocks = divide_up(job->pass.pitch, THREADS);
  keep_tallies(job, blocks);
  launch(job, KERNEL_settle_rows, blocks);
  job->pass.settled = true;
}

/* ---- Dense rows ---- */

static int64_t piece_width(const struct job *job) {
  return PIECE_BYTES / (int64_t)precision_bytes(job->gpu->device.shard->precision);
}

static int64_t row_pieces(const struct job *job) { return job->pass.matrix.stride / piece_width(job); }

static int64_t partial_length(const struct job *job) {
  return job->outputs * (job->pass.matrix.stride + piece_width(job));
}

/* As many parts as run at once, or a multiple where sums would grow too long, but no more than tiles. */
static void cut_into_parts(struct job *job, int64_t rows_per_team, int64_t resident) {
  struct pass *pass = &job->pass;
  int64_t teams = THREADS / pass->team;
  int64_t wanted = round_up(divide_up(job->count, teams * LONGEST_SUM), greatest(resident, 1));
  pass->parts = (int32_t)least(wanted, divide_up(job->count, teams * rows_per_team));
  if (pass->summing) pass->partials = reals(job, USE_PARTIALS, pass->parts * partial_length(job));
}

static bool dense_fuses(const struct job *job) {
  return job->outputs == 1 && row_pieces(job) <= (int64_t)THREADS * FUSED_PIECES;
}

static void dense_fused(struct job *job) {
  struct pass *pass = &job->pass;
  pass->team = power_of_two_from(row_pieces(job), LEAST_TEAM, THREADS);
  int32_t pieces = power_of_two_from(divide_up(row_pieces(job), pass->team), 1, FUSED_PIECES);
  enum kernel kernel = (enum kernel)(KERNEL_dense_fused_1 + __builtin_ctz((unsigned)pieces));
  cut_into_parts(job, FUSED_PIECES / pieces, job->program->resident[kernel]);
  keep_tallies(job, pass->parts);
  launch(job, kernel, pass->parts);
  pass->settled = true;
}

/* Teams are small, so that few sums cross threads, unless there are too few rows to fill the card. */
static void dense_margins(struct job *job) {
  struct pass *pass = &job->pass;
  pass->coefficients = reals(job, USE_COEFFICIENTS, job->outputs * pass->matrix.stride);
  cover(job, KERNEL_dense_pack, job->outputs * pass->matrix.stride);
  int64_t groups = divide_up(job->outputs, TILE_OUTPUTS);
  int64_t tiles = divide_up(job->count, TILE_HEIGHT);
  int64_t threads = (int64_t)job->program->resident[KERNEL_dense_margins] * THREADS;
  int64_t team = greatest(threads / greatest(tiles * groups, 1), least(row_pieces(job) / 8, WARP));
  pass->team = power_of_two_from(least(team, row_pieces(job)), LEAST_TEAM, THREADS);
  launch(job, KERNEL_dense_margins, groups * divide_up(tiles, THREADS / pass->team));
}

static void dense_gradient(struct job *job) {
  struct pass *pass = &job->pass;
  pass->team = power_of_two_from(row_pieces(job) + 1, LEAST_TEAM, THREADS);
  int64_t across = divide_up(job->outputs, TILE_OUTPUTS) * (row_pieces(job) / pass->team + 1);
  cut_into_parts(job, 2 * (int64_t)TILE_HEIGHT, job->program->resident[KERNEL_dense_gradient] / across);
  launch(job, KERNEL_dense_gradient, across * pass->parts);
}

static void dense_sum(struct job *job) {
  job->pass.summing = true;
  (dense_fuses(job) ? dense_fused : dense_gradient)(job);
  launch(job, KERNEL_dense_collect, divide_up(partial_length(job), COLLECTED));
}

/* False unless the request is a step's, with few enough rows that every tile has a multiprocessor. */
static bool dense_batch(struct job *job) {
  struct pass *pass = &job->pass;
  const struct request *request = &pass->request;
  struct gpu *gpu = job->gpu;
  int64_t tiles = divide_up(job->count, BATCH_HEIGHT);
  int64_t bytes =
      (BATCH_THREADS + job->outputs + pass->matrix.columns + 1) * BATCH_HEIGHT * job->program->real_bytes;
  if (!job->whole || !request->parameters || !request->gradient || request->squares || request->sums ||
      tiles == 0 || tiles > gpu->card.processors || job->outputs > BATCH_THREADS / BATCH_HEIGHT ||
      bytes > gpu->card.table_bytes)
    return false;
  pass->partials = reals(job, USE_PARTIALS, tiles * sum_count(job));
  card_launch(&gpu->card, (struct launch){job->program, KERNEL_dense_batch, tiles, BATCH_THREADS, (int)bytes},
              pass, job->error);
  gpu->parts = (struct gradient_parts){pass->partials, request->gradient, sum_count(job), (int32_t)tiles};
  gpu->parts_program = job->program;
  return true;
}

static void dense_pass(struct job *job) {
  if (dense_batch(job)) return;
  struct pass *pass = &job->pass;
  const struct request *request = &pass->request;
  bool fused = request->parameters && dense_fuses(job);
  if (!fused || request->squares) keep_entries(job);
  if (!fused && request->parameters) dense_margins(job);
  if (!fused) settle(job);
  if (request->gradient)
    dense_sum(job);
  else if (fused)
    dense_fused(job);
  pass->squaring = request->squares;
  if (request->squares) dense_sum(job);
}

/* ---- Sparse rows ---- */

/* A team holds most rows whole. A block's table is no larger than its rows can repay. */
static void sparse_sweep(struct job *job, enum kernel kernel) {
  struct pass *pass = &job->pass;
  const struct card *card = &job->gpu->card;
  int64_t real_bytes = job->program->real_bytes;
  pass->team = power_of_two_from((job->gpu->row_values + GROUP) * 5 / 4 * real_bytes / HELD_BYTES, 2, WARP);
  int64_t blocks = least(divide_up(job->count * pass->team, SPARSE_THREADS), card->processors);
  int64_t slot_bytes =
      real_bytes * ((kernel != KERNEL_sparse_terms) + 2 * (kernel != KERNEL_sparse_derivatives));
  int64_t repaid = job->count * job->gpu->row_values / greatest(blocks, 1) / 4;
  pass->hot = (int32_t)clamp(repaid, 1, least(sum_count(job), card->table_bytes / slot_bytes - WARP));
  keep_tallies(job, blocks);
  card_launch(
      card,
      (struct launch){job->program, kernel, blocks, SPARSE_THREADS, (int)((pass->hot + WARP) * slot_bytes)},
      pass, job->error);
  pass->settled = true;
}

static void sparse_sum(struct job *job) {
  job->pass.totals = gpu_totals(job->gpu, job->program, sum_count(job), job->error);
  if (job->outputs == 1)
    sparse_sweep(job, job->pass.settled ? KERNEL_sparse_terms : KERNEL_sparse_logistic);
  else
    cover(job, KERNEL_sparse_gradient, job->count * job->outputs);
  cover(job, KERNEL_sparse_collect, sum_count(job));
}

/* Fixed point needs a bound on the derivatives before it can sum. A logistic one is below its row's weight,
 * so one reading of the rows will do; otherwise a first reading finds the largest. */
static void sparse_pass(struct job *job) {
  struct pass *pass = &job->pass;
  const struct request *request = &pass->request;
  bool at_once = request->gradient && request->parameters && request->loss.kind == LOCKSTEP_LOGISTIC &&
                 !request->squares && !request->baseline && !request->derivatives && !request->margins &&
                 !request->curvatures;
  if (request->gradient) {
    pass->peaks = gpu_scratch(job->gpu, USE_PEAKS, job->outputs * (int64_t)sizeof *pass->peaks, job->error);
    pass->bound = at_once ? 1.001 * job->gpu->heaviest : 0; /* rounding to float32 may raise a weight */
  }
  if (!at_once) keep_entries(job);
  if (request->parameters) pass->coefficients = reals(job, USE_COEFFICIENTS, sum_count(job));
  cover(job, KERNEL_sparse_pack, request->parameters ? sum_count(job) : job->outputs);
  if (request->parameters && job->outputs > 1) cover(job, KERNEL_sparse_margins, job->count * job->outputs);
  if (!request->parameters || job->outputs > 1)
    settle(job);
  else if (!at_once)
    sparse_sweep(job, KERNEL_sparse_derivatives);
  if (request->gradient) sparse_sum(job);
  pass->squaring = request->squares;
  if (request->squares) sparse_sum(job);
}

/* ---- The caller's arrays ---- */

/* Of a table by row, only the rows of a range travel. The result is where row 0 would be. */
static double *mirror_table(struct job *job, enum use use, const double *table, const struct selection *rows,
                            enum access access) {
  if (!table) return nullptr;
  if (rows->list)
    return gpu_doubles(job->gpu, use, table, job->gpu->device.shard->rows * job->outputs, access | READ,
                       job->error);
  int64_t skipped = rows->first * job->outputs;
  double *slice = gpu_doubles(job->gpu, use, table + skipped, rows->count * job->outputs, access, job->error);
  return (double *)((uintptr_t)slice - (uintptr_t)skipped * sizeof *slice);
}

static struct request mirror_whole(struct job *job, const struct request *host) {
  struct gpu *gpu = job->gpu;
  lockstep_error *error = job->error;
  int64_t coefficients = gpu->matrix.columns * job->outputs;
  struct request request = *host;
  request.parameters =
      gpu_doubles(gpu, USE_PARAMETERS, host->parameters, coefficients + job->outputs, READ, error);
  request.gradient =
      gpu_doubles(gpu, USE_GRADIENT, host->gradient, coefficients + job->outputs, WRITE, error);
  request.squares = gpu_doubles(gpu, USE_SQUARES, host->squares, coefficients, WRITE, error);
  request.sums = gpu_mirror(gpu, USE_SUMS, host->sums, sizeof *host->sums, WRITE, error);
  bool same = host->baseline == host->derivatives;
  request.derivatives =
      mirror_table(job, USE_DERIVATIVES, host->derivatives, &host->rows, same ? READ | WRITE : WRITE);
  request.baseline =
      same ? request.derivatives : mirror_table(job, USE_BASELINE, host->baseline, &host->rows, READ);
  return request;
}

static const uint8_t *mirror_folds(struct job *job, const struct request *host, int32_t begin) {
  if (!host->mask.folds) return nullptr;
  if (!host->rows.list)
    return gpu_mirror(job->gpu, USE_FOLDS, host->mask.folds + host->rows.first + begin, job->count, READ,
                      job->error);
  struct pool pool = {};
  uint8_t *listed = pool_array(&pool, uint8_t, job->count, job->error);
  for (int64_t index = 0; listed && index < job->count; index++)
    listed[index] = host->mask.folds[host->rows.list[begin + index]];
  const uint8_t *folds = gpu_mirror(job->gpu, USE_FOLDS, listed, job->count, READ, job->error);
  pool_free(&pool);
  return folds;
}

static double *mirror_positions(struct job *job, enum use use, const double *array, int32_t begin,
                                enum access access) {
  if (!array) return nullptr;
  return gpu_doubles(job->gpu, use, array + begin * job->outputs, job->count * job->outputs, access,
                     job->error);
}

static void run_pass(struct job *job, const struct request *host, struct request request, int32_t begin) {
  request.rows = gpu_selection(job->gpu, &host->rows, begin, (int32_t)job->count, job->error);
  request.mask.folds = mirror_folds(job, host, begin);
  request.multipliers = mirror_positions(job, USE_MULTIPLIERS, host->multipliers, begin, READ);
  request.margins = mirror_positions(job, USE_MARGINS, host->margins, begin, WRITE);
  request.curvatures = mirror_positions(job, USE_CURVATURES, host->curvatures, begin, WRITE);
  request.couplings = mirror_positions(job, USE_COUPLINGS, host->couplings, begin, WRITE);
  job->pass = (struct pass){.matrix = job->gpu->matrix,
                            .request = request,
                            .pitch = (int32_t)round_up(job->count, TILE_HEIGHT),
                            .adding = begin > 0};
  (job->gpu->device.shard->sparse ? sparse_pass : dense_pass)(job);
  if (request.sums) launch(job, KERNEL_add_tallies, 1);
  gpu_fetch(job->gpu, USE_LIST, job->error);
}

void gpu_evaluate(struct device *device, const struct request *request, lockstep_error *error) {
  if (failed(error)) return;
  struct gpu *gpu = (struct gpu *)device;
  struct job job = {.gpu = gpu,
                    .program = card_program(&gpu->card, request->precision),
                    .outputs = request->outputs,
                    .error = error};
  card_enter(&gpu->card);
  gpu_add_parts(gpu, error);
  struct request mirrored = mirror_whole(&job, request);
  int32_t begin = 0;
  do { /* even a pass over no rows, which writes the zeros */
    job.count = least(request->rows.count - begin, divide_up(gpu->entry_limit, job.outputs));
    job.whole = job.count == request->rows.count;
    run_pass(&job, request, mirrored, begin);
    begin += (int32_t)job.count;
  } while (begin < request->rows.count && !failed(error));
  if (gpu->mirrors[USE_GRADIENT].written) gpu_add_parts(gpu, error);
  gpu_fetch(gpu, USE_PARAMETERS, error);
  card_leave(&gpu->card);
}
