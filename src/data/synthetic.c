/* Rows have standard normal values, and hidden coefficients give them margins z of a set deviation. Labels
 * are drawn from the distribution whose likelihood the loss is, so a fit recovers those coefficients. */
#include "data/synthetic.h"

#include "base/random.h"

#include <omp.h>

constexpr int BLOCK_VALUES = 1 << 19;
constexpr int MOST_CLASSES = 10000;
constexpr int MOST_ROW_VALUES = 1 << 26;
enum { STREAM_LENGTH, STREAM_COLUMNS, STREAM_VALUES, STREAM_LABEL };

/* Coefficients are cached up to this many, and drawn afresh at each use beyond. */
constexpr int MOST_CACHED = 1 << 24;

struct synthetic {
  lockstep_synthetic shape;
  lockstep_loss loss;
  lockstep_precision precision;
  int outputs, threads;
  uint64_t rows_key, truth_key;
  double truth_scale;
  int64_t cached;
  double *truth;   /* [cached]: the first entries of [columns][outputs] */
  double *margins; /* [threads][margin_stride] */
  int64_t margin_stride, block_rows;
  void *values;
  int32_t *indices;
  int64_t *starts;
  double *labels;
};

static uint64_t stream(const struct synthetic *problem, int64_t row, uint64_t which) {
  return random_bits(random_bits(problem->rows_key, (uint64_t)(problem->shape.first_row + row)), which);
}

static double coefficient(const struct synthetic *problem, int64_t index) {
  return index < problem->cached ? problem->truth[index]
                                 : problem->truth_scale * random_normal(problem->truth_key, (uint64_t)index);
}

/* Sparse rows are uneven, as real ones are: up to half the mean to either side of it. */
static int64_t row_length(const struct synthetic *problem, int64_t row) {
  int64_t mean = problem->shape.nonzeros;
  if (!mean) return problem->shape.columns;
  int64_t reach = least(mean / 2, problem->shape.columns - mean);
  return mean - reach + random_below(stream(problem, row, STREAM_LENGTH), 0, 2 * reach + 1);
}

/* Column j has probability proportional to 1 / (j + 10), like words. One draw from each of `length` equal
 * strata gives ascending columns, and a repeat moves to the next column. */
static void draw_columns(const struct synthetic *problem, int64_t row, int64_t length, int32_t *indices) {
  uint64_t key = stream(problem, row, STREAM_COLUMNS);
  int64_t columns = problem->shape.columns;
  double rate = log1p((double)columns / 10) / (double)length;
  int64_t previous = -1;
  for (int64_t entry = 0; entry < length; entry++) {
    double drawn = 10 * (exp(rate * ((double)entry + random_uniform(key, (uint64_t)entry))) - 1);
    previous = clamp((int64_t)drawn, previous + 1, columns - (length - entry));
    indices[entry] = (int32_t)previous;
  }
}

/* The largest of the margins plus Gumbel noise has the softmax distribution. */
static double draw_class(uint64_t key, const double *margins, int classes) {
  int best = 0;
  double highest = -INFINITY;
  for (int index = 0; index < classes; index++) {
    double score = margins[index] - log(-log(random_uniform(key, (uint64_t)index)));
    if (score > highest) {
      highest = score;
      best = index;
    }
  }
  return best;
}

/* Counts the arrivals of a unit-rate process before time `mean`. */
static double draw_count(uint64_t key, double mean) {
  uint64_t count = 0;
  while ((mean += log(1 - random_uniform(key, count))) > 0) count++;
  return (double)count;
}

static double draw_label(const struct synthetic *problem, uint64_t key, const double *margins) {
  switch (problem->loss) {
  case LOCKSTEP_SOFTMAX: return draw_class(key, margins, problem->outputs);
  case LOCKSTEP_SQUARED: return margins[0] + random_normal(key, 0);
  case LOCKSTEP_HUBER: return margins[0] + random_normal(key, 0) * (random_below(key, 2, 20) ? 1 : 10);
  case LOCKSTEP_POISSON: return draw_count(key, exp(margins[0]));
  default: return random_uniform(key, 0) * (1 + exp(-margins[0])) < 1;
  }
}

/* Values are floats in either precision, so that both hold the same rows. */
static void draw_row(struct synthetic *problem, int64_t row, int64_t slot, double *margins) {
  int64_t start = problem->starts[slot];
  int64_t length = problem->starts[slot + 1] - start;
  int32_t *indices = problem->shape.nonzeros ? problem->indices + start : nullptr;
  if (indices) draw_columns(problem, row, length, indices);
  for (int output = 0; output < problem->outputs; output++) margins[output] = 0;
  uint64_t key = stream(problem, row, STREAM_VALUES);
  for (int64_t entry = 0; entry < length; entry++) {
    float value = (float)random_normal(key, (uint64_t)entry);
    number_set(problem->values, problem->precision, start + entry, value);
    int64_t base = (indices ? indices[entry] : entry) * problem->outputs;
    for (int output = 0; output < problem->outputs; output++)
      margins[output] += value * coefficient(problem, base + output);
  }
  problem->labels[slot] = draw_label(problem, stream(problem, row, STREAM_LABEL), margins);
}

static bool read_rows(void *context, int64_t first, int64_t limit, struct row_piece *piece,
                      lockstep_error *) {
  struct synthetic *problem = context;
  int64_t count = least(limit, problem->block_rows);
  for (int64_t slot = 0; slot < count; slot++)
    problem->starts[slot + 1] = problem->starts[slot] + row_length(problem, first + slot);
#pragma omp parallel for num_threads(problem->threads) schedule(static)
  for (int64_t slot = 0; slot < count; slot++)
    draw_row(problem, first + slot, slot, problem->margins + omp_get_thread_num() * problem->margin_stride);
  piece->rows = (row_block){.count = count,
                            .columns = (int32_t)problem->shape.columns,
                            .precision = problem->precision,
                            .values = problem->values,
                            .starts = problem->shape.nonzeros ? problem->starts : nullptr,
                            .indices = problem->indices,
                            .labels = problem->labels};
  return true;
}

static int64_t count_nonzeros(void *context, int64_t first, int64_t count) {
  int64_t total = 0;
  for (int64_t row = first; row < first + count; row++) total += row_length(context, row);
  return total;
}

static bool check_shape(const lockstep_synthetic *shape, lockstep_loss loss, lockstep_error *error) {
  if (shape->rows < 1 || shape->columns < 1) return refuse(error, "--rows and --columns must be at least 1");
  if (shape->columns > INT32_MAX) return refuse(error, "--columns can be at most %d", INT32_MAX);
  if (shape->nonzeros < 0 || shape->nonzeros > shape->columns)
    return refuse(error, "--nonzeros counts the entries of one row, so it cannot exceed --columns");
  int64_t length = shape->nonzeros ? shape->nonzeros : shape->columns;
  if (length > MOST_ROW_VALUES)
    return refuse(error, "a row can hold at most %d values; --nonzeros makes rows sparse", MOST_ROW_VALUES);
  if (shape->first_row < 0 || shape->first_row > INT64_MAX / 2 || shape->rows > INT64_MAX / 32 / length)
    return refuse(error, "--rows or --first-row is out of range");
  if (shape->classes && loss != LOCKSTEP_SOFTMAX) return refuse(error, "--classes needs --loss softmax");
  if (shape->classes && (shape->classes < 2 || shape->classes > MOST_CLASSES))
    return refuse(error, "--classes must be from 2 to %d", MOST_CLASSES);
  return true;
}

bool synthetic_open(struct row_source *source, struct pool *pool, const lockstep_synthetic *shape,
                    const lockstep_options *options, int threads, lockstep_error *error) {
  lockstep_loss loss = options->loss;
  if (loss == LOCKSTEP_LOSS_AUTO) loss = shape->classes ? LOCKSTEP_SOFTMAX : LOCKSTEP_LOGISTIC;
  struct synthetic *problem = pool_array(pool, struct synthetic, 1, error);
  if (!problem || !check_shape(shape, loss, error)) return false;

  int64_t length = shape->nonzeros ? shape->nonzeros : shape->columns;
  int outputs = loss != LOCKSTEP_SOFTMAX ? 1 : shape->classes ? shape->classes : 10;
  /* Classes overlap a little, and counts stay small. */
  double deviation = loss == LOCKSTEP_POISSON ? 0.7 : loss_classifies(loss) ? 4 : 2;
  uint64_t key = random_key(options->seed, RANDOM_ROWS);
  *problem = (struct synthetic){.shape = *shape,
                                .loss = loss,
                                .precision = options->precision ? options->precision : LOCKSTEP_F32,
                                .outputs = outputs,
                                .threads = threads,
                                .rows_key = random_bits(key, 0),
                                .truth_key = random_bits(key, 1),
                                .truth_scale = deviation / sqrt((double)length),
                                .margin_stride = round_up(outputs, 16),
                                .block_rows = divide_up(BLOCK_VALUES, length)};
  int64_t cached = least(shape->columns * outputs, MOST_CACHED);
  int64_t capacity = problem->block_rows * (length + shape->nonzeros / 2);
  problem->truth = pool_array(pool, double, cached, error);
  problem->margins = pool_array(pool, double, threads * problem->margin_stride, error);
  problem->values = pool_take(pool, capacity, precision_bytes(problem->precision), error);
  problem->indices = shape->nonzeros ? pool_array(pool, int32_t, capacity, error) : nullptr;
  problem->starts = pool_array(pool, int64_t, problem->block_rows + 1, error);
  problem->labels = pool_array(pool, double, problem->block_rows, error);
  if (failed(error)) return false;
  for (int64_t index = 0; index < cached; index++) problem->truth[index] = coefficient(problem, index);
  problem->cached = cached;

  *source = (struct row_source){.rows = shape->rows,
                                .columns = (int32_t)shape->columns,
                                .precision = problem->precision,
                                .stored = element_of(problem->precision),
                                .sparse = shape->nonzeros > 0,
                                .labelled = true,
                                .loss = loss,
                                .read = read_rows,
                                .nonzeros = count_nonzeros,
                                .context = problem};
  return true;
}
