#include "objective/moments.h"

#include "base/vector.h"

constexpr int GROUP = 15;

/* The mean square less the squared mean has lost four digits or more. */
static bool cancelled(const struct moments *moments, int64_t column) {
  return moments->variance[column] < 1e-4 * moments->mean[column] * moments->mean[column];
}

/* Measures up to GROUP columns again, about their means. */
static void remeasure(struct weighing *rows, struct gram_request request, double *roots,
                      struct moments *moments, lockstep_error *error) {
  struct objective *objective = rows->objective;
  double centre[GROUP];
  double part[(GROUP + 1) * (GROUP + 1)] = {};
  double gram[(GROUP + 1) * (GROUP + 1)] = {};
  int64_t count = request.column_count;
  for (int j = 0; j < count; j++) centre[j] = moments->mean[request.columns[j]];
  request.centre = centre;
  request.multipliers = roots;
  request.gram = part;
  for (int piece = 0; weigh_piece(rows, piece, error); piece++) {
    request.rows = rows->request.rows;
    for (int32_t i = 0; i < request.rows.count; i++) roots[i] = sqrt(rows->weights[i]);
    objective->device->operations->gram(objective->device, &request, error);
    vector_mix(1, 1, gram, 1, part, COUNT_OF(gram), gram);
  }
  comm_sum(objective->comm, gram, (count + 1) * (count + 1));
  double resolution = gram_by_pairs(objective->shard) ? 1e-13 : 1e-27;
  for (int j = 0; j < count; j++) {
    double shift = gram[count * (count + 1) + j] / moments->weight;
    double variance = gram[j * (count + 2)] / moments->weight - shift * shift;
    moments->mean[request.columns[j]] += shift;
    moments->variance[request.columns[j]] = variance > resolution * centre[j] * centre[j] ? variance : 0;
    moments->offset |= variance > resolution * centre[j] * centre[j];
  }
}

static bool remeasure_cancelled(struct weighing *rows, struct pool *pool, struct moments *moments,
                                lockstep_error *error) {
  struct objective *objective = rows->objective;
  int32_t columns[GROUP];
  struct gram_request request = {.outputs = 1, .columns = columns, .precision = LOCKSTEP_F64};
  double *roots = nullptr;
  for (int32_t column = 0; column < objective->columns; column++) {
    if (cancelled(moments, column)) columns[request.column_count++] = column;
    if (request.column_count < (column + 1 < objective->columns ? GROUP : 1)) continue;
    if (!roots) {
      roots = pool_array(pool, double, rows->longest, error);
      if (!comm_agree(objective->comm, error)) return false;
    }
    remeasure(rows, request, roots, moments, error);
    request.column_count = 0;
  }
  return !roots || comm_agree(objective->comm, error);
}

static void normalise_range(const void *context, int64_t begin, int64_t end, double *) {
  const struct moments *moments = context;
  double share = moments->weight > 0 ? 1 / moments->weight : 0;
  for (int64_t j = begin; j < end; j++) {
    moments->mean[j] *= share;
    moments->variance[j] = moments->variance[j] * share - moments->mean[j] * moments->mean[j];
  }
}

/* No curvature can be measured along such a column, so nothing could show that a run has converged. */
static bool refuse_overflow(const struct objective *objective, const struct moments *moments,
                            lockstep_error *error) {
  int32_t column = 0;
  while (column + 1 < objective->columns && isfinite(moments->variance[column])) column++;
  return refuse(error,
                "column %d (counted from 0) has values so large that their squares overflow: rescale it, or "
                "take out any that stand for missing values",
                column);
}

/* `sums` receives the columns' weighted sums, the weight, and the sums of squares. */
static void sum_columns(struct weighing *rows, lockstep_precision precision, double *sums,
                        lockstep_error *error) {
  struct objective *objective = rows->objective;
  int64_t columns = objective->columns;
  struct pool pool = {};
  double *part = sums;
  for (int piece = 0; weigh_piece(rows, piece, error); piece++) {
    if (piece == 1 && !(part = pool_array(&pool, double, 2 * columns + 1, error))) break;
    struct request request = {.rows = rows->request.rows,
                              .outputs = 1,
                              .precision = precision,
                              .multipliers = rows->weights,
                              .gradient = part,
                              .squares = part + columns + 1};
    objective->rows_read += request.rows.count;
    device_evaluate(objective->device, &request, error);
    if (piece > 0) vector_mix(objective_threads(objective), 1, sums, 1, part, 2 * columns + 1, sums);
  }
  pool_free(&pool);
}

bool column_moments(struct objective *objective, struct weighing *rows, lockstep_precision precision,
                    struct pool *pool, struct moments *moments, lockstep_error *error) {
  int64_t columns = objective->columns;
  double *sums = pool_array(pool, double, 2 * columns + 1 + TALLY_ROOM, error);
  if (!comm_agree(objective->comm, error)) return false;
  sum_columns(rows, precision, sums, error);
  struct tally tally = {.failures = failed(error)};
  exchange_dense(objective->comm, sums, 2 * columns + 1, &tally);
  if (tally.failures > 0) return comm_agree(objective->comm, error);
  *moments = (struct moments){.mean = sums, .variance = sums + columns + 1, .weight = sums[columns]};
  bool overflows = !vector_is_finite(moments->variance, columns);
  if (overflows && precision == LOCKSTEP_F32)
    return column_moments(objective, rows, LOCKSTEP_F64, pool, moments, error);
  if (overflows && isfinite(moments->weight)) return refuse_overflow(objective, moments, error);
  over_range(objective_threads(objective), columns, 2, normalise_range, moments, nullptr, 0);
  return remeasure_cancelled(rows, pool, moments, error);
}

bool plain_column_moments(struct objective *objective, struct selection rows, struct pool *pool,
                          struct moments *moments, lockstep_error *error) {
  /* The squared loss's curvature is the row's weight. */
  struct request request = {.rows = rows,
                            .mask = objective->mask,
                            .loss = {.kind = LOCKSTEP_SQUARED},
                            .outputs = 1,
                            .precision = LOCKSTEP_F64,
                            .parameters = pool_array(pool, double, (int64_t)objective->columns + 1, error)};
  return column_moments(objective, weighing_create(objective, request, false, pool, error), LOCKSTEP_F64,
                        pool, moments, error);
}
