#include "objective/penalty_range.h"

#include "objective/moments.h"

struct range {
  double strongest, weakest;
};

static double spread(const struct objective *objective, const struct moments *moments, int64_t column) {
  double mean = objective_has_intercept(objective) ? 0 : moments->mean[column];
  double penalty = objective->penalty[column * objective->outputs];
  return (moments->variance[column] + mean * mean) / (penalty * penalty);
}

/* With V the summed variance of the columns, the strongest bounds the loss's curvature, so it outweighs the
 * data in every direction. The weakest is a prior under which margins have a variance of 1000. The default, 1
 * / S, always lies well inside. */
static struct range l2_range(const struct objective *objective, const struct moments *moments) {
  double variance = 0;
  for (int64_t column = 0; column < objective->columns; column++)
    variance += spread(objective, moments, column);
  if (variance == 0) variance = 1;
  double curvature = loss_classifies(objective->loss.kind) ? 0.25 : 1;
  return (struct range){fmax(curvature * variance, 10 / objective->total_weight),
                        fmin(variance / 1000, 0.1) / objective->total_weight};
}

/* Leaves the gradient at the best model that has only an intercept, which is found by bisection. */
static bool fit_intercept(struct objective *objective, double *point, double *gradient,
                          lockstep_error *error) {
  constexpr int MOST_PASSES = 200;
  double *intercept = &point[objective->columns];
  double low = -INFINITY;
  double high = INFINITY;
  double first_slope = 0;
  for (int pass = 0; pass < MOST_PASSES; pass++) {
    double value = 0;
    if (!objective_at(objective, point, gradient, &value, error)) return false;
    double slope = gradient[objective->columns];
    if (pass == 0) first_slope = slope;
    if (fabs(slope) <= 1e-5 * fabs(first_slope) || high - low <= 1e-7 * fabs(*intercept)) break;
    *(slope > 0 ? &high : &low) = *intercept;
    *intercept = isfinite(high - low) ? (low + high) / 2 : 2 * *intercept - copysign(1, slope);
  }
  return true;
}

/* The strongest l1 just keeps every coefficient at 0. With many rows for each column, the weakest also lets
 * in columns whose units make their pulls far smaller than the rest. */
static struct range below_pulls(const struct objective *objective, const double *pulls) {
  double largest = 0;
  double logarithms = 0;
  int64_t count = 0;
  for (int64_t j = 0; j < objective->size - objective->outputs; j++) largest = fmax(largest, pulls[j]);
  if (largest == 0) return (struct range){1, 1e-4};
  for (int64_t j = 0; j < objective->size - objective->outputs; j++) {
    if (pulls[j] < 1e-10 * largest) continue;
    logarithms += log(pulls[j]);
    count++;
  }
  double rows_per_column = (double)objective->rows.total / objective->columns;
  double weakest = largest * (rows_per_column > 1 ? 1e-4 : 1e-2);
  if (rows_per_column > 100) weakest = fmin(weakest, exp(logarithms / (double)count) / 100);
  return (struct range){1.001 * largest, weakest};
}

/* A coefficient's pull is its gradient at 0 once the intercepts are fitted. Most losses' derivatives then
 * differ from those at the origin by a constant, so centring the columns gives it. */
static bool l1_range(struct objective *objective, const struct moments *moments, struct pool *pool,
                     struct range *range, lockstep_error *error) {
  double *point = objective_vector(objective, pool, error);
  double *gradient = objective_vector(objective, pool, error);
  if (!comm_agree(objective->comm, error)) return false;
  int64_t outputs = objective->outputs;
  bool searched = objective_has_intercept(objective) && outputs == 1 &&
                  (objective->shard->offset || objective->loss.kind == LOCKSTEP_HUBER);
  double value = 0;
  lockstep_precision precision = objective->precision;
  objective->precision = LOCKSTEP_F64;
  bool found = searched ? fit_intercept(objective, point, gradient, error)
                        : objective_at(objective, point, gradient, &value, error);
  objective->precision = precision;
  const double *slopes = gradient + objective->columns * outputs;
  for (int64_t j = 0; j < objective->columns * outputs; j++)
    gradient[j] =
        fabs(gradient[j] - moments->mean[j / outputs] * slopes[j % outputs]) / objective->penalty[j];
  *range = below_pulls(objective, gradient);
  return found;
}

bool penalty_range(struct objective *objective, bool l1, int count, double *penalties,
                   lockstep_error *error) {
  struct pool pool = {};
  struct moments moments;
  struct range range = {};
  bool found = plain_column_moments(objective, (struct selection){.count = objective->rows.count}, &pool,
                                    &moments, error) &&
               (!l1 || l1_range(objective, &moments, &pool, &range, error));
  if (found && !l1) range = l2_range(objective, &moments);
  for (int index = 0; found && index < count; index++)
    penalties[index] = range.strongest * pow(range.weakest / range.strongest, index / fmax(count - 1, 1));
  pool_free(&pool);
  return found;
}
