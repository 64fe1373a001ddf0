#include "objective/validation.h"

#include "data/open.h"

static bool read_data(struct validation *validation, lockstep_data *training, const lockstep_options *options,
                      lockstep_error *error) {
  const struct shard *shard = &training->shard;
  lockstep_options reading = *options;
  reading.memory = greatest(shard->memory - shard->held_bytes, shard->memory / 8);
  if (!data_open(training->comm.mpi, &options->validation, 1, &reading, DATA_TO_APPLY, &shard->schema,
                 &validation->data, error))
    return false;
  const struct shard *read = &validation->data->shard;
  validation->rows.count = read->rows;
  if (!read->labelled) return refuse(error, "--validation %s has no labels", options->validation);
  return read->total_weight > 0 ||
         refuse(error, "--validation %s has no row with a weight and a label that the training data has",
                options->validation);
}

bool validation_open(struct validation *validation, struct objective *objective, lockstep_data *data,
                     const lockstep_options *options, struct fold_plan plan, lockstep_error *error) {
  validation->objective = objective;
  if (options->validation) return read_data(validation, data, options, error);
  validation->fold_count = plan.count;
  validation->list = pool_array(&validation->pool, int32_t, data->shard.rows, error);
  if (!folds_deal(&validation->folds, data, plan, &validation->pool, error)) return false;
  objective->rows.count = data->shard.rows;
  if (plan.count == 1) validation_hold_out(validation, 0);
  return true;
}

bool validation_attach(struct validation *validation, const struct layers *layers,
                       const lockstep_options *options, lockstep_error *error) {
  const struct objective *objective = validation->objective;
  struct device *device = validation->data
                              ? device_open(objective->comm, &validation->data->shard, options, error)
                              : objective->device;
  if (!device) return false;
  validation->predictor = predictor_create(device, layers, &validation->pool, error);
  if (objective->convert) validation->parameters = objective_vector(objective, &validation->pool, error);
  return comm_agree(objective->comm, error);
}

void validation_hold_out(struct validation *validation, int fold) {
  struct objective *objective = validation->objective;
  const struct folds *folds = &validation->folds;
  if (validation->data) return;
  if (fold == NO_FOLD) {
    objective->mask = (struct fold_mask){};
    objective->total_weight = objective->shard->total_weight;
    return;
  }
  objective->mask = (struct fold_mask){folds->of_row, ~((uint64_t)1 << fold)};
  objective->total_weight = 0;
  for (int other = 0; other < COUNT_OF(folds->weights); other++)
    if (other != fold) objective->total_weight += folds->weights[other];
  validation->rows = (struct selection){.list = validation->list};
  for (int32_t row = 0; row < objective->rows.count; row++)
    if (folds->of_row[row] == fold) validation->list[validation->rows.count++] = row;
  int32_t *rest = validation->list + validation->rows.count;
  objective->admitted = (struct selection){.list = rest};
  for (int32_t row = 0; row < objective->rows.count; row++)
    if (folds->of_row[row] != fold) rest[objective->admitted.count++] = row;
}

bool validation_score(struct validation *validation, const double *point, struct score *score,
                      lockstep_error *error) {
  struct objective *objective = validation->objective;
  struct sums sums = {};
  struct request request = {.rows = validation->rows,
                            .loss = objective->loss,
                            .outputs = objective->outputs,
                            .precision = LOCKSTEP_F64,
                            .parameters = objective_parameters(objective, point, validation->parameters),
                            .sums = &sums};
  predictor_evaluate(validation->predictor, &request, error);
  if (!objective_exchange(objective, &request, error)) return false;
  /* A label that training never saw has no loss, but is certainly predicted wrongly. */
  double unseen = validation->data ? validation->data->shard.unseen_weight : 0;
  *score =
      (struct score){sums.loss / sums.weight,
                     loss_classifies(objective->loss.kind) ? sums.correct / (sums.weight + unseen) : NAN};
  return true;
}

void validation_close(struct validation *validation) {
  if (validation->data) device_close(validation->predictor.device);
  lockstep_data_free(validation->data);
  pool_free(&validation->pool);
}
