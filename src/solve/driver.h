/* The one loop that runs every method. It owns the budget, the log, stopping and checkpoints. */
#ifndef SOLVE_DRIVER_H
#define SOLVE_DRIVER_H

#include "solve/run.h"

struct task {
  const lockstep_options *options; /* checked, with the method resolved */
  struct objective *objective;
  double *point;  /* [objective->size]: the start, and afterwards the answer */
  double started; /* on this rank's clock: the time limit counts from here */
  /* Collective. Keeps the answer, before the end is logged. Not called if a checkpoint will carry on. */
  bool (*keep)(void *context, const lockstep_progress *result, lockstep_error *error);
  void *context;
};

/* Collective. Also false if the run was interrupted, or ended short of its tolerance. `result` may be NULL.
 */
bool drive(const struct task *task, lockstep_progress *result, lockstep_error *error);

#endif
