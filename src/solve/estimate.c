#include "solve/estimate.h"

#include "base/vector.h"

struct estimating {
  const struct objective *objective;
  const double *point;
  double *sums;
  double factor;
  struct correction correction;
};

static void estimate_range(const void *context, int64_t begin, int64_t end, double *) {
  const struct estimating e = *(const struct estimating *)context;
  const struct correction c = e.correction;
  const double *penalty = e.objective->penalty;
  /* Reading an array of ones would be a fifth of this loop's work. */
  bool uniform =
      e.objective->linear && !e.objective->standardized && end <= e.objective->size - e.objective->outputs;
  double l2 = e.objective->l2;
  double share = 1 / e.objective->total_weight;
#pragma omp simd
  for (int64_t j = begin; j < end; j++) {
    if (c.mean) c.mean[j] += share * e.sums[j];
    e.sums[j] = e.factor * e.sums[j] + (c.added ? c.sign * c.added[j] : 0) +
                (uniform ? l2 : l2 * penalty[j] * penalty[j]) * e.point[j];
  }
}

void finish_estimate(const struct run *run, const double *point, double factor, struct correction correction,
                     double *sums) {
  over_range(run->threads, run->objective->size, 2, estimate_range,
             &(struct estimating){run->objective, point, sums, factor, correction}, nullptr, 0);
}

bool estimate_gradient(const struct run *run, const struct request *request, double batch_size,
                       struct correction correction, lockstep_error *error) {
  struct objective *objective = run->objective;
  if (!objective_sum(objective, request, error)) return false;
  double factor = (double)objective->rows.total / (batch_size * objective->total_weight);
  finish_estimate(run, request->parameters, factor, correction, request->gradient);
  return true;
}
