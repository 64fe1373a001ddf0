#include "api/inspect/describe.h"
#include "base/names.h"
#include "base/numbers.h"
#include "data/memory.h"

#include <math.h>

/* Unweighted, for each column and then the labels. The first pass over the rows finds the means and the
 * second the deviations from them, which keeps the digits of a column that lies far from zero. */
struct scales {
  int64_t count; /* columns + 1 */
  /* [count] each, end to end in one array: three that add up over ranks, and two that take the greatest. */
  double *stored, *nonzeros, *means, *negated_least, *greatest;
  double *deviations;
};

static inline void take_value(const struct scales *scales, int64_t column, double value, bool second_pass) {
  if (second_pass) {
    scales->deviations[column] += (value - scales->means[column]) * (value - scales->means[column]);
    return;
  }
  scales->stored[column]++;
  scales->nonzeros[column] += value != 0;
  scales->means[column] += value;
  scales->negated_least[column] =
      -value > scales->negated_least[column] ? -value : scales->negated_least[column];
  scales->greatest[column] = value > scales->greatest[column] ? value : scales->greatest[column];
}

static void take_block(struct scales scales, const row_block *block, bool second_pass) {
  for (int64_t row = 0; row < block->count; row++) {
    if (block->starts) {
      for (int64_t place = block->starts[row]; place < block->starts[row + 1]; place++)
        take_value(&scales, block->indices[place], row_value(block, place), second_pass);
    } else {
      for (int64_t column = 0; column < block->columns; column++)
        take_value(&scales, column, row_value(block, row * block->columns + column), second_pass);
    }
    if (block->labels && !isnan(block->labels[row]))
      take_value(&scales, scales.count - 1, block->labels[row], second_pass);
  }
}

static bool take_shard(const struct scales *scales, lockstep_data *data, bool second_pass,
                       lockstep_error *error) {
  const row_block *block = nullptr;
  for (int index = 0; (block = shard_block_in_turn(&data->shard, index, error)); index++)
    take_block(*scales, block, second_pass);
  return comm_agree(&data->comm, error);
}

/* A column's absent values are zeros, but an absent label is missing. */
static double rows_of(const struct scales *scales, const struct shard *shard, int64_t column) {
  return column < scales->count - 1 ? (double)shard->total_rows : scales->stored[column];
}

static bool measure(struct scales *scales, lockstep_data *data, struct pool *pool, lockstep_error *error) {
  int64_t count = (int64_t)data->shard.schema.columns + 1;
  double *all = pool_array(pool, double, 6 * count, error);
  if (!comm_agree(&data->comm, error)) return false;
  *scales = (struct scales){
      count, all, all + count, all + 2 * count, all + 3 * count, all + 4 * count, all + 5 * count};
  for (int64_t index = 0; index < 2 * count; index++) scales->negated_least[index] = -INFINITY;
  if (!take_shard(scales, data, false, error)) return false;
  comm_sum(&data->comm, scales->stored, 3 * count);
  comm_max(&data->comm, scales->negated_least, 2 * count);
  for (int64_t column = 0; column < count; column++)
    scales->means[column] /= rows_of(scales, &data->shard, column);
  if (!take_shard(scales, data, true, error)) return false;
  comm_sum(&data->comm, scales->deviations, count);
  for (int64_t column = 0; column < count; column++) {
    double rows = rows_of(scales, &data->shard, column);
    double zeros = rows - scales->stored[column];
    if (zeros > 0) {
      scales->negated_least[column] = fmax(scales->negated_least[column], 0);
      scales->greatest[column] = fmax(scales->greatest[column], 0);
    }
    double squares = scales->deviations[column] + zeros * scales->means[column] * scales->means[column];
    bool constant = scales->greatest[column] == -scales->negated_least[column];
    scales->deviations[column] = constant ? 0 : sqrt(squares / rows);
  }
  return true;
}

/* The least --memory under which this many bytes of rows are not streamed. */
static int64_t memory_to_hold(int64_t bytes) {
  int64_t too_little = 0;
  for (int64_t step = (int64_t)1 << 60; step > 0; step /= 2)
    if (memory_for_rows(too_little + step) < bytes) too_little += step;
  return too_little + 1;
}

static void describe_shape(struct report *report, const lockstep_data *data, const struct scales *scales) {
  const struct shard *shard = &data->shard;
  double rows = (double)shard->total_rows;
  double nonzeros = 0;
  for (int64_t column = 0; column < shard->schema.columns; column++) nonzeros += scales->nonzeros[column];
  report_text(report, "kind", "data");
  report_number(report, "rows", rows);
  report_number(report, "columns", shard->schema.columns);
  report_flag(report, "sparse", shard->sparse);
  report_number(report, "nonzeros", nonzeros);
  report_number(report, "density", nonzeros / rows / shard->schema.columns);
  report_text(report, "precision", precision_names[shard->precision]);
  report_flag(report, "weights", shard->weighted);
  report_flag(report, "offsets", shard->offset);
  report_flag(report, "row_names", shard->identified);
  double bytes =
      (double)shard->total_values *
          (double)(precision_bytes(shard->precision) + shard->sparse * sizeof(int32_t)) +
      rows * (double)sizeof(double) * (shard->sparse + shard->labelled + shard->weighted + shard->offset);
  report_bytes(report, "size_in_memory", bytes);
  report_number(report, "ranks", data->comm.size);
  report_bytes(report, "memory_per_rank", (double)memory_to_hold((int64_t)(bytes / data->comm.size)));
}

static void describe_labels(struct report *report, const struct shard *shard, const struct scales *scales) {
  const struct schema *schema = &shard->schema;
  int64_t last = scales->count - 1;
  report_number(report, "labelled_rows", scales->stored[last]);
  if (!shard->labelled) return;
  report_text(report, "default_loss", schema->loss == LOCKSTEP_LOSS_AUTO ? "none" : loss_names[schema->loss]);
  if (!schema->class_names) {
    report_number(report, "label_mean", scales->means[last]);
    report_number(report, "label_deviation", scales->deviations[last]);
    report_number(report, "label_least", 0 - scales->negated_least[last]);
    report_number(report, "label_greatest", scales->greatest[last]);
  }
  struct list classes[] = {class_list(schema, "label"),
                           {shard->weighted ? "weight" : "rows", .numbers = shard->class_totals}};
  if (schema->class_count) report_table(report, "classes", classes, COUNT_OF(classes), schema->class_count);
}

static void describe_columns(struct report *report, const struct schema *schema, struct scales *scales) {
  double constant = 0;
  double narrowest = NAN;
  double widest = NAN;
  double *lows = scales->negated_least;
  for (int64_t column = 0; column < schema->columns; column++) {
    lows[column] = 0 - lows[column];
    constant += scales->deviations[column] == 0;
    if (scales->deviations[column] > 0) narrowest = fmin(narrowest, scales->deviations[column]);
    widest = fmax(widest, scales->deviations[column]);
  }
  report_number(report, "constant_columns", constant);
  report_number(report, "least_deviation", isnan(narrowest) ? 0 : narrowest);
  report_number(report, "greatest_deviation", widest);
  struct list table[] = {column_list(schema, "column"),
                         {"mean", .numbers = scales->means},
                         {"deviation", .numbers = scales->deviations},
                         {"least", .numbers = lows},
                         {"greatest", .numbers = scales->greatest},
                         {"nonzeros", .numbers = scales->nonzeros}};
  report_table(report, "scales", table, COUNT_OF(table), schema->columns);
}

void describe_data(struct report *report, lockstep_data *data, lockstep_error *error) {
  struct pool pool = {};
  struct scales scales;
  if (measure(&scales, data, &pool, error) && data->comm.rank == 0) {
    describe_shape(report, data, &scales);
    describe_labels(report, &data->shard, &scales);
    describe_columns(report, &data->shard.schema, &scales);
  }
  pool_free(&pool);
}
