#include "solve/driver.h"

#include "base/clock.h"
#include "base/vector.h"
#include "solve/checkpoint.h"
#include "solve/guard.h"
#include "solve/methods.h"
#include "solve/monitor.h"
#include "solve/patience.h"

#include <inttypes.h>

/* Seconds of work that are too long to make a signal wait for. */
constexpr int LONG_WAIT = 2;
constexpr int LONGEST_WAIT = 60;

struct driver {
  const struct task *task;
  struct run run;
  int64_t precision; /* declared state: the objective's */
  struct monitor monitor;
  struct guard guard;
  struct patience patience;
  lockstep_stop interruption; /* a signal or the time limit, or LOCKSTEP_RUNNING */
  bool moved;                 /* in this launch */
  bool abandoned;             /* in mid-move: only the checkpoint holds a state to go on from */

  struct checkpoint *checkpoint;
  bool saved; /* the checkpoint is as of the last advance, which may have taken no step */
  bool save_due;
  bool line_due;
  double next_line;     /* on this rank's clock */
  double next_save;     /* on this rank's clock */
  double write_seconds; /* that a checkpoint takes: a guess until one has been written */
  double step_seconds;  /* in the last advance */
  double pass_seconds;  /* in reading every row for the fingerprint */
};

static bool create(struct driver *driver, lockstep_error *error) {
  const struct task *task = driver->task;
  struct run *run = &driver->run;
  const struct method *method =
      task->method ? task->method : method_for(task->options, task->objective, error);
  if (!method) return false;
  run_create(run, method, task->plan, task->options, task->objective, error);
  state_integer(&run->state, "run/precision", &driver->precision, error);
  monitor_create(&driver->monitor, run, task->validation, error);
  guard_create(&driver->guard, run, error);
  patience_create(&driver->patience, run, error);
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
  double start = clock_now();
  driver->next_save = start + run->options->checkpoint_seconds;
  const struct validation *validation = driver->task->validation;
  bool steered = validation && validation->data && run->options->patience;
  struct checkpoint_owner owner = {run->comm,
                                   run->options,
                                   run->objective->shard,
                                   rows->first,
                                   rows->count,
                                   rows->total,
                                   driver->task->job ? driver->task->job : "train",
                                   steered ? &validation->data->shard : nullptr};
  bool opened = checkpoint_open(&owner, &driver->checkpoint, found, error);
  driver->pass_seconds = clock_now() - start;
  return opened;
}

static bool resume(struct driver *driver, lockstep_error *error) {
  struct run *run = &driver->run;
  bool same_order = true;
  if (!checkpoint_restore(driver->checkpoint, &run->state, &same_order, error)) return false;
  run->objective->precision = (lockstep_precision)driver->precision;
  run->setup.resumed_step = run->step;
  driver->saved = true;
  if (run->stop == LOCKSTEP_CONVERGED && run->gap > run->options->tol * fabs(run->value))
    run->stop = LOCKSTEP_RUNNING; /* the tolerance may have been tightened */
  if (run->method->resumed) run->method->resumed(run->self, same_order);
  return patience_resume(&driver->patience, driver->task->validation, error);
}

/* Early enough to finish the move in hand and write a checkpoint before the time limit. */
static double deadline(const struct driver *driver) {
  double limit = driver->run.options->time_limit;
  if (limit == 0) return INFINITY;
  return driver->task->started + limit - 2 * driver->write_seconds - driver->step_seconds;
}

static double next_timed_save(const struct driver *driver) {
  return driver->checkpoint && driver->run.options->checkpoint_steps == 0 ? driver->next_save : INFINITY;
}

/* There is no state to save within such a move. So one that will be long starts from a checkpoint, and an
 * interruption abandons it. The writes take under 1% of the time, or come less often than once a minute. */
static bool next_move_is_long(const struct driver *driver) {
  return driver->checkpoint && method_moves_by_passes(driver->run.options->method) &&
         fmax(driver->step_seconds, driver->pass_seconds) >=
             fmin(fmax(100 * driver->write_seconds, LONG_WAIT), LONGEST_WAIT);
}

/* Each rank's clock and stop flag are its own, so they only vote. */
static void vote(struct driver *driver) {
  struct run *run = &driver->run;
  double now = clock_now();
  double votes[] = {run->options->stop && *run->options->stop, now >= deadline(driver),
                    now >= next_timed_save(driver) || next_move_is_long(driver), now >= driver->next_line};
  comm_max(run->comm, votes, COUNT_OF(votes));
  /* Each launch makes a move, or a job whose loading takes all its time would be requeued for ever. */
  if (votes[1] > 0 && driver->moved) driver->interruption = LOCKSTEP_STOP_TIME_LIMIT;
  if (votes[0] > 0) driver->interruption = LOCKSTEP_STOP_SIGNAL;
  driver->line_due = votes[3] > 0;
  int64_t period = run->options->checkpoint_steps;
  driver->save_due =
      votes[2] > 0 || (driver->checkpoint && period > 0 && driver->moved && run->step % period == 0);
  run->objective->called = false;
}

/* Local. Until close_escape, a signal or the time limit cuts short any pass over the rows. */
static void open_escape(const struct driver *driver) {
  const struct run *run = &driver->run;
  if (!run->objective->shard) return;
  bool timed = driver->moved && run->options->time_limit > 0;
  run->objective->shard->escape =
      (struct escape){run->options->stop, timed ? deadline(driver) + driver->step_seconds : 0};
}

/* Follows the collective work, `done` or not. True if the escape was taken, which then counts as an
 * interruption and not as an error. */
static bool close_escape(struct driver *driver, bool done, lockstep_error *error) {
  if (driver->run.objective->shard) driver->run.objective->shard->escape = (struct escape){};
  if (done || error->status != LOCKSTEP_INTERRUPTED) return false;
  error_clear(error);
  vote(driver);
  return true;
}

/* A long evaluation gives way to an interruption, unless --patience has to see it. */
static bool report_progress(struct driver *driver, lockstep_error *error) {
  const double *answer = run_answer(&driver->run);
  if (driver->pass_seconds >= LONG_WAIT && !driver->patience.best) open_escape(driver);
  bool measured = monitor_measure(&driver->monitor, answer, false, error);
  if (close_escape(driver, measured, error)) return true;
  if (!measured) return false;
  if (!isfinite(driver->monitor.progress.objective)) return diverged(&driver->run, error);
  driver->next_line = clock_now() + 1;
  patience_observe(&driver->patience, answer, driver->monitor.progress.validation_loss);
  monitor_send(&driver->monitor, LOCKSTEP_EVENT_PROGRESS, answer, error);
  return true;
}

static bool begin(struct driver *driver, lockstep_error *error) {
  struct run *run = &driver->run;
  struct monitor *monitor = &driver->monitor;
  bool found = false;
  monitor_pause(monitor);
  if (run->options->checkpoint && !open_checkpoint(driver, &found, error)) return false;
  if (found && !resume(driver, error)) return false;
  if (!monitor_open(monitor, error)) return false;
  if (!found) vector_copy(run->threads, driver->task->point, run->objective->size, run->point);
  if (!found && run->objective->convert) run->objective->convert(run->objective, run->point, true);
  if (!found && run->method->may_diverge && !guard_start(&driver->guard, error)) return false;
  monitor_continue(monitor);
  if (!found && !run->method->start(run->self, error)) return false;
  monitor_pause(monitor);
  monitor_send(monitor, LOCKSTEP_EVENT_START, nullptr, error);
  /* A curve needs its first point; a table on a terminal is not worth a pass for it. */
  bool charted = run->options->log || !run->objective->shard;
  return found || !charted || !monitor->watched || run->options->eval_every == 0 ||
         report_progress(driver, error);
}

static lockstep_stop stop_reason(const struct driver *driver) {
  if (driver->abandoned) return driver->interruption;
  lockstep_stop stop = run_stop(&driver->run);
  if (stop != LOCKSTEP_RUNNING) return stop;
  return patience_is_spent(&driver->patience) ? LOCKSTEP_STOP_PATIENCE : driver->interruption;
}

static bool is_sound(struct driver *driver, bool *sound, lockstep_error *error) {
  *sound = true;
  return !driver->run.method->may_diverge ||
         guard_check(&driver->guard, run_answer(&driver->run), sound, error);
}

static bool save(struct driver *driver, lockstep_error *error) {
  struct run *run = &driver->run;
  double start = clock_now();
  if (driver->saved && run->stop == LOCKSTEP_RUNNING) return true;
  driver->precision = run->objective->precision;
  if (!checkpoint_write(driver->checkpoint, &run->state, &driver->monitor.progress, error)) return false;
  driver->saved = true;
  driver->write_seconds = clock_now() - start;
  monitor_send(&driver->monitor, LOCKSTEP_EVENT_CHECKPOINT, nullptr, error);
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

/* auto's stochastic epochs do not yield F, and a pass for it after each would be a quarter of a short run.
 * Where it would only be shown, once a second is enough. */
static bool line_is_worth_it(const struct driver *driver) {
  const struct run *run = &driver->run;
  return driver->line_due || isfinite(run->value) || run->method->may_diverge || run->options->log ||
         driver->task->validation;
}

static bool advance(struct driver *driver, lockstep_error *error) {
  struct run *run = &driver->run;
  const lockstep_options *options = run->options;
  if (driver->save_due && !save_periodically(driver, error)) return false;
  int64_t every = driver->monitor.watched ? options->eval_every : 0;
  int64_t limit = least(least(next_multiple(run->step, every), next_multiple(run->step, options->max_steps)),
                        next_multiple(run->step, driver->checkpoint ? options->checkpoint_steps : 0));
  if (driver->task->stepped) limit = run->step + 1;
  int64_t epochs = run->epochs;
  int64_t step = run->step;
  run->objective->alarm = fmin(deadline(driver), next_timed_save(driver));
  monitor_continue(&driver->monitor);
  if (driver->saved && method_moves_by_passes(options->method)) open_escape(driver);
  bool advanced = run_advance(run, limit, error);
  driver->abandoned = close_escape(driver, advanced, error);
  if (!advanced) return driver->abandoned;
  driver->moved = true;
  driver->saved = false;
  driver->step_seconds = (clock_now() - driver->monitor.mark) / (double)greatest(run->step - step, 1);
  monitor_pause(&driver->monitor);
  if (driver->task->stepped && run->step > step)
    driver->task->stepped(driver->task->context, run->step, run_answer(run));
  vote(driver);
  bool due = every < 0 ? run->epochs > epochs && line_is_worth_it(driver)
                       : every > 0 && run->step > step && run->step % every == 0;
  return !due || report_progress(driver, error);
}

/* Turns an ending short of the goal into the error that explains it. */
static bool judge(const struct driver *driver, lockstep_error *error) {
  const struct run *run = &driver->run;
  lockstep_stop stop = driver->monitor.progress.stop;
  int64_t step = driver->monitor.progress.step;
  const char *cause = stop == LOCKSTEP_STOP_SIGNAL ? "a signal" : "the time limit";
  switch (stop) {
  case LOCKSTEP_STOP_SIGNAL:
  case LOCKSTEP_STOP_TIME_LIMIT:
    if (!driver->checkpoint)
      return fail(error,
                  "stopped by %s at step %" PRId64
                  " with the model unfinished; --checkpoint would let it go on",
                  cause, step);
    error_record(error, LOCKSTEP_INTERRUPTED, "stopped by %s at step %" PRId64 "; --resume continues from %s",
                 cause, step, run->options->checkpoint);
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

/* Completes the figures for the answer, which with patience may be an earlier one. What the method showed of
 * its last iterate does not hold for that. */
static bool choose_answer(struct driver *driver, const double **answer, lockstep_error *error) {
  const struct patience *patience = &driver->patience;
  lockstep_progress *progress = &driver->monitor.progress;
  if (!monitor_measure(&driver->monitor, *answer, true, error)) return false;
  if (!isfinite(progress->objective)) return diverged(&driver->run, error);
  if (patience->best) progress->best_step = driver->run.step;
  if (!patience_prefers_best(patience, progress->validation_loss)) return true;
  *answer = patience->best;
  progress->best_step = patience->best_step;
  progress->objective = progress->gap = NAN;
  progress->evidence = LOCKSTEP_NO_EVIDENCE;
  if (driver->run.stop != LOCKSTEP_RUNNING) progress->stop = LOCKSTEP_STOP_PATIENCE;
  return monitor_measure(&driver->monitor, *answer, true, error);
}

static bool save_last(struct driver *driver, lockstep_error *error) {
  bool sound = true;
  if (!is_sound(driver, &sound, error)) return false;
  if (!sound) return diverged(&driver->run, error);
  return !driver->checkpoint || save(driver, error);
}

static bool will_resume(const struct driver *driver) {
  return driver->checkpoint && is_interruption(driver->monitor.progress.stop);
}

static bool finish(struct driver *driver, lockstep_error *error) {
  const struct task *task = driver->task;
  struct run *run = &driver->run;
  struct monitor *monitor = &driver->monitor;
  monitor->progress.stop = stop_reason(driver);
  if (!driver->abandoned && !save_last(driver, error)) return false;
  const double *answer = run_answer(run);
  /* An interrupted job may have only moments left, which a pass over the rows could outlast. */
  if (driver->pass_seconds >= LONG_WAIT) open_escape(driver);
  bool chosen = will_resume(driver) || choose_answer(driver, &answer, error);
  if (close_escape(driver, chosen, error))
    monitor->progress.stop = driver->interruption;
  else if (!chosen)
    return false;
  vector_copy(run->threads, answer, run->objective->size, task->point);
  if (run->objective->convert) run->objective->convert(run->objective, task->point, false);
  monitor->progress.seconds_left = 0;
  monitor_split_time(monitor);
  if (!will_resume(driver) && task->keep &&
      !task->keep(task->context, &monitor->progress, monitor->log, error))
    return false;
  monitor_send(monitor, LOCKSTEP_EVENT_END, answer, error);
  monitor_close(monitor, error);
  return comm_agree(run->comm, error) && judge(driver, error);
}

bool drive(const struct task *task, lockstep_progress *result, lockstep_error *error) {
  struct driver driver = {.task = task};
  bool going = create(&driver, error) && begin(&driver, error);
  if (going) vote(&driver);
  while (going && stop_reason(&driver) == LOCKSTEP_RUNNING) going = advance(&driver, error);
  going = going && finish(&driver, error);
  if (result) *result = driver.monitor.progress;
  monitor_close(&driver.monitor, error);
  checkpoint_close(driver.checkpoint);
  run_destroy(&driver.run);
  return going;
}
