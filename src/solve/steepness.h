/* The power method on one batch's preconditioned Hessian, by differences of gradients. It starts from the
 * batch's gradient, which already leans towards the steep directions. */
#ifndef SOLVE_STEEPNESS_H
#define SOLVE_STEEPNESS_H

#include "solve/run.h"

struct steepness_probe {
  /* Local. Applies a symmetric matrix M that has no negative eigenvalue. `in` and `out` differ. */
  void (*precondition)(const void *context, const double *in, double *out);
  const void *context;
  lockstep_precision precision;
  int products;
  /* A difference spans nudge + share |M g|, measured in the norm of M's inverse. */
  double nudge, share;
  double *base, *image, *direction, *point; /* scratch, each an objective_vector */
};

/* Collective. Raises *steepest towards the greatest eigenvalue of M H, where H is the Hessian at run->point
 * of the batch's estimate of F. */
bool probe_steepness(struct run *run, const struct steepness_probe *probe, struct batch batch,
                     double *steepest, lockstep_error *error);

#endif
