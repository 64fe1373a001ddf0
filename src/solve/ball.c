#include "solve/ball.h"

#include "base/vector.h"

/* The nearest point is w_j / (1 + multiplier a_j), with a_j = (scale_j penalty_j)^2. */
struct projection {
  const double *penalty, *scale;
  double *point;
  double multiplier;
  double factor; /* takes up what Newton's method leaves */
};

/* The squared norm at this multiplier, and minus half its derivative. */
static void measure_range(const void *context, int64_t begin, int64_t end, double *sums) {
  const struct projection p = *(const struct projection *)context;
  double square = 0;
  double slope = 0;
#pragma omp simd reduction(+ : square, slope)
  for (int64_t j = begin; j < end; j++) {
    double a = p.scale[j] * p.penalty[j] * p.scale[j] * p.penalty[j];
    double kept = 1 / (1 + p.multiplier * a);
    double value = kept * p.penalty[j] * p.point[j];
    square += value * value;
    slope += value * value * a * kept;
  }
  sums[0] += square;
  sums[1] += slope;
}

static void shrink_range(const void *context, int64_t begin, int64_t end, double *sums) {
  (void)sums;
  const struct projection p = *(const struct projection *)context;
  for (int64_t j = begin; j < end; j++)
    if (p.penalty[j] > 0)
      p.point[j] *= p.factor / (1 + p.multiplier * p.scale[j] * p.penalty[j] * p.scale[j] * p.penalty[j]);
}

/* Newton's method on 1 / norm, which is concave in the multiplier, and straight if the a_j are equal. */
void project_to_ball(const struct objective *objective, const double *scale, double *point) {
  enum { MOST_ITERATIONS = 60 };
  if (objective->radius == 0) return;
  int threads = objective_threads(objective);
  struct projection projection = {objective->penalty, scale, point, 0, 1};
  for (int iteration = 1;; iteration++) {
    double sums[2] = {0};
    over_range(threads, objective->size, 4, measure_range, &projection, sums, 2);
    double excess = sqrt(sums[0]) / objective->radius;
    if (iteration == 1 && !(excess > 1)) return;
    projection.factor = 1 / excess;
    if (!(excess > 1 + 1e-13 && isfinite(excess)) || iteration == MOST_ITERATIONS) break;
    projection.multiplier += (excess - 1) * sums[0] / sums[1];
  }
  over_range(threads, objective->size, 4, shrink_range, &projection, NULL, 0);
}
