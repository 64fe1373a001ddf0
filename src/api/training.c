#include "api/training.h"

#include "base/clock.h"
#include "base/names.h"
#include "base/note.h"
#include "base/numbers.h"
#include "base/random.h"
#include "base/vector.h"
#include "data/memory.h"
#include "objective/model_file.h"
#include "objective/network.h"
#include "solve/methods.h"

#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

static bool check_start(const lockstep_model *start, const lockstep_model *model, const char *path,
                        lockstep_error *error) {
  const struct schema *theirs = &start->schema;
  const struct schema *ours = &model->schema;
  if (theirs->columns != ours->columns)
    return refuse(error, "--init %s has %d columns, but the data has %d", path, theirs->columns,
                  ours->columns);
  if (!same_columns(theirs, ours))
    return refuse(error, "--init %s names its columns differently from the data, or in another order", path);
  if (memcmp(&start->layers, &model->layers, sizeof model->layers) != 0)
    return refuse(error, "--init %s has other layers or another number of outputs than this model", path);
  return same_classes(theirs, ours) || refuse(error, "--init %s has other classes than the data", path);
}

static bool load_start(struct training *training, lockstep_error *error) {
  const struct objective *objective = &training->objective;
  const char *path = training->options.init;
  lockstep_model *start = model_load(objective->comm, path, error);
  if (start && check_start(start, training->model, path, error))
    vector_copy(1, start->parameters, objective->movable, training->model->parameters);
  lockstep_model_free(start);
  return !failed(error);
}

/* --force offers the old model in exchange for a finished one. An interrupted run's goes beside it. */
static void save_beside(const lockstep_model *model, const lockstep_options *options, lockstep_error *error) {
  const char *output = options->output;
  int stem = (int)strlen(output);
  if (stem > 3 && strcmp(output + stem - 3, ".h5") == 0) stem -= 3;
  char path[PATH_MAX];
  int number = 0;
  do (void)snprintf(path, sizeof path, "%.*s.unfinished-%d%s", stem, output, ++number, output + stem);
  while (access(path, F_OK) == 0);
  if (model_save(model, path, false, error))
    note(options, "%s is as it was, and the unfinished model is in %s", output, path);
}

static void save(const lockstep_model *model, const lockstep_options *options, lockstep_error *error) {
  if (is_interruption(model->stop) && access(options->output, F_OK) == 0)
    save_beside(model, options, error);
  else
    model_save(model, options->output, options->force || options->resume, error);
}

bool training_keep(void *context, const lockstep_progress *result, struct log *, lockstep_error *error) {
  struct training *training = context;
  const lockstep_options *options = &training->options;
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
  if (options->output && objective->comm->rank == 0) save(model, options, error);
  return comm_agree(objective->comm, error);
}

static bool network_fits(const lockstep_data *data, const int *hidden, lockstep_error *error) {
  struct layers layers = model_layers(&data->shard.schema, hidden);
  double parameters = (double)layer_start(&layers, layers.count);
  char model[64];
  (void)snprintf(model, sizeof model, "--hidden: a network of %.3g parameters", parameters);
  return memory_check_model(&data->comm, data->shard.memory, parameters, model, error);
}

static bool open_objective(struct training *training, lockstep_data *data, lockstep_error *error) {
  const lockstep_options *options = &training->options;
  if (!options->hidden[0] || network_fits(data, options->hidden, error))
    training->model = model_create(&data->shard.schema, options->hidden, error);
  if (!comm_agree(&data->comm, error)) return false;
  return options->hidden[0] ? network_open(&training->objective, data, options, training->model, error)
                            : linear_open(&training->objective, data, options, error);
}

/* A script may give one --tol to every method, so this is no error. */
static void note_idle_tolerance(const struct training *training) {
  const lockstep_options *options = &training->options;
  bool idle = options->hidden[0] || !method_seeks_tolerance(options->method);
  if (idle && options->tol > 0 && options->tol != lockstep_default_options().tol &&
      training->objective.comm->rank == 0)
    note(options, "--tol has no effect: %s runs its epochs, and cannot show how near the optimum it is",
         options->hidden[0] ? "a network" : method_names[options->method]);
}

bool training_open(struct training *training, lockstep_data *data, const lockstep_options *options,
                   struct fold_plan plan, lockstep_error *error) {
  double started = clock_now();
  training->options = *options;
  if (options->hidden[0] && options->method == LOCKSTEP_METHOD_AUTO) training->options.method = LOCKSTEP_ADAM;
  plan.key = random_key(options->seed, RANDOM_FOLDS);
  plan.fraction = options->validation_fraction;
  if (plan.fraction > 0) plan.count = 1;
  struct validation *validation = options->validation || plan.count ? &training->validation : nullptr;
  if (validation && !validation_open(validation, &training->objective, data, options, plan, error))
    return false;
  if (!open_objective(training, data, error)) return false;
  note_idle_tolerance(training);
  if (validation && !validation_attach(validation, &training->model->layers, options, error)) return false;
  training->task = (struct task){.options = &training->options,
                                 .objective = &training->objective,
                                 .validation = validation,
                                 .point = training->model->parameters,
                                 .started = started,
                                 .keep = training_keep,
                                 .context = training};
  return !options->init || load_start(training, error);
}

void training_close(struct training *training, lockstep_model **model) {
  validation_close(&training->validation);
  objective_close(&training->objective);
  if (model) *model = training->kept ? training->model : nullptr;
  if (!model || !training->kept) lockstep_model_free(training->model);
}
