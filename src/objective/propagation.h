/* Runs a ReLU network forwards and backwards over one rank's rows. Every function is local. */
#ifndef OBJECTIVE_PROPAGATION_H
#define OBJECTIVE_PROPAGATION_H

#include "device/device.h"
#include "objective/model.h"

struct propagation;

/* The pool owns the result, which is null on failure. The device stays borrowed, and so does `centre`: null,
 * or [columns] numbers that are taken from each row before the first layer. */
struct propagation *propagation_create(struct device *device, const struct layers *layers,
                                       const double *centre, struct pool *pool, lockstep_error *error);

/* Tells the threads, which share the first layer by its work, in what share of the rows each of the columns
 * is not zero. Otherwise they take all to be full. */
void propagation_expect(struct propagation *self, const double *shares);

/* As device_evaluate, with parameters and a gradient laid out as a model's. Of the request's outputs it fills
 * only the gradient, the margins and the sums. */
void propagate(struct propagation *self, const struct request *request, lockstep_error *error);

#endif
