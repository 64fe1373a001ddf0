/* Steps about centred columns. With c the columns' means, a margin is (x - c).w + (b + c.w), so a method may
 * move b + c.w in place of b. F is the same, the rows are never touched, and a column far from zero no longer
 * lies along the intercept. A point is in the model's own terms except between `enter` and `leave`.
 * Every function is local, and does nothing if no column is centred. */
#ifndef SOLVE_CENTRING_H
#define SOLVE_CENTRING_H

#include "solve/run.h"

struct centring {
  const struct objective *objective;
  /* Declared state. */
  int64_t count;
  int32_t *columns; /* [count], with room for all */
  double *means;    /* [count] */

  double *spread; /* [columns], for a device with its own memory: the means, and 0 for other columns */
};

void centring_create(struct centring *self, struct run *run, lockstep_error *error);

/* Fills `spread`, if there is one. */
void centring_spread(const struct centring *self);

/* Turns a gradient into that with respect to the centred parameters. */
void centring_gradient(const struct centring *self, double *gradient);

/* b <- b + c.w */
void centring_enter(const struct centring *self, double *point);

/* b <- b - c.w. `total`, unless it is null, is a sum that the centred point has just been added to. */
void centring_leave(const struct centring *self, double *point, double *total);

#endif
