#include "solve/curvature/survey.h"

#include "base/random.h"
#include "base/vector.h"
#include "data/census.h"
#include "kernels/rules.h"

#include <float.h>
#include <string.h>

constexpr int DROPPED_BITS = 50;
constexpr int BINS = 1 << (63 - DROPPED_BITS);

/* The columns' mean squares, sorted into bins a factor of about 1.2 wide by their leading bits. */
struct histogram {
  float columns[BINS];
  float values[BINS]; /* how many of a row's values lie in those columns */
  int lowest, highest;
};

static double bin_top(int bin) {
  uint64_t bits = (uint64_t)(bin + 1) << DROPPED_BITS;
  double top = 0;
  memcpy(&top, &bits, sizeof top);
  return top;
}

/* In a sparse column of like values, mean^2 / mean square is the share of rows that have one. */
static void fill(struct histogram *histogram, const struct survey *survey,
                 const struct objective *objective) {
  for (int64_t column = 0; column < objective->columns; column++) {
    double square = survey_square(survey, column);
    double mean = survey->moments.mean[column];
    uint64_t bits = 0;
    memcpy(&bits, &square, sizeof bits);
    uint64_t bin = (bits >> DROPPED_BITS) % BINS;
    histogram->columns[bin]++;
    histogram->values[bin] += objective->shard->sparse ? (float)(mean * mean / (square + DBL_MIN) + 1e-9) : 1;
  }
  for (histogram->highest = BINS - 8; histogram->highest > 0 && histogram->columns[histogram->highest] == 0;)
    histogram->highest--;
  for (histogram->lowest = 1;
       histogram->lowest <= histogram->highest && histogram->columns[histogram->lowest] == 0;)
    histogram->lowest++;
}

/* Of the columns that are not all zeros; 1 if there are none. */
static double quantile(const struct histogram *histogram, const float *weights, double share) {
  double total = 0;
  for (int bin = histogram->lowest; bin <= histogram->highest; bin++) total += weights[bin];
  double below = 0;
  for (int bin = histogram->lowest; bin <= histogram->highest; bin++)
    if ((below += weights[bin]) >= 0.9999 * share * total) return bin_top(bin);
  return 1;
}

/* The size of the row that a typical value lies in, over the mean size. */
static double unevenness(const struct objective *objective, bool by_norm) {
  double sums[2] = {};
  sum_row_sizes(objective->shard, by_norm, sums);
  comm_sum(objective->comm, sums, 2);
  return sums[1] / sums[0] / sums[0] * (double)objective->rows.total;
}

/* Where long rows hold most values, it is as if there were this many times fewer rows. Not so if they have
 * been scaled to one norm, and norms alone may only show one wild column. */
static double concentration(const struct objective *objective) {
  if (!objective->shard->sparse || objective->shard->streaming || objective->standardized) return 1;
  double by_count = unevenness(objective, false);
  return by_count > 2 ? fmax(fmin(by_count, unevenness(objective, true)) / 2, 1) : 1;
}

/* The least level, by halvings from the typical square, that leaves the rows outnumbering the columns that
 * stand above it and the penalty. */
static double crowding(const struct histogram *histogram, const struct survey *survey,
                       const struct objective *objective) {
  double ridge = objective->standardized ? 0 : objective->l2 * objective->outputs / survey->curvature;
  double fewer = concentration(objective);
  for (int halvings = 0; halvings < 20; halvings++) {
    double level = ldexp(survey->typical_square * fewer, -halvings);
    double standing = 0;
    for (int bin = histogram->lowest; bin <= histogram->highest; bin++)
      standing += histogram->columns[bin] * bin_top(bin) / (bin_top(bin) + level / 2 + ridge);
    if (standing > (double)objective->rows.total / 10 / fewer) return level;
  }
  return 0;
}

static void grade_columns(struct survey *survey, const struct objective *objective) {
  struct histogram histogram = {};
  fill(&histogram, survey, objective);
  survey->typical_square = quantile(&histogram, histogram.values, 0.5);
  double alike = 0;
  for (int bin = histogram.lowest; bin <= histogram.highest; bin++) alike += histogram.values[bin];
  survey->indicators = alike * (double)objective->rows.total > 0.95 * (double)objective->shard->total_values;
  survey->rare_square = quantile(&histogram, histogram.columns, 0.25);
  survey->crowding = crowding(&histogram, survey, objective);
}

static void sum_curvatures(struct survey *survey, const struct run *run) {
  int64_t outputs = run->objective->outputs;
  double *others = survey->output_curvatures + outputs;
  vector_copy(1, survey->weighing->totals, outputs, survey->output_curvatures);
  others[0] = survey->rows.count;
  others[1] = survey->weighing->sums.weight;
  others[2] = survey->weighing->sums.loss;
  comm_sum(run->comm, survey->output_curvatures, outputs + 3);
  survey->count = others[0];
  survey->factor = others[1] > 0 ? 1 / others[1] : 0;
  survey->loss = others[2] * survey->factor;
  for (int64_t k = 0; k < outputs; k++) {
    /* A loss with a flat part may show no curvature at all, and then one row's worth stands in. */
    double *curvature = &survey->output_curvatures[k];
    *curvature = *curvature > 0 ? *curvature * survey->factor : 1 / (double)run->objective->rows.total;
    survey->curvature += *curvature;
  }
}

/* By a few random projections of the standardised rows. Half of each leverage is the mean, in case they
 * mislead. */
static bool measure_leverages(struct survey *survey, struct objective *objective, lockstep_error *error) {
  constexpr int PROBES = 3;
  int64_t columns = objective->columns;
  double *probes = pool_array(&survey->pool, double, (columns + 1) * PROBES, error);
  double *margins = pool_array(&survey->pool, double, (int64_t)survey->rows.count *PROBES, error);
  if (!comm_agree(objective->comm, error)) return false;
  for (int64_t j = 0; j < columns; j++) {
    double penalty = objective->penalty[j * objective->outputs];
    double spread = survey->moments.variance[j] +
                    objective->l2 * penalty * penalty * objective->outputs / survey->curvature;
    double unit = survey->moments.variance[j] > 0 ? 1 / sqrt(spread) : 0;
    uint64_t signs = random_bits(survey->key + 2, (uint64_t)j);
    for (int r = 0; r < PROBES; r++) {
      probes[j * PROBES + r] = signs >> r & 1 ? unit : -unit;
      probes[columns * PROBES + r] -= survey->moments.mean[j] * probes[j * PROBES + r];
    }
  }
  objective_evaluate(objective,
                     &(struct request){.rows = survey->rows,
                                       .outputs = PROBES,
                                       .precision = objective->precision,
                                       .parameters = probes,
                                       .margins = margins},
                     error);
  double total = 0;
  for (int64_t i = 0; i < survey->rows.count; i++) {
    double square = 0;
    for (int r = 0; r < PROBES; r++) square += margins[i * PROBES + r] * margins[i * PROBES + r];
    margins[i] = square;
    total += square * survey->row_curvatures[i];
  }
  comm_sum(objective->comm, &total, 1);
  if (total > 0 && isfinite(total)) survey->leverages = margins;
  for (int64_t i = 0; survey->leverages && i < survey->rows.count; i++)
    margins[i] = (1 + margins[i] * survey->moments.weight / total) / 2;
  return comm_agree(objective->comm, error);
}

bool survey_take(struct survey *survey, struct run *run, const double *point, struct survey_plan plan,
                 lockstep_error *error) {
  struct objective *objective = run->objective;
  struct pool *pool = &survey->pool;
  *survey = (struct survey){
      .key = random_bits(random_key(run->options->seed, RANDOM_CURVATURE), (uint64_t)run->step),
      .whole = plan.whole || (!objective->rows.streamed && 2 * plan.rows > objective->rows.total)};
  struct request request = objective_request(objective, point);
  if (!survey->whole) request.rows = sample_rows(objective->rows, plan.rows, survey->key, pool, error);
  survey->rows = request.rows;
  bool huber = objective->loss.kind == LOCKSTEP_HUBER;
  request.loss.softening = plan.softening == 0 && huber ? 1 : plan.softening;
  survey->weighing = weighing_create(objective, request, plan.couplings, pool, error);
  survey->output_curvatures = pool_array(pool, double, objective->outputs + 3, error);
  survey->softened = huber ? request.loss.softening > LEAST_SOFTENING
                           : objective->loss.kind == LOCKSTEP_SQUARED_HINGE && plan.softening > 0;
  survey->uniform = !objective->shard->offset;
  for (int64_t j = 0; survey->uniform && j < objective->size - objective->outputs; j++)
    survey->uniform = point[j] == 0;
  double largest = 0;
  for (int64_t j = 0; objective->l1 > 0 && j < objective->size; j++)
    largest = larger(largest, fabs(point[j] * objective->penalty[j]));
  survey->l1_stiffness = largest > 0 ? objective->l1 / largest : 0;
  if (!column_moments(objective, survey->weighing, objective->precision, pool, &survey->moments, error))
    return false;
  survey->curvatures = survey->weighing->request.curvatures;
  survey->couplings = survey->weighing->request.couplings;
  survey->row_curvatures = survey->weighing->weights;
  sum_curvatures(survey, run);
  grade_columns(survey, objective);
  return !plan.leverages || measure_leverages(survey, objective, error);
}

struct draw survey_draw(const struct survey *survey, const struct objective *objective, int32_t output,
                        int64_t rows, struct pool *pool, lockstep_error *error) {
  const struct selection *piece = &survey->weighing->request.rows;
  int32_t *list = pool_array(pool, int32_t, piece->count, error);
  struct draw draw = {.rows.list = list,
                      .positions = pool_array(pool, int32_t, piece->count, error),
                      .boosts = pool_array(pool, double, piece->count, error),
                      .roots = pool_array(pool, double, piece->count, error)};
  if (failed(error)) return draw;
  bool every = (double)rows >= survey->count;
  double rate = (double)rows * survey->factor /
                (output == ALL_OUTPUTS ? survey->curvature : survey->output_curvatures[output]);
  for (int32_t position = 0; position < piece->count; position++) {
    double curvature = output == ALL_OUTPUTS
                           ? survey->row_curvatures[position]
                           : survey->curvatures[(int64_t)position * objective->outputs + output];
    double chance = rate * curvature * (survey->leverages ? survey->leverages[position] : 1);
    chance = every || chance > 1 ? 1 : chance;
    int32_t row = selected_row(piece, position);
    if (!(curvature > 0) ||
        (chance < 1 && random_uniform(survey->key + 1, (uint64_t)(objective->rows.first + row)) >= chance))
      continue;
    int32_t i = draw.rows.count++;
    list[i] = row;
    draw.positions[i] = position;
    draw.boosts[i] = sqrt(survey->factor / chance);
    draw.roots[i] = draw.boosts[i] * sqrt(curvature);
  }
  return draw;
}

/* A sample may have missed the column's few values. If there are truly none, the penalty alone gives its
 * curvature, and without a penalty any stiffness will do, as its gradient is zero. */
double survey_stand_in(const struct survey *survey, const struct objective *objective, int64_t column) {
  if (survey->whole && survey->l1_stiffness > 1e-200) return 0;
  if (objective->l2 > 0) return survey->whole ? 0 : survey->rare_square / 4;
  return fmax(survey_square(survey, column), survey->typical_square);
}

void survey_free(struct survey *survey) { pool_free(&survey->pool); }
