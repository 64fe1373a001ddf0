#include "api/outputs.h"
#include "base/clock.h"
#include "base/vector.h"
#include "objective/model_file.h"
#include "solve/driver.h"

#include <string.h>

struct training {
  const lockstep_options *options;
  struct objective objective;
  lockstep_model *model;
  bool kept;
};

static bool same_texts(char *const *a, char *const *b, int32_t count) {
  for (int32_t i = 0; a && b && i < count; i++)
    if (strcmp(a[i], b[i]) != 0) return false;
  return true;
}

static bool check_start(const lockstep_model *start, const lockstep_model *model, const char *path,
                        lockstep_error *error) {
  const struct schema *theirs = &start->schema;
  const struct schema *ours = &model->schema;
  if (theirs->columns != ours->columns)
    return refuse(error, "--init %s has %d columns, but the data has %d", path, theirs->columns,
                  ours->columns);
  if (!same_texts(theirs->names, ours->names, ours->columns))
    return refuse(error, "--init %s names its columns differently from the data, or in another order", path);
  if (memcmp(&start->layers, &model->layers, sizeof model->layers) != 0)
    return refuse(error, "--init %s has other layers or another number of outputs than this model", path);
  bool same_classes = theirs->class_count == ours->class_count &&
                      same_texts(theirs->class_names, ours->class_names, ours->class_count);
  for (int32_t k = 0; same_classes && theirs->class_values && ours->class_values && k < ours->class_count;
       k++)
    same_classes = theirs->class_values[k] == ours->class_values[k];
  return same_classes || refuse(error, "--init %s has other classes than the data", path);
}

static bool load_start(struct training *training, lockstep_error *error) {
  const struct objective *objective = &training->objective;
  const char *path = training->options->init;
  lockstep_model *start = model_load(objective->comm, path, error);
  if (start && check_start(start, training->model, path, error))
    vector_copy(1, start->parameters, objective->movable, training->model->parameters);
  lockstep_model_free(start);
  return !failed(error);
}

static bool keep(void *context, const lockstep_progress *result, lockstep_error *error) {
  struct training *training = context;
  const lockstep_options *options = training->options;
  const struct objective *objective = &training->objective;
  lockstep_model *model = training->model;
  model->l2 = objective->l2;
  model->l1 = objective->l1;
  model->radius = objective->radius;
  model->delta = options->delta;
  model->intercept = !options->no_intercept;
  model->standardize = options->standardize;
  model->rows = objective->rows.total;
  model->method = options->method;
  model->stop = result->stop;
  model->evidence = result->evidence;
  model->objective = result->objective;
  training->kept = true;
  if (options->output && objective->comm->rank == 0)
    model_save(model, options->output, options->force || options->resume, error);
  return comm_agree(objective->comm, error);
}

static bool prepare(struct training *training, lockstep_data *data, lockstep_error *error) {
  const lockstep_options *options = training->options;
  training->model = model_create(&data->shard.schema, options->hidden, error);
  return comm_agree(&data->comm, error) && linear_open(&training->objective, data, options, error) &&
         (!options->init || load_start(training, error));
}

lockstep_status lockstep_train(lockstep_data *data, const lockstep_options *options, lockstep_model **model,
                               lockstep_progress *result, lockstep_error *error) {
  error_clear(error);
  struct training training = {.options = options};
  struct task task = {
      .options = options, .objective = &training.objective, .keep = keep, .context = &training};
  if (run_outputs_check(&data->comm, NULL, 0, options, error)) {
    task.started = clock_now();
    if (prepare(&training, data, error)) {
      task.point = training.model->parameters;
      drive(&task, result, error);
    }
  }
  objective_close(&training.objective);
  if (model) *model = training.kept ? training.model : NULL;
  if (!model || !training.kept) lockstep_model_free(training.model);
  return error->status;
}
