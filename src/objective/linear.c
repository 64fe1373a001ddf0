/* Linear models: the device answers their requests as they are. */
#include "data/census.h"
#include "objective/moments.h"

static void evaluate(struct objective *objective, const struct request *request, lockstep_error *error) {
  device_evaluate(objective->device, request, error);
}

/* A coefficient of a unit-variance column is w times the column's deviation. */
static bool standardize(struct objective *objective, lockstep_error *error) {
  struct pool pool = {};
  struct moments moments;
  objective->standardized = plain_column_moments(
      objective, (struct selection){.count = objective->rows.count}, &pool, &moments, error);
  for (int64_t j = 0; objective->standardized && j < objective->size - objective->outputs; j++) {
    double variance = moments.variance[j / objective->outputs];
    objective->penalty[j] = variance > 0 ? sqrt(variance) : 1;
  }
  pool_free(&pool);
  return objective->standardized;
}

/* With no penalty in the user's units, a column counts however small it is. If its squares underflowed it
 * would pass for a constant, and a run could converge without it. */
static bool mind_tiny_columns(struct objective *objective, lockstep_error *error) {
  const double least_narrow = 1e-12;
  const double least_wide = 1e-120;
  struct pool pool = {};
  double *peaks = pool_array(&pool, double, objective->columns, error);
  find_column_peaks(objective->shard, least_narrow, peaks, error);
  bool found = comm_agree(objective->comm, error);
  if (found) comm_max(objective->comm, peaks, objective->columns);
  for (int32_t column = 0; found && column < objective->columns; column++) {
    if (peaks[column] > 0 && peaks[column] < least_narrow) objective->precision = LOCKSTEP_F64;
    if (peaks[column] > 0 && peaks[column] < least_wide)
      found = refuse(error,
                     "column %d (counted from 0) has no value above %g, so its squares would underflow: "
                     "rescale it, or leave it out",
                     column, least_wide);
  }
  pool_free(&pool);
  return found;
}

bool linear_open(struct objective *objective, lockstep_data *data, const lockstep_options *options,
                 lockstep_error *error) {
  const struct schema *schema = &data->shard.schema;
  objective->evaluate = evaluate;
  objective->linear = objective->convex = true;
  if (!objective_open_data(objective, data, options, ((int64_t)schema->columns + 1) * schema_outputs(schema),
                           error))
    return false;
  bool unpenalised = objective->l2 == 0 && objective->l1 == 0 && objective->radius == 0;
  if ((unpenalised || options->standardize) && !mind_tiny_columns(objective, error)) return false;
  return !options->standardize || standardize(objective, error);
}

bool linear_open_subset(struct objective *objective, const struct objective *whole, struct shard *subset,
                        const lockstep_options *options, lockstep_error *error) {
  *objective = (struct objective){.evaluate = evaluate,
                                  .comm = whole->comm,
                                  .shard = subset,
                                  .rows = {subset->total_rows, subset->first_row, subset->rows, nullptr},
                                  .total_weight = whole->total_weight,

                                  .loss = whole->loss,
                                  .size = ((int64_t)subset->schema.columns + 1) * whole->outputs,
                                  .linear = true,
                                  .convex = true,
                                  .columns = subset->schema.columns,
                                  .outputs = whole->outputs,
                                  .standardized = whole->standardized};
  if (!objective_open(objective, options, error)) return false;
  objective->movable -= whole->size - whole->movable;

  return true;
}
