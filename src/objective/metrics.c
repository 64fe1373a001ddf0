#include "objective/metrics.h"

#include "objective/response.h"

/* Up to EXACT_ROWS, every score is kept apart. Larger data keeps as many as sort in cache: the ties among the
 * rest move the area far less than drawing the rows again would. */
constexpr int EXACT_ROWS = 1 << 20;
constexpr int SCORES_IN_CACHE = 1 << 16;

bool metrics_begin(struct metrics *metrics, const struct shard *shard, const lockstep_options *options,
                   lockstep_error *error) {
  *metrics = (struct metrics){.shard = shard};
  if (shard->schema.class_count != 2) return true;
  int64_t limit = shard->total_rows <= EXACT_ROWS ? shard->total_rows : SCORES_IN_CACHE;
  if (options->memory > 0) limit = least(limit, options->memory / 8 / RANKING_BYTES);
  return ranking_create(&metrics->ranking, limit, shard->threads, &metrics->pool, error);
}

static void add_scores(struct metrics *metrics, const double *labels, const double *weights, int64_t count,
                       const double *margins) {
  if (metrics->shard->schema.loss != LOCKSTEP_SOFTMAX) {
    ranking_add(&metrics->ranking, margins, labels, weights, count);
    return;
  }
  for (int64_t row = 0; row < count; row++)
    ranking_add(&metrics->ranking, &(double){margins[2 * row + 1] - margins[2 * row]}, labels + row,
                weights ? weights + row : nullptr, 1);
}

/* West's update, which keeps its digits when labels lie far from zero. */
static void add_residuals(struct metrics *metrics, const double *labels, const double *weights, int64_t count,
                          const double *margins) {
  struct label_moments *moments = &metrics->labels;
  for (int64_t row = 0; row < count; row++) {
    double weight = weights ? weights[row] : 1;
    if (weight == 0) continue;
    double residual = labels[row] - response_mean(metrics->shard->schema.loss, margins[row]);
    metrics->squared_error += weight * residual * residual;
    double distance = labels[row] - moments->mean;
    moments->weight += weight;
    moments->mean += distance * (weight / moments->weight);
    moments->scatter += weight * distance * (labels[row] - moments->mean);
  }
}

void metrics_add(struct metrics *metrics, const row_block *block, int64_t first, int64_t count,
                 const double *margins, const struct sums *sums) {
  sums_add(&metrics->sums, *sums);
  const double *weights = block->weights ? block->weights + first : nullptr;
  int32_t classes = metrics->shard->schema.class_count;
  if (classes == 2) add_scores(metrics, block->labels + first, weights, count, margins);
  if (classes == 0) add_residuals(metrics, block->labels + first, weights, count, margins);
}

/* Of all ranks' labels. Means are measured from the greatest, so that equal labels give exactly 0. */
static double total_scatter(struct label_moments mine, struct comm *comm) {
  double origin = mine.weight > 0 ? mine.mean : -INFINITY;
  comm_max(comm, &origin, 1);
  double distance = mine.weight > 0 ? mine.mean - origin : 0;
  double sums[] = {mine.weight, mine.weight * distance};
  comm_sum(comm, sums, COUNT_OF(sums));
  distance -= sums[1] / sums[0];
  double scatter = mine.scatter + mine.weight * distance * distance;
  comm_sum(comm, &scatter, 1);
  return scatter;
}

void metrics_end(struct metrics *metrics, struct comm *comm, lockstep_metrics *result) {
  const struct schema *schema = &metrics->shard->schema;
  double sums[] = {metrics->sums.weight, metrics->sums.loss, metrics->sums.correct, metrics->squared_error};
  comm_sum(comm, sums, COUNT_OF(sums));
  double weight = sums[0];
  result->loss = sums[1] / weight;
  if (schema->loss == LOCKSTEP_LOGISTIC || schema->loss == LOCKSTEP_SOFTMAX) result->log_loss = result->loss;
  if (schema->loss == LOCKSTEP_POISSON) result->deviance = 2 * result->loss;
  if (schema->class_count == 2) result->auc = ranking_area(&metrics->ranking, comm);
  if (schema->class_count > 0) {
    result->accuracy = sums[2] / (weight + metrics->shard->unseen_weight);
    return;
  }
  double scatter = total_scatter(metrics->labels, comm);
  result->rmse = sqrt(sums[3] / weight);
  result->r2 = scatter > 0 ? 1 - sums[3] / scatter : NAN;
}
