/* A copy in memory of some of a shard's columns. Every function is local. */
#ifndef DATA_SUBSET_H
#define DATA_SUBSET_H

#include "data/shard.h"

struct subset_plan {
  const int32_t *columns; /* in the order that they are to have */
  int32_t count;
  int64_t values, total_values; /* in those columns, on this rank and on all */
};

int64_t subset_bytes(const struct shard *shard, const struct subset_plan *plan);

/* The rows keep their numbers. The subset borrows from the shard; free its pool afterwards, even on failure.
 */
void subset_create(struct shard *subset, struct shard *shard, const struct subset_plan *plan,
                   lockstep_error *error);

#endif
