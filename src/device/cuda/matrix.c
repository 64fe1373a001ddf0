/* Copies a shard to the GPU, into the form that struct matrix describes. */
#include "device/cuda/gpu.h"

/* Beside the rows: copies of a method's arrays, the scratch of the longest request, and cuBLAS's own. */
static int64_t working_bytes(const struct gpu *gpu, const lockstep_options *options) {
  constexpr int MODEL_COPIES = 12;
  constexpr int POSITION_ARRAYS = 4;
  constexpr int LIBRARY_BYTES = 256 << 20;
  const struct shard *shard = gpu->device.shard;
  int64_t outputs = schema_outputs(&shard->schema);
  int64_t entries = shard->rows * outputs;
  bool table =
      options->method == LOCKSTEP_SVRG || options->method == LOCKSTEP_SAG || options->method == LOCKSTEP_SAGA;
  int64_t doubles = MODEL_COPIES * (shard->schema.columns + (int64_t)1) * outputs +
                    POSITION_ARRAYS * least(entries, gpu->entry_limit) + (table ? entries : 0);
  return doubles * (int64_t)sizeof(double) + LIBRARY_BYTES;
}

static bool check_room(const struct gpu *gpu, const row_block *block, int64_t values,
                       const lockstep_options *options, lockstep_error *error) {
  int64_t row_words = !!block->labels + !!block->weights + !!block->offsets + !!block->starts;
  int64_t value_bytes = (int64_t)(precision_bytes(block->precision) + (block->starts ? sizeof(int32_t) : 0));
  int64_t rows = values * value_bytes + block->count * row_words * (int64_t)sizeof(double);
  int64_t working = working_bytes(gpu, options);
  int64_t available = card_free_bytes(&gpu->card, error);
  return rows + working <= available ||
         refuse(
             error,
             "--device cuda: a rank's shard does not fit on its GPU (%s): the rows take %.3g GB and the work "
             "%.3g GB, but %.3g GB are free; use more ranks, each with a GPU",
             gpu->card.name, (double)rows / 1e9, (double)working / 1e9, (double)available / 1e9);
}

static void load_dense(struct gpu *gpu, const row_block *block, lockstep_error *error) {
  struct matrix *matrix = &gpu->matrix;
  int64_t value_bytes = (int64_t)precision_bytes(block->precision);
  int64_t row_bytes = matrix->columns * value_bytes;
  int64_t padded_bytes = matrix->stride * value_bytes;
  matrix->values = gpu_scratch(gpu, USE_VALUES, block->count * padded_bytes, error);
  if (row_bytes == padded_bytes) {
    card_upload(&gpu->card, matrix->values, block->values, block->count * row_bytes, error);
    return;
  }
  int64_t height = divide_up(gpu->entry_limit / 4, matrix->stride);
  for (int64_t first = 0; first < block->count && !failed(error); first += height) {
    int64_t rows = least(height, block->count - first);
    struct layout job = {.matrix = *matrix, .count = rows * matrix->stride};
    job.matrix.values = (char *)matrix->values + first * padded_bytes;
    job.source = gpu_mirror(gpu, USE_ENTRIES, (const char *)block->values + first * row_bytes,
                            rows * row_bytes, READ, error);
    card_cover(&gpu->card, card_program(&gpu->card, LOCKSTEP_F64), KERNEL_pad_rows, job.count, &job, error);
  }
}

constexpr int GRADES = 33 * 8;

/* Falls as the count rises, by eight for each doubling. */
static int grade_of(uint32_t count) { return GRADES - 1 - (int)(8 * log2(count + 1.0)); }

/* A counting sort by grade orders the columns nearly by frequency, in linear time. */
static void assign_slots(struct gpu *gpu, const uint32_t *counts, const uint32_t *peaks) {
  int32_t columns = gpu->matrix.columns;
  int32_t next[GRADES + 1] = {1};
  for (int32_t j = 0; j < columns; j++) next[(gpu->slots[j] = grade_of(counts[j])) + 1]++;
  for (int grade = 0; grade < GRADES; grade++) next[grade + 1] += next[grade];
  for (int32_t j = 0; j < columns; j++) {
    int exponent = (int)(peaks[j] >> 20);
    gpu->slots[j] = next[gpu->slots[j]]++;
    gpu->units[j] = exponent ? ldexp(1, exponent - 1023) : 1;
  }
  gpu->slots[columns] = 0;
  gpu->units[columns] = 1;
}

/* Zeros fill the last group. */
static void *load_entries(struct gpu *gpu, enum use use, const void *entries, int64_t count, size_t size,
                          lockstep_error *error) {
  int64_t bytes = count * (int64_t)size;
  char *memory = gpu_scratch(gpu, use, bytes + GROUP * (int64_t)size, error);
  if (!memory) return nullptr;
  card_upload(&gpu->card, memory, entries, bytes, error);
  card_zero(&gpu->card, memory + bytes, GROUP * (int64_t)size, error);
  return memory;
}

static void load_sparse(struct gpu *gpu, const row_block *block, int64_t values, lockstep_error *error) {
  const struct card *card = &gpu->card;
  const struct program *program = card_program(card, LOCKSTEP_F64);
  struct matrix *matrix = &gpu->matrix;
  int64_t columns = matrix->columns;
  matrix->starts =
      gpu_mirror(gpu, USE_STARTS, block->starts, (block->count + 1) * (int64_t)sizeof(int64_t), READ, error);
  matrix->indices = load_entries(gpu, USE_INDICES, block->indices, values, sizeof(int32_t), error);
  matrix->values =
      load_entries(gpu, USE_VALUES, block->values, values, precision_bytes(block->precision), error);
  gpu->slots = pool_array(&gpu->pool, int32_t, columns + 1, error);
  gpu->units = pool_array(&gpu->pool, double, columns + 1, error);

  struct pool pool = {};
  uint32_t *survey = pool_array(&pool, uint32_t, 2 * columns, error);
  struct layout job = {.matrix = *matrix, .count = values};
  job.counts =
      gpu_mirror(gpu, USE_GRADIENT, survey, 2 * columns * (int64_t)sizeof *survey, READ | WRITE, error);
  job.peaks = job.counts ? job.counts + columns : nullptr;
  card_cover(card, program, KERNEL_survey_columns, values, &job, error);
  gpu_fetch(gpu, USE_GRADIENT, error);
  if (survey && gpu->slots && gpu->units) assign_slots(gpu, survey, survey + columns);
  pool_free(&pool);

  matrix->slots =
      gpu_mirror(gpu, USE_SLOTS, gpu->slots, (columns + 1) * (int64_t)sizeof(int32_t), READ, error);
  matrix->units = gpu_doubles(gpu, USE_UNITS, gpu->units, columns + 1, READ, error);
  job.matrix = *matrix;
  card_cover(card, program, KERNEL_renumber_columns, values, &job, error);
}

bool gpu_load_rows(struct gpu *gpu, const lockstep_options *options, lockstep_error *error) {
  struct shard *shard = gpu->device.shard;
  const row_block *block = shard_block(shard, 0, NO_BLOCK, error);
  if (!block) return false;
  struct matrix *matrix = &gpu->matrix;
  matrix->columns = shard->schema.columns;
  matrix->stride =
      (int32_t)round_up(matrix->columns, PIECE_BYTES / (int64_t)precision_bytes(shard->precision));
  int64_t values = block->starts ? block->starts[block->count] : block->count * matrix->stride;
  if (!check_room(gpu, block, values, options, error)) return false;
  gpu->row_values = divide_up(values, greatest(block->count, 1));
  gpu->heaviest = block->weights ? 0 : 1;
  for (int64_t row = 0; block->weights && row < block->count; row++)
    gpu->heaviest = larger(gpu->heaviest, block->weights[row]);
  matrix->labels = gpu_doubles(gpu, USE_LABELS, block->labels, block->count, READ, error);
  matrix->weights = gpu_doubles(gpu, USE_WEIGHTS, block->weights, block->count, READ, error);
  matrix->offsets = gpu_doubles(gpu, USE_OFFSETS, block->offsets, block->count, READ, error);
  if (shard->sparse)
    load_sparse(gpu, block, values, error);
  else
    load_dense(gpu, block, error);
  card_wait(&gpu->card, error);
  return !failed(error);
}
