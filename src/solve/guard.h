/* Tells a diverged run from a sound one, cheaply enough to ask before every checkpoint. */
#ifndef SOLVE_GUARD_H
#define SOLVE_GUARD_H

#include "solve/run.h"

struct guard {
  struct run *run;
  struct selection rows;
  double ceiling; /* declared state: an estimate of F above this means divergence */
};

/* Local. */
void guard_create(struct guard *guard, struct run *run, lockstep_error *error);

/* Collective. Sets the ceiling from the starting point. */
bool guard_start(struct guard *guard, lockstep_error *error);

/* Collective. */
bool guard_check(struct guard *guard, const double *answer, bool *sound, lockstep_error *error);

/* Records the error, and is false. */
bool diverged(const struct run *run, lockstep_error *error);

#endif
