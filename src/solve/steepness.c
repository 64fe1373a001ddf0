#include "solve/steepness.h"

#include "base/vector.h"
#include "solve/estimate.h"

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
  if (!estimate_gradient(run, &request, batch.size, (struct correction){}, error)) return false;
  double norm = aim(run, probe, probe->base);
  double nudge = probe->nudge + probe->share * norm;
  request.parameters = probe->point;
  request.gradient = probe->image;
  for (int count = 0; count < probe->products && norm > 0; count++) {
    vector_mix(run->threads, 1, run->point, nudge / norm, probe->direction, run->objective->size,
               probe->point);
    if (!estimate_gradient(run, &request, batch.size, (struct correction){probe->base, -1, nullptr}, error))
      return false;
    norm = aim(run, probe, probe->image);
    *steepest = fmax(*steepest, norm / nudge);
  }
  return true;
}
