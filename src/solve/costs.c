#include "solve/costs.h"

static double row_values(const struct objective *objective) {
  if (!objective->shard) return (double)objective->size;
  return (double)objective->shard->total_values / (double)objective->rows.total;
}

static double width_factor(const struct objective *objective) {
  return objective->shard && objective->shard->precision == LOCKSTEP_F32 ? 1 : 2;
}

double rows_cost(const struct objective *objective, double rows) {
  double outputs = fmax(objective->outputs, 1);
  double value = objective->shard && objective->shard->sparse ? 6 + outputs : fmax(1, outputs / 3);
  return rows * width_factor(objective) * (row_values(objective) * value + 20 * outputs);
}

double survey_cost(const struct objective *objective, double rows) {
  return 2.5 * rows_cost(objective, rows) + 200 * rows;
}

double device_speed(const struct objective *objective) { return device_is_apart(objective->device) ? 64 : 1; }

double vector_cost(const struct objective *objective) { return 60 * (double)objective->size; }

double pass_cost(const struct objective *objective) {
  return rows_cost(objective, (double)objective->rows.total) / device_speed(objective) +
         vector_cost(objective);
}

double hessian_cost(const struct objective *objective, double columns, double outputs, double rows) {
  double order = (columns + 1) * outputs;
  /* Columns that are chosen tend to be the common ones. */
  double entries = (row_values(objective) * pow(columns / fmax(objective->columns, 1), 0.25) + 1) * outputs;
  double row = gram_by_pairs(objective->shard)
                   ? entries * entries * (order > 512 ? 8 : 3) + 20 * row_values(objective)
                   : width_factor(objective) * order * (order / 18 + 4);
  /* The host still lists and weighs each row. */
  if (device_is_apart(objective->device)) row = fmin(row, row / device_speed(objective) + 500 * outputs);
  return fmin(rows, (double)objective->rows.total) * row + order * order * (order / 14 + 20);
}

double build_cost(const struct objective *objective, enum shape shape, double rows) {
  switch (shape) {
  case SHAPE_FULL: return hessian_cost(objective, objective->columns, objective->outputs, rows);
  case SHAPE_BLOCKS: return objective->outputs * hessian_cost(objective, objective->columns, 1, rows);
  case SHAPE_SKETCH:
    return objective->columns *
           (fmin(rows, (double)objective->rows.total) * width_factor(objective) / device_speed(objective) +
            500) *
           SKETCH_RANK / 2;
  default: return 40 * (double)objective->size;
  }
}

double apply_cost(const struct objective *objective, enum shape shape) {
  double size = (double)objective->size;
  switch (shape) {
  case SHAPE_FULL: return 2 * size * size;
  case SHAPE_BLOCKS: return 0.6 * size * objective->columns;
  case SHAPE_SKETCH: return 3 * size * SKETCH_RANK;
  case SHAPE_HEAD: return 8 * size;
  default: return 5 * size;
  }
}
