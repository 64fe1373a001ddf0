#include "api/outputs.h"
#include "base/clock.h"
#include "base/vector.h"
#include "objective/gradient_check.h"
#include "objective/user_sum.h"
#include "solve/driver.h"

/* Options about files and labels have nothing to act on, but these would be silently unmet. */
static bool check_options(const lockstep_options *options, lockstep_error *error) {
  const struct {
    bool given;
    const char *field, *reason;
  } uses[] = {{options->output, "output", "the answer is left in the point"},
              {options->init, "init", "the start is the point"},
              {options->loss != LOCKSTEP_LOSS_AUTO, "loss", "its terms are the caller's"},
              {options->hidden[0], "hidden", "its terms are the caller's"},
              {options->no_intercept, "no_intercept", "all its parameters are alike"},
              {options->standardize, "standardize", "it has no columns"},
              {options->class_weight != LOCKSTEP_CLASSES_AS_GIVEN, "class_weight", "it has no classes"},
              {options->validation || options->validation_fraction > 0 || options->patience,
               "validation or patience", "judge the iterates in a callback, and set the stop flag"},
              {options->precision == LOCKSTEP_F32, "precision", "its arithmetic is the caller's"},
              {options->device != LOCKSTEP_CPU, "device", "its terms run wherever the caller puts them"}};
  for (int i = 0; i < COUNT_OF(uses); i++)
    if (uses[i].given) return refuse(error, "a user's sum takes no %s: %s", uses[i].field, uses[i].reason);
  return true;
}

/* From a sample of the rows. Otherwise a method would blame its own step. */
static bool check_start(struct objective *objective, const double *point, const lockstep_options *options,
                        lockstep_error *error) {
  struct selection rows = sample_rows(objective->rows, 256, options->seed, &objective->pool, error);
  double value = 0;
  return objective_estimate(objective, point, rows, &value, error) &&
         (isfinite(value) || fail(error, "the objective is not finite at the starting point"));
}

struct watcher {
  const lockstep_sum *sum;
  int rank;
};

static void stepped(void *context, int64_t step, const double *answer) {
  const struct watcher *watcher = context;
  if (watcher->rank == 0) watcher->sum->on_iterate(step, answer, watcher->sum->context);
}

static void minimize(struct comm *comm, const lockstep_sum *sum, const lockstep_options *options,
                     double *point, lockstep_progress *result, lockstep_error *error) {
  struct objective objective;
  bool watched = sum->on_iterate;
  comm_broadcast(comm, 0, &watched, sizeof watched);
  char job[64];
  (void)snprintf(job, sizeof job, "minimize over %lld parameters", (long long)sum->parameters);
  struct task task = {.options = options,
                      .objective = &objective,
                      .job = job,
                      .started = clock_now(),
                      .stepped = watched ? stepped : nullptr,
                      .context = &(struct watcher){sum, comm->rank}};
  task.point = user_sum_open(&objective, comm, sum, point, options, error);
  if (task.point && check_start(&objective, task.point, options, error)) {
    (void)drive(&task, result, error);
    vector_copy(1, task.point, objective.size, point);
  }
  objective_close(&objective);
}

lockstep_status lockstep_minimize(MPI_Comm comm, const lockstep_sum *sum, const lockstep_options *options,
                                  double *point, lockstep_progress *result, lockstep_error *error) {
  error_clear(error);
  struct comm ranks;
  if (!comm_open(&ranks, comm, error)) return error->status;
  lockstep_options resolved = *options;
  if (resolved.method == LOCKSTEP_METHOD_AUTO) resolved.method = LOCKSTEP_LBFGS;
  (void)check_options(options, error);
  if (comm_agree(&ranks, error) && run_outputs_check(&ranks, nullptr, 0, &resolved, nullptr, error))
    minimize(&ranks, sum, &resolved, point, result, error);
  comm_close(&ranks);
  return error->status;
}

lockstep_status lockstep_check_gradient(MPI_Comm comm, const lockstep_sum *sum, const double *point,
                                        lockstep_error *error) {
  error_clear(error);
  struct comm ranks;
  if (!comm_open(&ranks, comm, error)) return error->status;
  struct objective objective;
  const lockstep_options options = lockstep_default_options();
  const double *shared = user_sum_open(&objective, &ranks, sum, point, &options, error);
  if (shared) (void)check_gradient(&objective, shared, error);
  objective_close(&objective);
  comm_close(&ranks);
  return error->status;
}
