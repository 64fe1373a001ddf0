/* How well a model's margins fit the labels. */
#ifndef OBJECTIVE_METRICS_H
#define OBJECTIVE_METRICS_H

#include "data/shard.h"
#include "kernels/request.h"
#include "objective/ranking.h"

/* Weighted. `scatter` is the sum of squared distances from the mean. */
struct label_moments {
  double weight, mean, scatter;
};

struct metrics {
  struct pool pool;
  const struct shard *shard; /* borrowed */
  struct sums sums;
  double squared_error;
  struct label_moments labels;
  struct ranking ranking; /* for two classes */
};

/* Local. The caller frees metrics->pool. */
bool metrics_begin(struct metrics *metrics, const struct shard *shard, const lockstep_options *options,
                   lockstep_error *error);

/* Local. Rows first .. first + count of a labelled block, with their margins and the device's sums over them.
 */
void metrics_add(struct metrics *metrics, const row_block *block, int64_t first, int64_t count,
                 const double *margins, const struct sums *sums);

/* Collective. Sets the figures that the loss has. */
void metrics_end(struct metrics *metrics, struct comm *comm, lockstep_metrics *result);

#endif
