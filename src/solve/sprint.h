/* auto's stochastic phase: a few epochs of preconditioned mini-batch steps. Each epoch records every row's
 * derivatives and their mean gradient, and the next subtracts the one and adds the other (Ying, Yuan and
 * Sayed's amortised variance reduction). So the noise dies away as SVRG's does, with no pass spent on
 * snapshots. */
#ifndef SOLVE_SPRINT_H
#define SOLVE_SPRINT_H

#include "solve/descent.h"

struct sprint {
  struct descent *descent; /* lends its vectors */
  const struct preconditioner *preconditioner;
  struct sampler sampler;

  /* Declared state. */
  int64_t epochs;  /* kept so far; 0 outside the phase */
  double steepest; /* the greatest curvature of a batch, after preconditioning */
  double loss;     /* the mean over the last epoch, as it was met */
  double energy;   /* g' M^-1 g for the last epoch's mean gradient */
  double *mean;    /* that gradient, without the penalty */
  double *table;   /* [row][outputs]; null if one epoch will do, or if it would be large beside the rows */
};

/* Local. */
void sprint_create(struct sprint *self, struct descent *descent, const struct preconditioner *preconditioner,
                   lockstep_error *error);
void sprint_destroy(struct sprint *self);

/* Local. False if an epoch with this preconditioner would have too few steps to gain on L-BFGS. */
bool sprint_pays(const struct sprint *self);

/* Collective. Sets the step length for the present point and preconditioner. */
bool sprint_calibrate(struct sprint *self, lockstep_error *error);

/* Collective. Moves run->point, unless that did harm. *promising: another epoch would pay, given that an
 * energy of `enough` is all that is needed. */
bool sprint_epoch(struct sprint *self, double enough, bool *promising, lockstep_error *error);

#endif
