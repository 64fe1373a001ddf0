/* What each column holds on this rank, from a walk over all of its rows. Every function is local. */
#ifndef DATA_CENSUS_H
#define DATA_CENSUS_H

#include "data/shard.h"

/* Adds the number of stored values to counts[columns]. */
void count_column_values(struct shard *shard, int64_t *counts, lockstep_error *error);

/* Raises peaks[columns], zeros at first, to the greatest magnitudes. It stops once all have reached `enough`.
 */
void find_column_peaks(struct shard *shard, double enough, double *peaks, lockstep_error *error);

#endif
