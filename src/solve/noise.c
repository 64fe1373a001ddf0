/* With n rows of total weight S, a single row estimates the gradient by g_i = (n / S) s_i grad loss_i plus
 * the penalty's. The variance (1/n) sum |g_i - g|^2 is the mean square of the first part less its squared
 * mean. */
#include "solve/noise.h"

#include "base/vector.h"
#include "solve/ball.h"
#include "solve/orthant.h"

/* A linear model's row has the gradient (x, 1) d', whose squared norm is (|x|^2 + 1) |d|^2. So one sweep
 * finds the derivatives d of a piece of the rows, and a second sums x^2 with the multipliers |d|^2. */
struct piece {
  int32_t room;
  double *derivatives, *multipliers; /* [room][outputs] and [room] */
  double *sums, *squares;            /* [columns + 1] and [columns] */
};

static double square_piece(struct objective *objective, struct request request, const struct piece *piece,
                           lockstep_error *error) {
  int64_t outputs = objective->outputs;
  /* A table is indexed by row, and only the entries of the range are touched. */
  size_t skipped = (size_t)(request.rows.first * outputs) * sizeof(double);
  request.derivatives = (double *)((uintptr_t)piece->derivatives - skipped);
  objective_evaluate(objective, &request, error);
  for (int64_t i = 0; i < request.rows.count; i++) {
    piece->multipliers[i] = 0;
    for (int64_t k = i * outputs; k < (i + 1) * outputs; k++)
      piece->multipliers[i] += piece->derivatives[k] * piece->derivatives[k];
  }
  struct request second = {.rows = request.rows,
                           .outputs = 1,
                           .precision = LOCKSTEP_F64,
                           .multipliers = piece->multipliers,
                           .gradient = piece->sums,
                           .squares = piece->squares};
  device_evaluate(objective->device, &second, error);
  double total = objective_has_intercept(objective) ? piece->sums[objective->columns] : 0;
  for (int32_t j = 0; j < objective->columns; j++) total += piece->squares[j];
  return total;
}

static double square_linear_rows(struct objective *objective, struct request request, struct pool *pool,
                                 lockstep_error *error) {
  const struct shard *shard = objective->shard;
  /* Each sweep also visits every parameter, so a piece may be as large as the model. */
  int64_t room = least(greatest(objective->size, 1 << 18) / objective->outputs, shard->rows);
  struct piece piece = {(int32_t)room, pool_array(pool, double, room * objective->outputs, error),
                        pool_array(pool, double, room, error),
                        pool_array(pool, double, (int64_t)objective->columns + 1, error),
                        pool_array(pool, double, objective->columns, error)};
  double total = 0;
  for (int block = 0; block < shard->block_count; block++) {
    int32_t end = shard->block_starts[block + 1];
    for (int32_t row = shard->block_starts[block]; row < end && !failed(error); row += request.rows.count) {
      request.rows = (struct selection){.first = row, .count = (int32_t)least(piece.room, end - row)};
      total += square_piece(objective, request, &piece, error);
    }
  }
  return total;
}

static double square_each_row(struct objective *objective, struct request request, struct pool *pool,
                              lockstep_error *error) {
  request.gradient = objective_vector(objective, pool, error);
  double total = 0;
  for (int32_t row = 0; row < objective->rows.count && !failed(error); row++) {
    request.rows = (struct selection){.first = row, .count = 1};
    objective_evaluate(objective, &request, error);
    total += vector_dot(objective_threads(objective), request.gradient, request.gradient, objective->movable);
  }
  return total;
}

static double square_of_mean(const struct objective *objective, const double *point, const double *gradient) {
  double sum = 0;
  for (int64_t j = 0; j < objective->movable; j++) {
    double slope = gradient[j] - objective->l2 * objective->penalty[j] * objective->penalty[j] * point[j];
    sum += slope * slope;
  }
  return sum;
}

/* Of the least subgradient under l1, and less what pushes against a radius, so that it is 0 at the optimum.
 */
static double square_of_signal(const struct objective *objective, const double *point,
                               const double *gradient) {
  double outward = 0;
  double normal = 0;
  bool bounded = objective->radius > 0 && penalised_norm(objective, point) > (1 - 1e-9) * objective->radius;
  for (int64_t j = 0; bounded && j < objective->movable; j++) {
    double across = objective->penalty[j] * objective->penalty[j] * point[j];
    outward -= gradient[j] * across;
    normal += across * across;
  }
  double multiplier = outward > 0 ? outward / normal : 0;
  double sum = 0;
  for (int64_t j = 0; j < objective->movable; j++) {
    double slope = gradient[j] + multiplier * objective->penalty[j] * objective->penalty[j] * point[j];
    sum += pow(least_slope(objective, j, point[j], slope), 2);
  }
  return sum;
}

bool measure_noise(struct objective *objective, const double *point, lockstep_progress *progress,
                   lockstep_error *error) {
  struct pool pool = {};
  struct request request = objective_request(objective, point);
  request.precision = LOCKSTEP_F64;
  double *gradient = objective_vector(objective, &pool, error);
  double squares =
      (objective->linear ? square_linear_rows : square_each_row)(objective, request, &pool, error);
  comm_sum(objective->comm, &squares, 1);
  request.gradient = gradient;
  double value = 0;
  bool measured = objective_full(objective, request, &value, error);
  if (measured) {
    double mean_square = squares * (double)objective->rows.total / pow(objective->total_weight, 2);
    double signal = square_of_signal(objective, point, gradient);
    progress->gradient_norm = sqrt(signal);
    progress->gradient_variance = fmax(mean_square - square_of_mean(objective, point, gradient), 0);
    progress->balanced_batch = signal > 0 ? progress->gradient_variance / signal : NAN;
  }
  pool_free(&pool);
  return measured;
}
