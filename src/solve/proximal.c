#include "solve/proximal.h"

#include "base/vector.h"
#include "solve/curvature/hessian.h"
#include "solve/lasso.h"
#include "solve/orthant.h"

int32_t working_set(const struct descent *descent, int32_t *columns) {
  const struct objective *objective = descent->run->objective;
  int64_t outputs = objective->outputs;
  int32_t count = 0;
  for (int32_t column = 0; column < objective->columns; column++) {
    bool working = false;
    for (int64_t j = column * outputs; j < (column + 1) * outputs; j++)
      working |= !is_held(objective, j, descent->run->point[j], 1.1 * descent->gradient[j]);
    if (working && columns) columns[count] = column;
    count += working;
  }
  return count;
}

/* The parameter that variable i of the model stands for. */
static int64_t parameter_of(const struct hessian *hessian, const struct objective *objective, int64_t i) {
  int64_t place = i / objective->outputs;
  int64_t column = place < hessian->column_count ? hessian->columns[place] : objective->columns;
  return column * objective->outputs + i % objective->outputs;
}

/* Rank 0's part. `solution` is [order + 2]: the variables, the decrease and whether it is exact. */
static void minimise_model(const struct descent *descent, const struct hessian *hessian, bool exact,
                           double *solution, struct pool *pool, lockstep_error *error) {
  const struct objective *objective = descent->run->objective;
  const double *intercepts = descent->gradient + objective->size - objective->outputs;
  double *thresholds = pool_array(pool, double, hessian->order, error);
  struct lasso lasso = {.order = hessian->order,
                        .stride = hessian->stride,
                        .matrix = hessian->matrix,
                        .thresholds = thresholds,
                        .x = solution,
                        .gradient = pool_array(pool, double, hessian->order, error)};
  if (failed(error)) return;
  for (int64_t i = 0; i < hessian->order; i++) {
    int64_t j = parameter_of(hessian, objective, i);
    int64_t place = i / objective->outputs;
    solution[i] = descent->run->point[j];
    thresholds[i] = objective->l1 * objective->penalty[j];
    lasso.gradient[i] = descent->gradient[j];
    if (place < hessian->column_count)
      lasso.gradient[i] -= hessian->centre[place] * intercepts[i % objective->outputs];
    /* Softmax is flat along a shift of all its intercepts, so one of them stays put. */
    if (place == hessian->column_count && objective->outputs > 1 && i + 1 == hessian->order) lasso.order--;
  }
  lasso_solve(&lasso, !exact, error);
  solution[hessian->order] = lasso.decrease;
  solution[hessian->order + 1] = exact && lasso.solved;
}

static struct search aim_at(struct descent *descent, const struct hessian *hessian, const double *solution) {
  const struct objective *objective = descent->run->objective;
  const double *point = descent->run->point;
  double *intercepts = descent->direction + objective->size - objective->outputs;
  struct search search = {.length = 1};
  vector_zero(descent->direction, objective->size);
  for (int64_t i = 0; i < hessian->order; i++) {
    int64_t j = parameter_of(hessian, objective, i);
    int64_t place = i / objective->outputs;
    descent->direction[j] += solution[i] - point[j];
    if (place < hessian->column_count)
      intercepts[i % objective->outputs] -= hessian->centre[place] * descent->direction[j];
    search.slope += objective->l1 * objective->penalty[j] * (fabs(solution[i]) - fabs(point[j]));
  }
  search.slope += vector_dot(descent->run->threads, descent->gradient, descent->direction, objective->size);
  return search;
}

bool proximal_aim(struct descent *descent, const struct survey *survey, int64_t rows,
                  struct proximal_step *step, lockstep_error *error) {
  struct objective *objective = descent->run->objective;
  struct pool pool = {};
  int32_t *columns = pool_array(&pool, int32_t, objective->columns, error);
  struct hessian hessian = {
      .columns = columns, .column_count = working_set(descent, columns), .output = ALL_OUTPUTS, .rows = rows};
  hessian_create(&hessian, survey, objective, &pool, error);
  double *solution = pool_array(&pool, double, hessian.order + 2, error);
  double damping =
      fmax(hessian_sampling_error(&hessian, survey, objective), 100 * hessian_rounding(objective));
  bool aimed =
      comm_agree(objective->comm, error) && hessian_assemble(&hessian, survey, objective, damping, error);
  if (aimed && objective->comm->rank == 0)
    minimise_model(descent, &hessian, hessian_is_exact(&hessian, survey, objective), solution, &pool, error);
  aimed = comm_agree(objective->comm, error);
  if (aimed) {
    comm_broadcast(objective->comm, 0, solution, (hessian.order + 2) * (int64_t)sizeof *solution);
    *step = (struct proximal_step){aim_at(descent, &hessian, solution), solution[hessian.order],
                                   solution[hessian.order + 1] > 0};
  }
  pool_free(&pool);
  return aimed;
}
