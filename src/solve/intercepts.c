#include "solve/intercepts.h"

#include "base/random.h"
#include "base/vector.h"
#include "solve/curvature/preconditioner.h"

/* Softmax stays at zero, where it is most curved: from the classes' shares, Newton's steps overshoot on the
 * rare. */
static void from_class_totals(const struct objective *objective, double *intercepts) {
  const double *totals = objective->shard->class_totals;
  for (int32_t k = 0; k < objective->shard->schema.class_count; k++)
    if (!(totals[k] > 0)) return;
  if (objective->loss.kind == LOCKSTEP_LOGISTIC) intercepts[0] = log(totals[1] / totals[0]);
  if (objective->loss.kind == LOCKSTEP_SQUARED_HINGE)
    intercepts[0] = (totals[1] - totals[0]) / (totals[1] + totals[0]);
}

/* At zero, the sums of a sample's derivatives and curvatures give its mean label, net of the offsets. */
static bool from_labels(struct run *run, double *intercept, lockstep_error *error) {
  struct objective *objective = run->objective;
  struct pool pool = {};
  struct request request = objective_request(objective, run->point);
  request.rows =
      sample_rows(objective->rows, 4096, random_key(run->options->seed, RANDOM_PROBE), &pool, error);
  if (request.loss.kind == LOCKSTEP_HUBER) request.loss.kind = LOCKSTEP_SQUARED;
  request.precision = LOCKSTEP_F64;
  request.gradient = objective_vector(objective, &pool, error);
  request.curvatures = pool_array(&pool, double, request.rows.count, error);
  bool summed = objective_sum(objective, &request, error);
  if (summed) {
    double curvature = 0;
    for (int32_t i = 0; i < request.rows.count; i++) curvature += request.curvatures[i];
    comm_sum(run->comm, &curvature, 1);
    double step = -request.gradient[objective->columns] / curvature;
    if (request.loss.kind == LOCKSTEP_POISSON) step = log1p(fmax(step, 1e-12 - 1));
    if (isfinite(step)) *intercept = step;
  }
  pool_free(&pool);
  return summed;
}

bool start_intercepts(struct run *run, bool *fresh, lockstep_error *error) {
  const struct objective *objective = run->objective;
  int64_t outputs = objective->outputs;
  int64_t coefficients = objective->size - outputs;
  *fresh = true;
  for (int64_t j = 0; *fresh && j < coefficients; j++) *fresh = run->point[j] == 0;
  if (*fresh) vector_zero(run->point + coefficients, outputs);
  if (*fresh && objective_has_intercept(objective)) {
    if (!loss_classifies(objective->loss.kind)) return from_labels(run, run->point + coefficients, error);
    from_class_totals(objective, run->point + coefficients);
  }
  int64_t first = objective->l1 > 0 ? coefficients : 0;
  if (!*fresh && outputs > 1) balance_classes(run, run->point + first, objective->size - first);
  return true;
}
