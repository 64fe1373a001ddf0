#include "solve/run.h"

#include "base/vector.h"
#include "solve/guard.h"

static lockstep_setup describe(const struct run *run) {
  const struct objective *objective = run->objective;
  const struct shard *shard = objective->shard;
  return (lockstep_setup){.rows = objective->rows.total,
                          .columns = objective->columns,
                          .outputs = objective->outputs,
                          .nonzeros = shard ? shard->total_values : 0,
                          .parameters = objective->size,
                          .sparse = shard && shard->sparse,
                          .streaming = shard && shard->streaming,
                          .intercept = shard && objective->movable == objective->size,
                          .loss = objective->loss.kind,
                          .l2 = objective->l2,
                          .l1 = objective->l1,
                          .radius = objective->radius,
                          .method = run->options->method,
                          .precision = objective->precision,
                          .device = run->options->device,
                          .instruction_set = objective->device->kernels->name,
                          .ranks = run->comm->size,
                          .threads = run->threads,
                          .hosts = run->comm->hosts,
                          .resumed_step = -1};
}

void run_create(struct run *run, const struct method *method, void *plan, const lockstep_options *options,
                struct objective *objective, lockstep_error *error) {
  bool to_tolerance = stops_at_tolerance(method, options, objective);
  *run = (struct run){.options = options,
                      .objective = objective,
                      .comm = objective->comm,
                      .threads = objective_threads(objective),
                      .method = method,
                      .plan = plan,
                      .epoch_limit = to_tolerance ? options->epochs : default_epochs(options)};
  run_rewind(run);
  run->setup = describe(run);
  run->point = run_vector(run, "run/point", error);
  run->scratch = run_vector(run, nullptr, error);
  state_integer(&run->state, "run/step", &run->step, error);
  state_integer(&run->state, "run/epochs", &run->epochs, error);
  state_reals(&run->state, "run/epoch_part", &run->epoch_part, 1, error);
  state_reals(&run->state, "run/passes", &run->passes, 1, error);
  state_reals(&run->state, "run/value", &run->value, 1, error);
  state_reals(&run->state, "run/gap", &run->gap, 1, error);
  state_integer(&run->state, "run/evidence", &run->evidence, error);
  state_integer(&run->state, "run/stop", &run->stop, error);
  if (comm_agree(run->comm, error)) run->self = method->create(run, error);
}

void run_destroy(struct run *run) {
  if (run->self && run->method->destroy) run->method->destroy(run->self);
  pool_free(&run->state.pool);
  pool_free(&run->pool);
}

void run_rewind(struct run *run) {
  run->step = run->epochs = 0;
  run->epoch_part = run->passes = 0;
  run->value = run->gap = NAN;
  run->evidence = LOCKSTEP_NO_EVIDENCE;
  run->stop = LOCKSTEP_RUNNING;
}

bool run_advance(struct run *run, int64_t limit, lockstep_error *error) {
  if (!run->method->advance(run->self, limit, error)) return false;
  return !run->method->may_diverge || run->method->wraps ||
         vector_is_finite(run->point, run->objective->size) || diverged(run, error);
}

const double *run_answer(const struct run *run) {
  return run->method->answer ? run->method->answer(run->self, run->scratch) : run->point;
}

lockstep_stop run_stop(const struct run *run) {
  int64_t most_steps = run->options->max_steps;
  if (run->stop != LOCKSTEP_RUNNING) return (lockstep_stop)run->stop;
  if (run->epoch_limit && run->epochs >= run->epoch_limit) return LOCKSTEP_STOP_EPOCHS;
  if (most_steps && run->step >= most_steps) return LOCKSTEP_STOP_STEPS;
  if (!run->epoch_limit && !most_steps && run->passes >= MOST_PASSES) return LOCKSTEP_STOP_PASSES;
  return LOCKSTEP_RUNNING;
}

double *run_vector(struct run *run, const char *name, lockstep_error *error) {
  double *vector = objective_vector(run->objective, &run->pool, error);
  if (name) state_reals(&run->state, name, vector, run->objective->size, error);
  return vector;
}
