/* --missing for HDF5 matrices, which are read in place: NaN is replaced each time that rows are read. */
#ifndef DATA_GAPS_H
#define DATA_GAPS_H

#include "data/shard.h"

/* A zeroed struct refuses NaN. */
struct gaps {
  lockstep_missing policy;
  bool surveying;      /* rows are read as they are */
  const double *means; /* [schema.columns], for the policy "mean" */
  uint64_t *dropped;   /* for "drop": a bit for each of the rank's rows */
};

/* Collective. Takes the policy from the options or else the model, and reads the rank's rows once if it has
 * to find means or rows to drop. With `every_row`, none can be dropped. */
bool gaps_settle(struct shard *shard, struct comm *comm, const lockstep_options *options, bool every_row,
                 lockstep_error *error);

/* Replaces NaN in a file's rows. `map` gives the schema's column for each of the file's, or is null. */
void gaps_fill(const struct shard *shard, const row_block *rows, void *values, const int32_t *map);

/* A row is dropped by losing its label. `first` is a global row. */
void gaps_drop(const struct shard *shard, int64_t first, int64_t count, double *labels);

#endif
