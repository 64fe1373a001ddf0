/* L-BFGS's memory of steps and changes of gradient. For a wide model each rank keeps and works on one span of
 * every vector, and a direction takes a fixed handful of small reductions and one gather. */
#ifndef SOLVE_HISTORY_H
#define SOLVE_HISTORY_H

#include "solve/curvature/preconditioner.h"
#include "solve/least_squares.h"

constexpr int LONGEST_HISTORY = MOST_BLENDED;

struct history {
  struct run *run;
  struct span span;

  int capacity;
  /* Declared state. Pair number i lies in slot i mod capacity. */
  int64_t count;
  int64_t filled[LONGEST_HISTORY];
  double *steps[LONGEST_HISTORY], *changes[LONGEST_HISTORY]; /* [span.count] */
  double products[LONGEST_HISTORY][LONGEST_HISTORY];         /* steps[a] . changes[b], where a is no newer */
};

/* Local. */
void history_create(struct history *history, struct run *run, int capacity, lockstep_error *error);
void history_clear(struct history *history);

/* Collective. Learns from a move from `point` to `next`, unless it shows no positive curvature. */
void history_add(struct history *history, const double *point, const double *next, const double *gradient,
                 const double *next_gradient);

/* Collective. direction = -(inverse Hessian) slope, whole on every rank. With l1, it is right only for
 * the parameters that the preconditioner leaves free. */
void history_direction(const struct history *history, const struct preconditioner *preconditioner,
                       const double *slope, double *direction);

/* Collective. Finds the blend of past steps that would leave the gradient shortest, with the squares of a
 * linear model's intercepts weighted by 1 + `stress`. Sets `step` only if the squared length would be at most
 * `allowed`. */
bool history_shorten(const struct history *history, const double *gradient, double stress, double allowed,
                     double *step);

#endif
