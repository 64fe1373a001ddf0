/* The true Newton decrement of any objective, without forming its Hessian. */
#ifndef SOLVE_NEWTON_SYSTEM_H
#define SOLVE_NEWTON_SYSTEM_H

#include "solve/curvature/preconditioner.h"

struct newton_system {
  struct run *run;
  const struct preconditioner *preconditioner;
  const double *point, *gradient; /* the gradient is in float64 */
  double multiplier;              /* more l2, for a radius */
  double doubt;                   /* how many times too stiff a doubtful preconditioner may be */
  double level;                   /* the size of F */
};

/* Collective. Adds the Newton step to `step`. *decrease is g' H^-1 g / 2, or infinite if that is above
 * `allowed` or could not be pinned down. */
bool newton_solve(const struct newton_system *system, double allowed, double *step, double *decrease,
                  lockstep_error *error);

#endif
