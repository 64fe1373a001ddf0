/* The l1 term, seen from one point. */
#ifndef SOLVE_ORTHANT_H
#define SOLVE_ORTHANT_H

#include "objective/objective.h"

/* The subgradient of F that is nearest to zero, from the gradient of its smooth part. */
static inline double least_slope(const struct objective *objective, int64_t j, double w, double gradient) {
  double threshold = objective->l1 * objective->penalty[j];
  return w == 0 ? shrink(gradient, threshold) : gradient + copysign(threshold, w);
}

/* A zero that the l1 term holds in place. */
static inline bool is_held(const struct objective *objective, int64_t j, double w, double gradient) {
  return (w == 0) & (fabs(gradient) < objective->l1 * objective->penalty[j]);
}

#endif
