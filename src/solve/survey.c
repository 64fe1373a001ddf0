#include "solve/survey.h"

#include "base/random.h"
#include "base/vector.h"

#include <string.h>

/* A weighted median to within a factor of 1.25, from a histogram of the numbers' leading bits. In a sparse
 * column of like values, mean^2 / mean square is the share of rows that have one, so that is its weight. */
static double typical_square(const struct survey *survey, const struct objective *objective) {
  enum { DROPPED_BITS = 50, BINS = 1 << (63 - DROPPED_BITS) };
  float histogram[BINS] = {0};
  double total = 0;
  for (int64_t column = 0; column < objective->columns; column++) {
    double square = survey_square(survey, column);
    if (!(square > 0)) continue;
    double mean = survey->moments.mean[column];
    double weight = objective->shard->sparse ? mean * mean / square + 1e-9 : 1;
    uint64_t bits = 0;
    memcpy(&bits, &square, sizeof bits);
    histogram[bits >> DROPPED_BITS] += (float)weight;
    total += weight;
  }
  if (total == 0) return 1;
  uint64_t bin = 0;
  for (double below = histogram[0]; below < 0.4999 * total && bin + 1 < BINS; below += histogram[bin]) bin++;
  uint64_t bits = (bin + 1) << DROPPED_BITS;
  double median = 0;
  memcpy(&median, &bits, sizeof median);
  return median;
}

static void sum_curvatures(struct survey *survey, const struct run *run, double weight) {
  int64_t outputs = run->objective->outputs;
  for (int64_t i = 0; i < survey->rows.count; i++) {
    double sum = 0;
    for (int64_t k = 0; k < outputs; k++) {
      sum += survey->curvatures[i * outputs + k];
      survey->output_curvatures[k] += survey->curvatures[i * outputs + k];
    }
    survey->row_curvatures[i] = sum;
  }
  comm_sum(run->comm, survey->output_curvatures, outputs);
  survey->factor = weight > 0 ? 1 / weight : 0;
  for (int64_t k = 0; k < outputs; k++) {
    /* A loss with a flat part may show no curvature at all, and then one row's worth stands in. */
    double *curvature = &survey->output_curvatures[k];
    *curvature = *curvature > 0 ? *curvature * survey->factor : 1 / (double)run->objective->rows.total;
    survey->curvature += *curvature;
  }
}

bool survey_take(struct survey *survey, struct run *run, const double *point, struct survey_plan plan,
                 lockstep_error *error) {
  struct objective *objective = run->objective;
  struct pool *pool = &survey->pool;
  *survey = (struct survey){
      .key = random_bits(random_key(run->options->seed, RANDOM_CURVATURE), (uint64_t)run->step),
      .whole = plan.whole || (!objective->rows.streamed && 2 * plan.rows > objective->rows.total)};
  struct sums sums = {0};
  struct request request = objective_request(objective, point);
  if (!survey->whole) request.rows = sample_rows(objective->rows, plan.rows, survey->key, pool, error);
  int64_t entries = (int64_t)request.rows.count * objective->outputs;
  survey->rows = request.rows;
  request.sums = &sums;
  request.loss.softening = plan.softening > 0 ? plan.softening : 1;
  request.curvatures = survey->curvatures = pool_array(pool, double, entries, error);
  if (plan.couplings) request.couplings = survey->couplings = pool_array(pool, double, entries, error);
  survey->row_curvatures =
      objective->outputs == 1 ? survey->curvatures : pool_array(pool, double, request.rows.count, error);
  survey->output_curvatures = pool_array(pool, double, objective->outputs, error);
  if (!objective_sum(objective, &request, error)) return false;
  sum_curvatures(survey, run, sums.weight);
  if (!column_moments(objective, survey->rows, survey->row_curvatures, objective->precision, pool,
                      &survey->moments, error))
    return false;
  survey->typical_square = typical_square(survey, objective);
  return true;
}

void survey_free(struct survey *survey) { pool_free(&survey->pool); }
