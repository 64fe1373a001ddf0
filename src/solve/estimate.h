/* The gradient of the smooth part of F that a batch suggests. */
#ifndef SOLVE_ESTIMATE_H
#define SOLVE_ESTIMATE_H

#include "solve/run.h"

/* Each array may be null. */
struct correction {
  const double *added; /* to the estimate, times `sign` */
  double sign;
  double *mean; /* takes in the batch's share of the mean gradient over all rows */
};

/* Local. sums <- factor sums + the l2 term's gradient at `point`, with the correction. */
void finish_estimate(const struct run *run, const double *point, double factor, struct correction correction,
                     double *sums);

/* Collective. Sums the request over a batch of that size on all ranks, and finishes its gradient. */
bool estimate_gradient(const struct run *run, const struct request *request, double batch_size,
                       struct correction correction, lockstep_error *error);

#endif
