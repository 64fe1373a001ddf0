/* The one loop that runs every method. It owns the budget, the log, stopping and checkpoints. */
#ifndef SOLVE_DRIVER_H
#define SOLVE_DRIVER_H

#include "io/log.h"
#include "objective/validation.h"
#include "solve/run.h"

struct task {
  const lockstep_options *options; /* checked, with the method resolved */
  struct objective *objective;
  struct validation *validation; /* or null */
  /* Optional: a method in place of the options', its plan, and words for it that a resumed run must match. */
  const struct method *method;
  void *plan;
  const char *job;
  double *point;  /* [objective->size], a model's parameters: the start, and afterwards the answer */
  double started; /* on this rank's clock: the time limit counts from here */
  /* Collective. Keeps the answer, before the end is logged. Not called if a checkpoint will carry on. */
  bool (*keep)(void *context, const lockstep_progress *result, struct log *log, lockstep_error *error);
  /* Optional and local. If it is set, on every rank, it is called after each step. */
  void (*stepped)(void *context, int64_t step, const double *answer);
  void *context;
};

static inline bool is_interruption(lockstep_stop stop) {
  return stop == LOCKSTEP_STOP_SIGNAL || stop == LOCKSTEP_STOP_TIME_LIMIT;
}

/* Collective. Also false if the run was interrupted, or ended short of its tolerance. `result` may be null.
 */
bool drive(const struct task *task, lockstep_progress *result, lockstep_error *error);

#endif
