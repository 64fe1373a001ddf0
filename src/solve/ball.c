#include "solve/ball.h"

#include "base/vector.h"
#include "kernels/ball.h"

struct projection {
  const double *penalty, *scale;
  double *point;
  struct ball_search search;
};

static void measure_range(const void *context, int64_t begin, int64_t end, double *sums) {
  const struct projection p = *(const struct projection *)context;
  double square = 0;
  double slope = 0;
#pragma omp simd reduction(+ : square, slope)
  for (int64_t j = begin; j < end; j++) {
    square += ball_terms(p.search.multiplier, p.point[j], p.penalty[j], p.scale[j]).square;
    slope += ball_terms(p.search.multiplier, p.point[j], p.penalty[j], p.scale[j]).slope;
  }
  sums[0] += square;
  sums[1] += slope;
}

static void shrink_range(const void *context, int64_t begin, int64_t end, double *) {
  const struct projection p = *(const struct projection *)context;
  for (int64_t j = begin; j < end; j++)
    p.point[j] = ball_nearest(&p.search, p.point[j], p.penalty[j], p.scale[j]);
}

static struct ball_sums measure(const struct objective *objective, const struct projection *projection) {
  double sums[2] = {};
  over_range(objective_threads(objective), objective->size, 4, measure_range, projection, sums, 2);
  return (struct ball_sums){sums[0], sums[1]};
}

void project_to_ball(const struct objective *objective, const double *scale, double *point) {
  if (objective->radius == 0) return;
  struct projection projection = {.penalty = objective->penalty, .scale = scale, .point = point};
  while (ball_advance(&projection.search, measure(objective, &projection), objective->radius)) continue;
  if (!ball_held(&projection.search))
    over_range(objective_threads(objective), objective->size, 4, shrink_range, &projection, nullptr, 0);
}
