/* Checks whatever answers requests, be it bare kernels or a device, against plain float64 loops. */
#ifndef SUPPORT_REQUESTS_H
#define SUPPORT_REQUESTS_H

#include "base/touched.h"
#include "kernels/rules.h"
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

/* A list of float64 values [count][outputs] at these columns, in the pool. */
struct column_list *list_of(struct pool *pool, const struct touched *touched, const int32_t *columns,
                            const double *values, int32_t count);

/* Adds every entry, and the intercepts, to gradient[columns + 1][outputs]. Returns the number of entries. */
int64_t add_touched(const struct touched *touched, int32_t columns, double *gradient);

/* An update with every setting in play. Its four written arrays lie side by side, from `parameters` on. */
struct update drawn_update(struct problem *problem, enum rule rule, int64_t count);

/* What rounding in this arithmetic may do to a sum, as a share of the largest. */
static inline double rounding_of(lockstep_precision precision) {
  return precision == LOCKSTEP_F32 ? 2e-5 : 1e-13;
}

#endif
