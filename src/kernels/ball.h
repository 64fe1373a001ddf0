/* The nearest point of the ball |penalty w|_2 <= radius, where distances are of w / scale, for both
 * processors. It is w_j / (1 + multiplier a_j), with a_j = (scale_j penalty_j)^2. */
#ifndef KERNELS_BALL_H
#define KERNELS_BALL_H

#include "base/numbers.h"

#include <math.h>

/* Starts zeroed. */
struct ball_search {
  double multiplier;
  double excess; /* the norm at this multiplier, over the radius */
  int iterations;
};

/* The squared norm, and minus half its derivative in the multiplier. */
struct ball_sums {
  double square, slope;
};

/* One coordinate's share. */
PORTABLE struct ball_sums ball_terms(double multiplier, double w, double penalty, double scale) {
  double a = scale * penalty * scale * penalty;
  double kept = 1 / (1 + multiplier * a);
  double value = kept * penalty * w;
  struct ball_sums terms = {value * value, value * value * a * kept};
  return terms;
}

/* Newton's method on 1 / norm, which is concave in the multiplier, and straight if the a_j are equal.
 * True if it wants the sums at its new multiplier. */
PORTABLE bool ball_advance(struct ball_search *search, struct ball_sums sums, double radius) {
  constexpr int MOST_ITERATIONS = 60;
  search->excess = sqrt(sums.square) / radius;
  search->iterations++;
  if (!(search->excess > 1 + 1e-13 && isfinite(search->excess)) || search->iterations == MOST_ITERATIONS)
    return false;
  search->multiplier += (search->excess - 1) * sums.square / sums.slope;
  return true;
}

/* After the search: the point did not have to move. */
PORTABLE bool ball_held(const struct ball_search *search) {
  return search->iterations == 1 && !(search->excess > 1);
}

/* Otherwise, a coordinate of the nearest point. The excess takes up what Newton's method leaves. */
PORTABLE double ball_nearest(const struct ball_search *search, double w, double penalty, double scale) {
  return penalty > 0 ? w * (1 / search->excess / (1 + search->multiplier * scale * penalty * scale * penalty))
                     : w;
}

#endif
