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

static inline void project_to_ball(const struct objective *objective, double *point) {
  double factor = objective->radius / penalised_norm(objective, point);
  for (int64_t j = 0; objective->radius > 0 && factor < 1 && j < objective->size; j++)
    if (objective->penalty[j] > 0) point[j] *= factor;
}

#endif
