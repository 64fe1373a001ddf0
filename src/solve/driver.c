#include "solve/driver.h"

#include "base/clock.h"
#include "base/vector.h"
#include "solve/checkpoint.h"
#include "solve/guard.h"
#include "solve/methods.h"
#include "solve/monitor.h"

#include <inttypes.h>

enum { MOST_PASSES = 10000 };

struct driver {
  const struct task *task;
  struct run run;
  const struct method *method;
  void *self;
  double *scratch;
  struct monitor monitor;
  struct guard guard;
  lockstep_stop interruption; /* a signal or the time limit, or LOCKSTEP_RUNNING */

  struct checkpoint *checkpoint;
  int64_t saved_step; /* -1 before the first */
  bool save_due;
  double next_save;     /* on this rank's clock */
  double write_seconds; /* that a checkpoint takes: a guess until one has been written */
  double last_advance;  /* seconds */
};

static const double *answer_of(const struct driver *driver) {
  return driver->method->answer ? driver->method->answer(driver->self, driver->scratch) : driver->run.point;
}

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

static bool create(struct driver *driver, lockstep_error *error) {
  const struct task *task = driver->task;
  struct run *run = &driver->run;
  *run = (struct run){.options = task->options,
                      .objective = task->objective,
                      .comm = task->objective->comm,
                      .threads = objective_threads(task->objective),
                      .value = NAN,
                      .gap = NAN,
                      .precision = task->objective->precision};
  driver->method = method_for(run->options, run->objective, error);
  if (!driver->method) return false;
  bool to_tolerance = driver->method->runs_to_tolerance && run->objective->convex && run->options->tol > 0;
  run->epoch_limit = to_tolerance ? run->options->epochs : default_epochs(run->options);
  run->setup = describe(run);
  run->point = run_vector(run, "run/point", error);
  driver->scratch = run_vector(run, NULL, error);
  state_integer(&run->state, "run/step", &run->step, error);
  state_integer(&run->state, "run/epochs", &run->epochs, error);
  state_reals(&run->state, "run/epoch_part", &run->epoch_part, 1, error);
  state_reals(&run->state, "run/value", &run->value, 1, error);
  state_reals(&run->state, "run/gap", &run->gap, 1, error);
  state_integer(&run->state, "run/evidence", &run->evidence, error);
  state_integer(&run->state, "run/stop", &run->stop, error);
  state_integer(&run->state, "run/precision", &run->precision, error);
  monitor_create(&driver->monitor, run, error);
  guard_create(&driver->guard, run, error);
  if (!failed(error)) driver->self = driver->method->create(run, error);
  return comm_agree(run->comm, error);
}

static bool open_checkpoint(struct driver *driver, bool *found, lockstep_error *error) {
  const struct run *run = &driver->run;
  const struct holding *rows = &run->objective->rows;
  double bytes = 0;
  for (const struct state_entry *entry = run->state.first; entry; entry = entry->next)
    bytes +=
        (double)entry->count * sizeof(double) * (entry->spread == STATE_REPLICATED ? 1 : run->comm->size);
  driver->write_seconds = 0.05 + bytes / 1e8;
  driver->next_save = clock_now() + run->options->checkpoint_seconds;
  struct checkpoint_owner owner = {run->comm,   run->options, run->objective->shard, rows->first, rows->count,
                                   rows->total, "train"};
  return checkpoint_open(&owner, &driver->checkpoint, found, error);
}

static bool resume(struct driver *driver, lockstep_error *error) {
  struct run *run = &driver->run;
  bool same_order = true;
  if (!checkpoint_restore(driver->checkpoint, &run->state, &same_order, error)) return false;
  run->objective->precision = (lockstep_precision)run->precision;
  run->setup.resumed_step = driver->saved_step = run->step;
  if (run->stop == LOCKSTEP_CONVERGED && run->gap > run->options->tol * fabs(run->value))
    run->stop = LOCKSTEP_RUNNING; /* the tolerance may have been tightened */
  if (driver->method->resumed) driver->method->resumed(driver->self, same_order);
  return true;
}

static bool report_progress(struct driver *driver, lockstep_error *error) {
  const double *answer = answer_of(driver);
  if (!monitor_measure(&driver->monitor, answer, false, error)) return false;
  if (!isfinite(driver->monitor.progress.objective)) return diverged(&driver->run, error);
  monitor_send(&driver->monitor, LOCKSTEP_EVENT_PROGRESS, answer, error);
  return true;
}

static bool begin(struct driver *driver, lockstep_error *error) {
  struct run *run = &driver->run;
  struct monitor *monitor = &driver->monitor;
  bool found = false;
  driver->saved_step = -1;
  monitor_pause(monitor);
  if (run->options->checkpoint && !open_checkpoint(driver, &found, error)) return false;
  if (found && !resume(driver, error)) return false;
  if (!monitor_open(monitor, error)) return false;
  if (!found) vector_copy(run->threads, driver->task->point, run->objective->size, run->point);
  if (!found && driver->method->may_diverge && !guard_start(&driver->guard, error)) return false;
  monitor_continue(monitor);
  if (!found && !driver->method->start(driver->self, error)) return false;
  monitor_pause(monitor);
  monitor_send(monitor, LOCKSTEP_EVENT_START, NULL, error);
  /* A curve needs its first point; a table on a terminal is not worth a pass for it. */
  bool charted = run->options->log || !run->objective->shard;
  return found || !charted || !monitor->watched || run->options->eval_every == 0 ||
         report_progress(driver, error);
}

static lockstep_stop stop_reason(const struct driver *driver) {
  const struct run *run = &driver->run;
  if (run->stop != LOCKSTEP_RUNNING) return (lockstep_stop)run->stop;
  if (run->epoch_limit && run->epochs >= run->epoch_limit) return LOCKSTEP_STOP_EPOCHS;
  if (run->options->max_steps && run->step >= run->options->max_steps) return LOCKSTEP_STOP_STEPS;
  if (!run->epoch_limit && !run->options->max_steps && driver->monitor.passes >= MOST_PASSES)
    return LOCKSTEP_STOP_PASSES;
  return driver->interruption;
}

/* Early enough to finish the move in hand and write a checkpoint before the time limit. */
static double deadline(const struct driver *driver) {
  double limit = driver->run.options->time_limit;
  if (limit == 0) return INFINITY;
  return driver->task->started + limit - 2 * driver->write_seconds -
         (driver->method->answer ? 0 : driver->last_advance);
}

static double next_timed_save(const struct driver *driver) {
  return driver->checkpoint && driver->run.options->checkpoint_steps == 0 ? driver->next_save : INFINITY;
}

/* Each rank's clock and stop flag are its own, so they only vote. */
static void vote(struct driver *driver) {
  struct run *run = &driver->run;
  double now = clock_now();
  double votes[] = {run->options->stop && *run->options->stop, now >= deadline(driver),
                    now >= next_timed_save(driver)};
  comm_max(run->comm, votes, COUNT_OF(votes));
  if (votes[1] > 0) driver->interruption = LOCKSTEP_STOP_TIME_LIMIT;
  if (votes[0] > 0) driver->interruption = LOCKSTEP_STOP_SIGNAL;
  int64_t period = run->options->checkpoint_steps;
  driver->save_due = votes[2] > 0 || (driver->checkpoint && period > 0 && run->step % period == 0);
  run->objective->called = false;
}

static bool is_sound(struct driver *driver, bool *sound, lockstep_error *error) {
  *sound = true;
  return !driver->method->may_diverge || guard_check(&driver->guard, answer_of(driver), sound, error);
}

static bool save(struct driver *driver, lockstep_error *error) {
  struct run *run = &driver->run;
  double start = clock_now();
  if (run->step == driver->saved_step && run->stop == LOCKSTEP_RUNNING) return true;
  run->precision = run->objective->precision;
  if (!checkpoint_write(driver->checkpoint, &run->state, &driver->monitor.progress, error)) return false;
  driver->saved_step = run->step;
  driver->write_seconds = clock_now() - start;
  monitor_send(&driver->monitor, LOCKSTEP_EVENT_CHECKPOINT, NULL, error);
  return true;
}

/* A run that looks diverged may yet recover, but must not replace a good checkpoint meanwhile. */
static bool save_periodically(struct driver *driver, lockstep_error *error) {
  bool sound = true;
  if (!is_sound(driver, &sound, error) || (sound && !save(driver, error))) return false;
  driver->next_save = clock_now() + driver->run.options->checkpoint_seconds;
  return true;
}

static int64_t next_multiple(int64_t step, int64_t period) {
  return period > 0 ? (step / period + 1) * period : INT64_MAX;
}

static bool advance(struct driver *driver, lockstep_error *error) {
  struct run *run = &driver->run;
  const lockstep_options *options = run->options;
  int64_t every = driver->monitor.watched ? options->eval_every : 0;
  int64_t limit = least(least(next_multiple(run->step, every), next_multiple(run->step, options->max_steps)),
                        next_multiple(run->step, driver->checkpoint ? options->checkpoint_steps : 0));
  int64_t epochs = run->epochs;
  int64_t step = run->step;
  run->objective->alarm = fmin(deadline(driver), next_timed_save(driver));
  monitor_continue(&driver->monitor);
  if (!driver->method->advance(driver->self, limit, error)) return false;
  driver->last_advance = clock_now() - driver->monitor.mark;
  monitor_pause(&driver->monitor);
  if (driver->method->may_diverge && !vector_is_finite(run->point, run->objective->size))
    return diverged(run, error);
  vote(driver);
  bool due = every < 0 ? run->epochs > epochs : every > 0 && run->step > step && run->step % every == 0;
  if (due && !report_progress(driver, error)) return false;
  return !driver->save_due || stop_reason(driver) != LOCKSTEP_RUNNING || save_periodically(driver, error);
}

/* Turns an ending short of the goal into the error that explains it. */
static bool judge(const struct driver *driver, lockstep_stop stop, lockstep_error *error) {
  const struct run *run = &driver->run;
  const char *cause = stop == LOCKSTEP_STOP_SIGNAL ? "a signal" : "the time limit";
  switch (stop) {
  case LOCKSTEP_STOP_SIGNAL:
  case LOCKSTEP_STOP_TIME_LIMIT:
    if (!driver->checkpoint)
      return fail(error,
                  "stopped by %s at step %" PRId64
                  " with the model unfinished; --checkpoint would let it go on",
                  cause, run->step);
    error_record(error, LOCKSTEP_INTERRUPTED, "stopped by %s at step %" PRId64 "; --resume continues from %s",
                 cause, run->step, run->options->checkpoint);
    return false;
  case LOCKSTEP_STOP_STALLED:
    return fail(error, "did not converge: progress stalled before --tol %g could be shown",
                run->options->tol);
  case LOCKSTEP_STOP_PASSES:
    return fail(error, "did not converge: %d passes did not show --tol %g", MOST_PASSES, run->options->tol);
  case LOCKSTEP_STOP_UNBOUNDED:
    return fail(error, "the classes are separable, so with no penalty no finite optimum exists: give --l2");
  default: return true;
  }
}

static bool finish(struct driver *driver, lockstep_error *error) {
  const struct task *task = driver->task;
  struct run *run = &driver->run;
  struct monitor *monitor = &driver->monitor;
  lockstep_stop stop = monitor->progress.stop = stop_reason(driver);
  bool continues = driver->checkpoint && (stop == LOCKSTEP_STOP_SIGNAL || stop == LOCKSTEP_STOP_TIME_LIMIT);
  bool sound = true;
  if (!is_sound(driver, &sound, error)) return false;
  if (!sound) return diverged(run, error);
  if (driver->checkpoint && !save(driver, error)) return false;
  vector_copy(run->threads, answer_of(driver), run->objective->size, task->point);
  /* An interrupted job may have only moments left, which a pass over the rows could outlast. */
  if (!continues && !monitor_measure(monitor, task->point, true, error)) return false;
  if (!continues && !isfinite(monitor->progress.objective)) return diverged(run, error);
  monitor->progress.seconds_left = 0;
  monitor_split_time(monitor);
  if (!continues && task->keep && !task->keep(task->context, &monitor->progress, error)) return false;
  monitor_send(monitor, LOCKSTEP_EVENT_END, task->point, error);
  monitor_close(monitor, error);
  return comm_agree(run->comm, error) && judge(driver, stop, error);
}

bool drive(const struct task *task, lockstep_progress *result, lockstep_error *error) {
  struct driver driver = {.task = task};
  bool going = create(&driver, error) && begin(&driver, error);
  if (going) vote(&driver);
  /* Each launch makes a move, or a job whose loading takes all its time would be requeued for ever. */
  if (driver.interruption == LOCKSTEP_STOP_TIME_LIMIT) driver.interruption = LOCKSTEP_RUNNING;
  while (going && stop_reason(&driver) == LOCKSTEP_RUNNING) going = advance(&driver, error);
  going = going && finish(&driver, error);
  if (result) *result = driver.monitor.progress;
  monitor_close(&driver.monitor, error);
  checkpoint_close(driver.checkpoint);
  if (driver.self && driver.method->destroy) driver.method->destroy(driver.self);
  pool_free(&driver.run.state.pool);
  pool_free(&driver.run.pool);
  return going;
}
