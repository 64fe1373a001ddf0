#include "solve/steepness.h"

#include "base/vector.h"

struct estimate {
  const struct objective *objective;
  const double *point, *base;
  double *sums;
  double factor;
};

static void estimate_range(const void *context, int64_t begin, int64_t end, double *sums) {
  (void)sums;
  const struct estimate e = *(const struct estimate *)context;
  const double *penalty = e.objective->penalty;
  double l2 = e.objective->l2;
#pragma omp simd
  for (int64_t j = begin; j < end; j++)
    e.sums[j] = e.factor * e.sums[j] + l2 * penalty[j] * penalty[j] * e.point[j] - (e.base ? e.base[j] : 0);
}

/* Sets the request's gradient to the batch's estimate of F's, less `base` unless that is NULL. */
static bool estimate_gradient(struct run *run, const struct request *request, double batch_size,
                              const double *base, lockstep_error *error) {
  struct objective *objective = run->objective;
  if (!objective_sum(objective, request, error)) return false;
  double factor = (double)objective->rows.total / (batch_size * objective->total_weight);
  over_range(run->threads, objective->size, 2, estimate_range,
             &(struct estimate){objective, request->parameters, base, request->gradient, factor}, NULL, 0);
  return true;
}

/* Sets the direction to M times a gradient, and returns its norm. */
static double aim(const struct run *run, const struct steepness_probe *probe, const double *gradient) {
  probe->precondition(probe->context, gradient, probe->direction);
  return sqrt(vector_dot(run->threads, gradient, probe->direction, run->objective->size));
}

bool probe_steepness(struct run *run, const struct steepness_probe *probe, struct batch batch,
                     double *steepest, lockstep_error *error) {
  struct request request = objective_request(run->objective, run->point);
  request.rows = batch.rows;
  request.precision = probe->precision;
  request.gradient = probe->base;
  if (!estimate_gradient(run, &request, batch.size, NULL, error)) return false;
  double norm = aim(run, probe, probe->base);
  double nudge = probe->nudge + probe->share * norm;
  request.parameters = probe->point;
  request.gradient = probe->image;
  for (int count = 0; count < probe->products && norm > 0; count++) {
    vector_mix(run->threads, 1, run->point, nudge / norm, probe->direction, run->objective->size,
               probe->point);
    if (!estimate_gradient(run, &request, batch.size, probe->base, error)) return false;
    norm = aim(run, probe, probe->image);
    *steepest = fmax(*steepest, norm / nudge);
  }
  return true;
}
