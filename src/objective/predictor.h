/* Applies models of one shape, linear or not, to a device's rows. Both functions are local. */
#ifndef OBJECTIVE_PREDICTOR_H
#define OBJECTIVE_PREDICTOR_H

#include "objective/propagation.h"

struct predictor {
  struct device *device;       /* borrowed */
  struct propagation *network; /* owned by the pool; null for a linear model */
};

static inline struct predictor predictor_create(struct device *device, const struct layers *layers,
                                                struct pool *pool, lockstep_error *error) {
  return (struct predictor){
      device, layers->count > 1 ? propagation_create(device, layers, nullptr, pool, error) : nullptr};
}

/* Answers a request for margins or sums. */
static inline void predictor_evaluate(struct predictor predictor, const struct request *request,
                                      lockstep_error *error) {
  if (failed(error)) return;
  if (predictor.network)
    propagate(predictor.network, request, error);
  else
    device_evaluate(predictor.device, request, error);
}

#endif
