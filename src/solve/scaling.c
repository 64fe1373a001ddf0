#include "solve/scaling.h"

#include "base/vector.h"
#include "solve/curvature/survey.h"
#include "solve/methods.h"

constexpr int SCALING_ROWS = 32768;

/* A value of the usual size may be this many times its column's unit, squared. */
constexpr double stretch_limit = 20;

/* A column is centred if its squared mean exceeds this share of its variance. No threshold in this file is
 * round, or an indicator could meet it exactly and leave the decision to rounding, and so to the ranks. */
constexpr double centred_above = 0.01618034;

static void measure_row(const row_block *block, int64_t row, const double *mean, const int32_t *columns,
                        int32_t count, double *peaks) {
  if (block->starts)
    for (int64_t entry = block->starts[row]; entry < block->starts[row + 1]; entry++) {
      int32_t j = block->indices[entry];
      peaks[j] = larger(peaks[j], fabs(row_value(block, entry) - mean[j]));
    }
  else
    for (int32_t i = 0; i < count; i++) {
      int32_t j = columns[i];
      peaks[j] = larger(peaks[j], fabs(row_value(block, row * block->columns + j) - mean[j]));
    }
}

/* A column may vary little because its values are small, or because they are rare. Its greatest distance from
 * its mean tells which. This measures that for at least the columns that vary little, and leaves 0 for the
 * rest. The survey owns the result, which is null on every rank if any fails. */
static double *measure_peaks(struct survey *survey, struct objective *objective, lockstep_error *error) {
  const struct moments *moments = &survey->moments;
  double *peaks = pool_array(&survey->pool, double, objective->columns, error);
  int32_t *columns = pool_array(&survey->pool, int32_t, objective->columns, error);
  if (!comm_agree(objective->comm, error)) return nullptr;
  int32_t count = 0;
  for (int32_t j = 0; j < objective->columns; j++)
    if (moments->variance[j] < 0.1618034 * survey->typical_square) columns[count++] = j;
  struct stretch stretch = {};
  while (count > 0 && next_stretch(objective->shard, &survey->rows, &stretch, error))
    for (int32_t position = stretch.begin; position < stretch.end; position++)
      if (survey->row_curvatures[position] > 0)
        measure_row(stretch.block, selected_row(&survey->rows, position) - stretch.block_start, moments->mean,
                    columns, count, peaks);
  comm_max(objective->comm, peaks, objective->columns);
  /* If the stored values cannot account for the variance, a sparse column's zeros do. */
  for (int32_t j = 0; j < objective->columns; j++)
    if (peaks[j] > 0 && 1.618034 * peaks[j] * peaks[j] < moments->variance[j])
      peaks[j] = fabs(moments->mean[j]);
  return comm_agree(objective->comm, error) ? peaks : nullptr;
}

static bool is_centred(const struct run *run, const struct moments *moments, int64_t column) {
  double variance = moments->variance[column];
  /* All that centring leaves of a constant column's gradient is rounding, which these would magnify. */
  bool adaptive = method_is_adaptive(run->options->method);
  return objective_has_intercept(run->objective) && (variance > 0 || !adaptive) &&
         moments->mean[column] * moments->mean[column] > centred_above * variance;
}

static bool centre_and_scale(struct run *run, struct survey *survey, double *scale, struct centring *centring,
                             lockstep_error *error) {
  struct objective *objective = run->objective;
  const struct moments *moments = &survey->moments;
  const double *peaks = measure_peaks(survey, objective, error);
  if (!peaks) return false;
  int64_t outputs = objective->outputs;
  double curvature = survey->curvature / objective->outputs;
  /* A rare column has a small mean square but full-sized values, so it must not be stretched all the way. */
  double usual_damping = survey->typical_square / (objective->shard->sparse ? 1 : stretch_limit);
  for (int32_t column = 0; column < objective->columns; column++) {
    double variance = moments->variance[column];
    bool centred = is_centred(run, moments, column);
    double square = centred && variance > 0 ? variance : survey_square(survey, column);
    double damping = usual_damping;
    if (variance > 0 && peaks[column] > 0)
      damping = fmin(damping, peaks[column] * peaks[column] / stretch_limit);
    for (int64_t j = column * outputs; j < (column + 1) * outputs; j++) {
      double ridge = objective->l2 * objective->penalty[j] * objective->penalty[j];
      scale[j] = 1 / sqrt(square + damping + ridge / curvature);
    }
    if (!centred) continue;
    centring->columns[centring->count] = column;
    centring->means[centring->count++] = moments->mean[column];
  }
  if (moments->offset && run->options->precision == LOCKSTEP_PRECISION_AUTO)
    objective->precision = LOCKSTEP_F64;
  return true;
}

/* Some column is a hundred times the usual size, or lies 32 deviations from zero. */
static bool far_from_standard(const struct run *run, const struct survey *survey) {
  const struct moments *moments = &survey->moments;
  for (int64_t column = 0; column < run->objective->columns; column++) {
    double square = survey_square(survey, column);
    double variance = moments->variance[column];
    if (square > 1e4 * survey->typical_square ||
        (objective_has_intercept(run->objective) && variance > 0 && square > 1024.1618 * variance))
      return true;
  }
  return false;
}

/* Beside sparse columns, a column of ones would alone set the limit on the step. */
static void match_intercepts(const struct objective *objective, const struct survey *survey, double *scale) {
  double square = 0;
  for (int64_t column = 0; column < objective->columns; column++) {
    double unit = scale[column * objective->outputs];
    double mean = survey->moments.mean[column];
    square += unit * unit * (mean * mean + survey->moments.variance[column] / 64);
  }
  for (int64_t j = objective->size - objective->outputs; square > 0 && j < objective->movable; j++)
    scale[j] = sqrt(square);
}

bool scale_columns(struct run *run, bool reluctant, double *scale, struct centring *centring, bool *rescaled,
                   lockstep_error *error) {
  struct objective *objective = run->objective;
  for (int64_t j = 0; j < objective->size; j++)
    scale[j] = objective->penalty[j] > 0 ? 1 / objective->penalty[j] : j < objective->movable;
  *rescaled = false;
  centring->count = 0;
  if (objective->units) vector_copy(run->threads, objective->units, objective->size, scale);
  if (run->options->step > 0 || !objective->linear) return true;
  struct survey survey;
  bool scaled = survey_take(&survey, run, run->point, (struct survey_plan){.rows = SCALING_ROWS}, error);
  *rescaled = scaled && (!reluctant || far_from_standard(run, &survey));
  if (*rescaled)
    scaled = centre_and_scale(run, &survey, scale, centring, error);
  else if (scaled)
    match_intercepts(objective, &survey, scale);
  survey_free(&survey);
  return scaled;
}
