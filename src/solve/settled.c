#include "solve/settled.h"

#include "base/vector.h"
#include "solve/curvature/survey.h"
#include "solve/orthant.h"

constexpr double SLIGHT = 1e-3;
constexpr int PIECE_ENTRIES = 1 << 18;

static struct request curvature_request(const struct objective *objective, const double *point,
                                        int64_t entries, struct pool *pool, lockstep_error *error) {
  struct request request = objective_request(objective, point);
  request.margins = pool_array(pool, double, entries, error);
  request.curvatures = pool_array(pool, double, entries, error);
  return request;
}

/* Local. Marks the rows that lose their curvature, and returns their part of step' H step. */
static double find_melting(struct objective *objective, const double *point, const double *step,
                           bool *melting, lockstep_error *error) {
  struct pool pool = {};
  int64_t outputs = objective->outputs;
  int64_t piece = clamp(PIECE_ENTRIES / outputs, 1, greatest(objective->rows.count, 1));
  double *beyond = objective_vector(objective, &pool, error);
  struct request here = curvature_request(objective, point, piece * outputs, &pool, error);
  struct request there = curvature_request(objective, beyond, piece * outputs, &pool, error);
  if (beyond) vector_mix(objective_threads(objective), 1, point, 2, step, objective->size, beyond);
  double energy = 0;
  for (int64_t first = 0; first < objective->rows.count && !failed(error); first += piece) {
    here.rows = there.rows = (struct selection){
        .first = (int32_t)first, .count = (int32_t)least(piece, objective->rows.count - first)};
    objective_evaluate(objective, &here, error);
    objective_evaluate(objective, &there, error);
    for (int64_t i = 0; i < here.rows.count * outputs; i++) {
      if (!(there.curvatures[i] < here.curvatures[i] / 3)) continue;
      double move = (there.margins[i] - here.margins[i]) / 2;
      energy += here.curvatures[i] * move * move / objective->total_weight;
      melting[first + i / outputs] = true;
    }
  }
  pool_free(&pool);
  return energy;
}

/* Whether some column varies among the other rows, yet has nearly all its curvature from the melting ones. */
static bool find_hidden_column(struct objective *objective, const double *point, const bool *melting,
                               bool *hidden, lockstep_error *error) {
  struct pool pool = {};
  struct moments moments[2];
  for (int part = 0; part < 2 && !failed(error); part++) {
    struct weighing *rows =
        weighing_create(objective, objective_request(objective, point), false, &pool, error);
    if (rows && part == 1) rows->omitted = melting;
    column_moments(objective, rows, LOCKSTEP_F64, &pool, &moments[part], error);
  }
  for (int32_t j = 0; j < objective->columns && !failed(error); j++) {
    double own = moments[1].weight * moments[1].variance[j];
    *hidden |= own > 0 && own < SLIGHT * moments[0].weight * moments[0].variance[j];
  }
  pool_free(&pool);
  return !failed(error);
}

/* Rows that a column separates with no penalty never settle, but they hide nothing, as no other row varies
 * along it. A row K deviations out that does hide a gain above the target has an energy of at least
 * sqrt(target F) / K, so below 1e-16 of the target none can. At a kink a row lets go all at once, so there
 * any energy counts, and under Huber's loss rows with no curvature may still pull on the column. */
bool curvature_lasts(struct run *run, const double *point, const double *step, double target, bool *lasts,
                     lockstep_error *error) {
  struct objective *objective = run->objective;
  *lasts = true;
  if (!objective->linear || objective->loss.kind == LOCKSTEP_SQUARED) return true;
  struct pool pool = {};
  bool *melting = pool_array(&pool, bool, objective->rows.count, error);
  double energy = find_melting(objective, point, step, melting, error);
  comm_sum(run->comm, &energy, 1);
  lockstep_loss loss = objective->loss.kind;
  bool hidden = energy > (loss == LOCKSTEP_HUBER ? 0 : SLIGHT * target);
  double harmless = loss == LOCKSTEP_SQUARED_HINGE ? 0 : 1e-16 * target;
  bool checked =
      comm_agree(run->comm, error) &&
      (hidden || energy <= harmless || find_hidden_column(objective, point, melting, &hidden, error));
  *lasts = !hidden;
  pool_free(&pool);
  return checked;
}

bool coordinate_steps(struct run *run, const double *point, const double *gradient, double *step,
                      lockstep_error *error) {
  const struct objective *objective = run->objective;
  int64_t outputs = objective->outputs;
  struct survey survey;
  bool surveyed = survey_take(
      &survey, run, point,
      (struct survey_plan){.whole = true,
                           .softening = objective->loss.kind == LOCKSTEP_HUBER ? LEAST_SOFTENING : 0},
      error);
  vector_zero(step, objective->size);
  for (int64_t j = 0; surveyed && j < objective->size - outputs; j++) {
    double curvature = survey.curvature * survey_square(&survey, j / outputs) +
                       objective->l2 * objective->penalty[j] * objective->penalty[j];
    if (curvature > 0)
      step[j] = -least_slope(objective, j, point[j], gradient[j]) / curvature *
                (outputs > 1 ? 2 : 1); /* a row is curved in two classes */
  }
  survey_free(&survey);
  return surveyed;
}
