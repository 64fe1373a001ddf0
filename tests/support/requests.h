/* Checks whatever answers requests, be it bare kernels or a device, against plain float64 loops. */
#ifndef SUPPORT_REQUESTS_H
#define SUPPORT_REQUESTS_H

#include "support/problem.h"

/* It holds all of a problem's rows. */
struct answerer {
  void (*evaluate)(void *context, const struct request *request);
  void (*gram)(void *context, const struct gram_request *request);
  void *context;
  lockstep_precision precision; /* of the arithmetic */
};

/* An answerer's functions, where its context is a device. */
void evaluate_on_device(void *device, const struct request *request);
void gram_on_device(void *device, const struct gram_request *request);

/* Between them, these use every field of both kinds of request but `lazy` and `touched`. */
void check_requests(struct problem *problem, const struct answerer *answerer);
void check_grams(struct problem *problem, const struct answerer *answerer);

/* Some rows out of order, the last one among them, and none twice. */
struct selection scattered_rows(struct problem *problem);

/* What rounding in this arithmetic may do to a sum, as a share of the largest. */
static inline double rounding_of(lockstep_precision precision) {
  return precision == LOCKSTEP_F32 ? 2e-5 : 1e-13;
}

#endif
