/* This rank's part of each global batch. The batches depend on the seed and not on the number of ranks.
 * Streamed rows are the exception: there each rank goes round its blocks, shuffling within each. */
#ifndef DATA_SAMPLER_H
#define DATA_SAMPLER_H

#include "data/shard.h"
#include "kernels/request.h"

/* The rows that a rank holds: of a shard, or of a user's sum. */
struct holding {
  int64_t total, first;
  int32_t count;
  const struct shard *streamed; /* null unless some rank streams */
};

/* Set the first group of fields and zero the rest. Every function is local. */
struct sampler {
  struct holding rows;
  lockstep_sampling rule;
  uint64_t key;
  int64_t run;   /* cyclic: rows are dealt out in runs of this many; 0 means 1 */
  bool distinct; /* random: a row drawn twice in a batch counts once */
  int threads;

  int64_t epoch, batch, steps;
  struct pool pool;
  int32_t *list;
  /* shuffle: bucket b, order[starts[b] .. starts[b + 1]), has the rows of steps b << shift onwards */
  int32_t *order, *starts, *buckets, *tallies;
  uint32_t *tables; /* of the permutation, or null */
  int shift;
};

struct batch {
  struct selection rows; /* this rank's; borrowed until the next call */
  double size;           /* over all ranks; where that varies by chance, its mean */
  int32_t ahead;         /* the list goes on with this many rows of later steps */
};

/* Prepares an epoch of ceil(total / batch) steps, unless it is the one prepared. */
bool sampler_plan(struct sampler *sampler, int64_t epoch, int64_t batch, lockstep_error *error);

/* Steps count from 0 within the epoch. */
struct batch sampler_batch(struct sampler *sampler, int64_t step);

void sampler_free(struct sampler *sampler);

/* This rank's part of about `size` rows spread evenly over the data, or of all rows if there are not twice as
 * many. Streamed rows come from the first few blocks. The pool owns the list; on failure it is empty. */
struct selection sample_rows(struct holding rows, int64_t size, uint64_t key, struct pool *pool,
                             lockstep_error *error);

#endif
