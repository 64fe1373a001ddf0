/* The constraint |penalty w|_2 <= radius. */
#ifndef SOLVE_BALL_H
#define SOLVE_BALL_H

#include "objective/objective.h"

static inline double penalised_norm(const struct objective *objective, const double *point) {
  double sum = 0;
  for (int64_t j = 0; j < objective->size; j++)
    sum += objective->penalty[j] * point[j] * objective->penalty[j] * point[j];
  return sqrt(sum);
}

/* Moves a point to the nearest in the ball, where distances are of w / scale. Does nothing without a radius.
 */
void project_to_ball(const struct objective *objective, const double *scale, double *point);

#endif
