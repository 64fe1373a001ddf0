/* What the columns and rows hold on this rank, from a walk over its rows. Every function is local. */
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

/* For a resident sparse shard: adds up the rows' sizes in sums[0], and the squares of those in sums[1]. A
 * size is a row's count of values or, `by_norm`, the sum of their squares, judged by the first few. */
void sum_row_sizes(const struct shard *shard, bool by_norm, double sums[2]);

#endif
