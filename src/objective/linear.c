/* Linear models: the device answers their requests as they are. */
#include "objective/moments.h"

static void evaluate(struct objective *objective, const struct request *request, lockstep_error *error) {
  device_evaluate(objective->device, request, error);
}

/* A coefficient of a unit-variance column is w times the column's deviation. */
static bool standardize(struct objective *objective, lockstep_error *error) {
  struct pool pool = {0};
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

bool linear_open(struct objective *objective, lockstep_data *data, const lockstep_options *options,
                 lockstep_error *error) {
  const struct schema *schema = &data->shard.schema;
  objective->evaluate = evaluate;
  objective->linear = objective->convex = true;
  return objective_open_data(objective, data, options,
                             ((int64_t)schema->columns + 1) * schema_outputs(schema), error) &&
         (!options->standardize || standardize(objective, error));
}
