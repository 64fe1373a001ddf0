/* A finite sum whose terms the caller computes. */
#ifndef OBJECTIVE_USER_SUM_H
#define OBJECTIVE_USER_SUM_H

#include "objective/objective.h"

/* Collective. Fills a zeroed objective, which borrows the communicator and the sum. Returns rank 0's `point`
 * as a vector that the objective owns, or null on failure. */
double *user_sum_open(struct objective *objective, struct comm *comm, const lockstep_sum *sum,
                      const double *point, const lockstep_options *options, lockstep_error *error);

#endif
