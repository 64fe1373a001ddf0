#include "solve/settled.h"

#include "base/vector.h"
#include "solve/curvature/survey.h"
#include "solve/orthant.h"

enum { PIECE_ENTRIES = 1 << 18 };

static struct request curvature_request(const struct objective *objective, const double *point,
                                        int64_t entries, struct pool *pool, lockstep_error *error) {
  struct request request = objective_request(objective, point);
  request.margins = pool_array(pool, double, entries, error);
  request.curvatures = pool_array(pool, double, entries, error);
  return request;
}

bool unsettled_energy(struct run *run, const double *point, const double *step, double *energy,
                      lockstep_error *error) {
  struct objective *objective = run->objective;
  *energy = 0;
  if (!objective->linear || objective->loss.kind == LOCKSTEP_SQUARED) return true;
  struct pool pool = {0};
  int64_t piece = clamp(PIECE_ENTRIES / objective->outputs, 1, greatest(objective->rows.count, 1));
  double *beyond = objective_vector(objective, &pool, error);
  struct request here = curvature_request(objective, point, piece * objective->outputs, &pool, error);
  struct request there = curvature_request(objective, beyond, piece * objective->outputs, &pool, error);
  if (beyond) vector_mix(run->threads, 1, point, 2, step, objective->size, beyond);
  for (int64_t first = 0; first < objective->rows.count && !failed(error); first += piece) {
    here.rows = there.rows = (struct selection){
        .first = (int32_t)first, .count = (int32_t)least(piece, objective->rows.count - first)};
    objective_evaluate(objective, &here, error);
    objective_evaluate(objective, &there, error);
    for (int64_t i = 0; i < (int64_t)here.rows.count * objective->outputs; i++) {
      double move = (there.margins[i] - here.margins[i]) / 2;
      if (there.curvatures[i] < here.curvatures[i] / 3)
        *energy += here.curvatures[i] * move * move / objective->total_weight;
    }
  }
  pool_free(&pool);
  comm_sum(run->comm, energy, 1);
  return comm_agree(run->comm, error);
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
