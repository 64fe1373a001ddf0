/* auto's stochastic phase: epochs of preconditioned SGD, and then of SVRG, each of a bounded number of steps.
 */
#ifndef SOLVE_SPRINT_H
#define SOLVE_SPRINT_H

#include "solve/descent.h"

struct sprint {
  struct descent *descent;
  const struct preconditioner *preconditioner;
  struct sampler sampler;
  double *table; /* [row][outputs]: the rows' derivatives at the snapshot; NULL if there is no room */
  double *snapshot;
  /* Declared state. */
  double length;
};

/* Local. */
void sprint_create(struct sprint *self, struct descent *descent, const struct preconditioner *preconditioner,
                   lockstep_error *error);
void sprint_destroy(struct sprint *self);

/* Steps in an epoch with a preconditioner of this shape; 0 if there would be too few to gain anything. */
int64_t sprint_steps(const struct objective *objective, enum shape shape);

/* The rest are collective. */

/* Sets the step length for the present point and preconditioner. */
bool sprint_calibrate(struct sprint *self, lockstep_error *error);

/* Evaluates the descent, and keeps the rows' derivatives for a variance-reduced epoch. */
bool sprint_snapshot(struct sprint *self, lockstep_error *error);

/* Moves run->point, and leaves where it was in `snapshot`. A `reduced` epoch must follow sprint_snapshot. */
bool sprint_epoch(struct sprint *self, bool reduced, lockstep_error *error);

#endif
