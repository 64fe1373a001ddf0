/* The head: a sparse matrix's commonest columns get a Cholesky factor, and the rest keep the diagonal. It is
 * among those that columns are bound together, as the indicators of one category are, which always sum to 1.
 */
#include "solve/curvature/hessian.h"
#include "solve/curvature/preconditioner.h"

#include "base/vector.h"

/* The share of rows that have a value in the column, on a scale of logarithms from 0 to LEVELS - 1. */
constexpr int LEVELS = 512;

static int commonness(const struct survey *survey, int64_t column) {
  double mean = survey->moments.mean[column];
  double square = survey_square(survey, column);
  if (!(mean * mean > 0x1p-16 * square)) return 0;
  return (int)clamp((int64_t)(LEVELS + log2(mean * mean / square) * LEVELS / 16), 0, LEVELS - 1);
}

static void choose_columns(struct preconditioner *self, const struct survey *survey) {
  int32_t columns = self->run->objective->columns;
  int64_t counts[LEVELS] = {};
  for (int32_t column = 0; column < columns; column++) counts[commonness(survey, column)]++;
  int lowest = LEVELS - 1;
  int64_t room = self->head_count;
  while (counts[lowest] < room) room -= counts[lowest--];
  for (int32_t column = 0, count = 0; count < self->head_count; column++) {
    int level = commonness(survey, column);
    if (level > lowest || (level == lowest && room-- > 0)) self->head[count++] = column;
  }
}

bool head_build(struct preconditioner *self, const struct survey *survey, int64_t rows,
                lockstep_error *error) {
  choose_columns(self, survey);
  struct hessian hessian = {
      .columns = self->head, .column_count = self->head_count, .rows = rows, .covariance = true};
  return factor_outputs(self, survey, hessian, SHAPE_HEAD, self->head_blocks, error);
}

void head_apply(const struct preconditioner *self, struct span span, double *values, double *overlaps) {
  const struct objective *objective = self->run->objective;
  int64_t outputs = objective->outputs;
  int64_t count = self->head_count;
  double *gathered = self->work;
  for (int64_t i = 0; i < count; i++)
    for (int64_t j = self->head[i] * outputs, k = 0; k < outputs; j++, k++)
      gathered[i * outputs + k] = j >= span.first && j < span.first + span.count ? values[j - span.first] : 0;
  if (span.starts) comm_sum(objective->comm, gathered, count * outputs);
  float solved[LARGEST_HEAD];
  for (int64_t k = 0; k < outputs; k++) {
    for (int64_t i = 0; i < count; i++)
      solved[i] = (float)(gathered[i * outputs + k] / self->inverse[self->head[i] * outputs + k]);
    objective->device->kernels->narrow->cholesky_solve(self->head_blocks + k * triangle(count), count,
                                                       solved);
    for (int64_t i = 0; i < count; i++) {
      int64_t j = self->head[i] * outputs + k;
      overlaps[k] += self->centre[self->head[i]] * (solved[i] - gathered[i * outputs + k]);
      if (j >= span.first && j < span.first + span.count) values[j - span.first] = solved[i];
    }
  }
}
