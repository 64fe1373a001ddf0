/* L-BFGS's memory of steps and changes of gradient. For a wide model each rank keeps and works on one span of
 * every vector, and a direction takes a fixed handful of small reductions and one gather. */
#ifndef SOLVE_HISTORY_H
#define SOLVE_HISTORY_H

#include "solve/curvature/preconditioner.h"

enum { LONGEST_HISTORY = 24 };

struct history {
  struct run *run;
  struct span span;
  int64_t *starts; /* [ranks + 1]: each rank's span, in bytes */
  int capacity;
  /* Declared state. Pair number i lies in slot i mod capacity. */
  int64_t count;
  int64_t filled[LONGEST_HISTORY];
  double *steps[LONGEST_HISTORY], *changes[LONGEST_HISTORY]; /* [span.count] */
  double products[LONGEST_HISTORY][LONGEST_HISTORY];         /* steps[a] . changes[b], where a is no newer */
};

/* Local. `splittable`: the preconditioner will only ever be diagonal. */
void history_create(struct history *history, struct run *run, int capacity, bool splittable,
                    lockstep_error *error);
void history_clear(struct history *history);

/* Collective. Learns from a move from `point` to `next`, unless it shows no positive curvature. */
void history_add(struct history *history, const double *point, const double *next, const double *gradient,
                 const double *next_gradient);

/* Collective. direction = -(inverse Hessian) slope, whole on every rank. With l1, the parameters that the
 * point and gradient hold at zero are left out of the Hessian. */
void history_direction(const struct history *history, const struct preconditioner *preconditioner,
                       const double *point, const double *gradient, const double *slope, double *direction);

#endif
