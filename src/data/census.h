/* What each column holds on this rank, from a walk over its rows. Every function is local. */
#ifndef DATA_CENSUS_H
#define DATA_CENSUS_H

#include "data/shard.h"
#include "kernels/request.h"

/* Adds the number of stored values to counts[columns]. */
void count_column_values(struct shard *shard, int64_t *counts, lockstep_error *error);

/* The same for some of the rows of a resident sparse shard. */
void count_sampled_values(const struct shard *shard, struct selection rows, int32_t *counts);

/* Raises peaks[columns], zeros at first, to the greatest magnitudes. It stops once all have reached `enough`.
 */
void find_column_peaks(struct shard *shard, double enough, double *peaks, lockstep_error *error);

#endif
