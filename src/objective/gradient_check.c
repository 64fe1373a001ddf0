#include "objective/gradient_check.h"

#include "base/random.h"
#include "base/vector.h"

#include <inttypes.h>

constexpr int MOST_GROUPS = 64;
constexpr int SCALES = 3;

struct check {
  struct objective *objective;
  const double *point;
  double *gradient, *moved;
  double value;
  double claimed, measured; /* the slopes of the last comparison */
};

/* Uneven in size and sign, so that two wrong entries in a group do not cancel. */
static double nudge(const struct check *check, int64_t j) {
  double uniform = random_uniform(0, (uint64_t)j) - 0.5;
  return 1e-4 * fmax(fabs(check->point[j]), 1) * (uniform + copysign(0.5, uniform));
}

static bool value_along(struct check *check, int64_t begin, int64_t end, double length, double *value,
                        lockstep_error *error) {
  for (int64_t j = begin; j < end; j++) check->moved[j] = check->point[j] + length * nudge(check, j);
  bool evaluated = objective_at(check->objective, check->moved, nullptr, value, error);
  vector_copy(1, check->point + begin, end - begin, check->moved + begin);
  return evaluated;
}

/* Compares slopes along a direction in parameters begin .. end. Central differences at three scales show by
 * their spread how far curvature and rounding have spoiled them. */
static bool compare(struct check *check, int64_t begin, int64_t end, bool *agree, lockstep_error *error) {
  double slopes[SCALES];
  for (int scale = 0; scale < SCALES; scale++) {
    double length = pow(0.3, scale);
    double ahead = 0;
    double behind = 0;
    if (!value_along(check, begin, end, length, &ahead, error) ||
        !value_along(check, begin, end, -length, &behind, error))
      return false;
    slopes[scale] = (ahead - behind) / (2 * length);
    if (!isfinite(slopes[scale]))
      return refuse(error, "the sum is not finite close to this point, along parameter %" PRId64, begin);
  }
  check->claimed = 0;
  for (int64_t j = begin; j < end; j++) check->claimed += check->gradient[j] * nudge(check, j);
  check->measured = slopes[SCALES - 1];
  double doubt = 4 * (fabs(slopes[0] - slopes[1]) + fabs(slopes[1] - slopes[2])) + 1e-12 * fabs(check->value);
  *agree = fabs(check->claimed - check->measured) <= doubt + 1e-6 * fabs(check->measured);
  return true;
}

/* Halves a group that disagrees until one parameter is left to blame. */
static bool check_group(struct check *check, int64_t begin, int64_t end, lockstep_error *error) {
  bool agree = false;
  if (!compare(check, begin, end, &agree, error)) return false;
  if (agree) return true;
  if (end - begin == 1)
    return refuse(error,
                  "the gradient is wrong: for parameter %" PRId64
                  " it gives the mean a slope of %.8g, but the values give %.8g",
                  begin, check->gradient[begin], check->measured / nudge(check, begin));
  int64_t middle = begin + (end - begin) / 2;
  return check_group(check, begin, middle, error) && check_group(check, middle, end, error);
}

/* Differences cannot tell a function that averages its rows, or ignores the list, from one that sums them. */
static bool check_halves(struct check *check, double *part, double *whole, lockstep_error *error) {
  struct objective *objective = check->objective;
  int64_t size = objective->size;
  struct sums sums = {};
  struct request request = objective_request(objective, check->point);
  request.gradient = part;
  request.sums = &sums;
  double value = 0;
  double value_size = 0;
  double gradient_size = 0;
  for (int half = 0; half < 2; half++) {
    int32_t cut = objective->rows.count / 2;
    request.rows = (struct selection){.first = half * cut, .count = half ? objective->rows.count - cut : cut};
    if (!objective_sum(objective, &request, error)) return false;
    value += sums.loss / objective->total_weight;
    value_size += fabs(sums.loss) / objective->total_weight;
    gradient_size += sqrt(vector_dot(1, part, part, size)) / objective->total_weight;
    vector_mix(1, 1, whole, 1 / objective->total_weight, part, size, whole);
  }
  vector_mix(1, 1, whole, -1, check->gradient, size, whole);
  bool adds = fabs(value - check->value) <= 1e-5 * value_size &&
              sqrt(vector_dot(1, whole, whole, size)) <= 1e-5 * gradient_size + 1e-12 * value_size;
  return adds ||
         refuse(error, "two halves of the rows do not add up to the whole: evaluate must give the sum "
                       "over the listed rows, not their mean, and the same each time");
}

bool check_gradient(struct objective *objective, const double *point, lockstep_error *error) {
  struct pool pool = {};
  int64_t size = objective->size;
  struct check check = {.objective = objective,
                        .point = point,
                        .gradient = objective_vector(objective, &pool, error),
                        .moved = objective_vector(objective, &pool, error)};
  double *whole = objective_vector(objective, &pool, error);
  bool right = comm_agree(objective->comm, error) &&
               objective_at(objective, point, check.gradient, &check.value, error);
  if (right && !(isfinite(check.value) && vector_is_finite(check.gradient, size)))
    right = refuse(error, "the sum or its gradient is not finite at this point");
  right = right && check_halves(&check, check.moved, whole, error);
  if (right) vector_copy(1, point, size, check.moved);
  int64_t groups = least(size, MOST_GROUPS);
  for (int64_t group = 0; right && group < groups; group++)
    right =
        check_group(&check, share_start(size, groups, group), share_start(size, groups, group + 1), error);
  pool_free(&pool);
  return right;
}
