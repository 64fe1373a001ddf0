#include "solve/curvature/hessian.h"

#include "base/vector.h"

#include <string.h>

static int64_t outputs_of(const struct hessian *hessian, const struct objective *objective) {
  return hessian->output == ALL_OUTPUTS ? objective->outputs : 1;
}

void hessian_create(struct hessian *hessian, const struct survey *survey, const struct objective *objective,
                    struct pool *pool, lockstep_error *error) {
  bool intercept = objective_has_intercept(objective);
  hessian->stride = ((int64_t)hessian->column_count + 1) * outputs_of(hessian, objective);
  hessian->order = hessian->stride - (intercept && !hessian->covariance ? 0 : outputs_of(hessian, objective));
  hessian->centre = pool_array(pool, double, hessian->column_count, error);
  hessian->matrix = pool_array(pool, double, hessian->stride * hessian->stride, error);
  for (int32_t j = 0; (intercept || hessian->covariance) && hessian->centre && j < hessian->column_count; j++)
    hessian->centre[j] = survey->moments.mean[hessian->columns ? hessian->columns[j] : j];
}

static void gram(const struct hessian *hessian, struct objective *objective, struct selection rows,
                 const double *multipliers, int32_t outputs, double *matrix, lockstep_error *error) {
  struct gram_request request = {rows,
                                 multipliers,
                                 outputs,
                                 hessian->columns,
                                 hessian->column_count,
                                 hessian->centre,
                                 objective->precision,
                                 matrix};
  if (!failed(error)) objective->device->operations->gram(objective->device, &request, error);
}

/* Turns the Gram matrix's entries for one pair of columns into the Hessian's. Only those on or below the
 * matrix's diagonal are there. */
static void couple_classes(double *corner, int64_t stride, int64_t outputs, bool on_diagonal) {
  for (int64_t k = 0; k < outputs; k++) {
    double *line = corner + k * stride;
    line[k] = 0;
    for (int64_t m = 0; m < outputs; m++)
      if (m != k) line[k] += on_diagonal && m > k ? corner[m * stride + k] : line[m];
    for (int64_t m = 0; m < (on_diagonal ? k : outputs); m++)
      if (m != k) line[m] = -line[m];
  }
}

/* Softmax: entries between two classes are minus a Gram matrix. One within a class is minus the sum of those
 * beside it, which does not cancel as p - p^2 would where p is near 1. */
static void add_coupled_rows(struct hessian *hessian, const struct survey *survey,
                             struct objective *objective, const struct draw *draw, struct pool *pool,
                             lockstep_error *error) {
  int64_t outputs = objective->outputs;
  double *multipliers = pool_array(pool, double, draw->rows.count *outputs, error);
  if (failed(error)) return;
  for (int64_t i = 0; i < draw->rows.count; i++)
    for (int64_t k = 0; k < outputs; k++)
      multipliers[i * outputs + k] = draw->boosts[i] * survey->couplings[draw->positions[i] * outputs + k];
  gram(hessian, objective, draw->rows, multipliers, objective->outputs, hessian->matrix, error);
  for (int64_t i = 0; i < hessian->stride; i += outputs)
    for (int64_t j = 0; j <= i; j += outputs)
      couple_classes(hessian->matrix + i * hessian->stride + j, hessian->stride, outputs, i == j);
}

static void add_piece(struct hessian *hessian, const struct survey *survey, struct objective *objective,
                      lockstep_error *error) {
  struct pool pool = {};
  struct draw draw = survey_draw(survey, objective, hessian->output, hessian->rows, &pool, error);
  objective->rows_read += draw.rows.count;
  if (outputs_of(hessian, objective) == 1)
    gram(hessian, objective, draw.rows, draw.roots, 1, hessian->matrix, error);
  else
    add_coupled_rows(hessian, survey, objective, &draw, &pool, error);
  pool_free(&pool);
}

void hessian_add_rows(struct hessian *hessian, const struct survey *survey, struct objective *objective,
                      lockstep_error *error) {
  struct pool pool = {};
  struct hessian part = *hessian;
  int64_t stride = hessian->stride;
  for (int piece = 0; weigh_piece(survey->weighing, piece, error); piece++) {
    if (piece == 1 && !(part.matrix = pool_array(&pool, double, stride *stride, error))) break;
    add_piece(&part, survey, objective, error);
    for (int64_t i = 0; piece > 0 && i < stride; i++) {
      double *line = hessian->matrix + i * stride;
      vector_mix(1, 1, line, 1, part.matrix + i * stride, i + 1, line);
    }
  }
  pool_free(&pool);
}

double hessian_diagonal(const struct hessian *hessian, const struct survey *survey,
                        const struct objective *objective, int64_t i, double entry, double damping) {
  int64_t outputs = outputs_of(hessian, objective);
  double curvature =
      survey->output_curvatures[hessian->output == ALL_OUTPUTS ? i % outputs : hessian->output];
  if (i / outputs == hessian->column_count)
    return entry > 0 ? hessian_rounding(objective) * entry : curvature;
  int64_t column = hessian->columns ? hessian->columns[i / outputs] : i / outputs;
  double penalty = objective->penalty[column * objective->outputs];
  double variance = survey->moments.variance[column];
  /* So little of the l1 term's stiffness that the model still shows what a flat direction has to give. */
  double extra =
      (objective->l2 + 1e-6 * survey->l1_stiffness) * penalty * penalty + damping * curvature * variance;

  /* With one output, the survey has seen more of this entry than the draw has. */
  if (objective->outputs == 1 && (double)hessian->rows < survey->count)
    extra += fmax(curvature * variance / 2 - entry, 0);
  bool spanned = variance > 0 || (hessian->centre[i / outputs] == 0 && entry > 0);
  extra += hessian_rounding(objective) * fabs(entry);
  return spanned ? extra : extra + curvature * survey_stand_in(survey, objective, column);
}

bool hessian_assemble(struct hessian *hessian, const struct survey *survey, struct objective *objective,
                      double damping, lockstep_error *error) {
  hessian_add_rows(hessian, survey, objective, error);
  if (!comm_agree(objective->comm, error)) return false;
  double *matrix = hessian->matrix;
  int64_t order = hessian->order;
  if (objective->comm->size > 1) { /* only the triangle travels */
    for (int64_t i = 0; i < order; i++)
      memmove(matrix + i * (i + 1) / 2, matrix + i * hessian->stride, (size_t)(i + 1) * sizeof *matrix);
    comm_sum_to(objective->comm, 0, matrix, order * (order + 1) / 2, LOCKSTEP_F64);
    for (int64_t i = order - 1; i >= 0; i--)
      memmove(matrix + i * hessian->stride, matrix + i * (i + 1) / 2, (size_t)(i + 1) * sizeof *matrix);
  }
  for (int64_t i = 0; i < order; i++) {
    double *entry = &matrix[i * (hessian->stride + 1)];
    *entry += hessian_diagonal(hessian, survey, objective, i, *entry, damping);
  }
  return true;
}

bool hessian_is_exact(const struct hessian *hessian, const struct survey *survey,
                      const struct objective *objective) {
  /* Uncentred, columns with large means round each other's spread away. */
  bool resolved = objective_has_intercept(objective) || !survey->moments.offset;
  return resolved && survey->whole && hessian->rows >= objective->rows.total && !survey->softened &&
         objective->precision == LOCKSTEP_F64;
}

double hessian_rounding(const struct objective *objective) {
  return objective->precision == LOCKSTEP_F64 ? 1e-14 : 1e-6;
}

/* A sample of m rows understates the softest of d directions, and more so the smaller m / d is. */
double hessian_sampling_error(const struct hessian *hessian, const struct survey *survey,
                              const struct objective *objective) {
  if (survey->whole && hessian->rows >= objective->rows.total) return 0;
  double ratio = (double)hessian->order / (double)hessian->rows;
  return 0.08 * ratio * ratio;
}
