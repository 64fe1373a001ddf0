/* One rank's part of a data set, checked and encoded, as the solvers see it.
 *
 * The rank's rows are numbered from 0 and cut into blocks of consecutive numbers. A resident shard is one
 * block (perhaps empty), and its row i is global row first_row + i. A streamed shard has several, each made
 * of short pieces from all over the rank's range, so that any one block is a fair sample even of a sorted
 * file. */
#ifndef DATA_SHARD_H
#define DATA_SHARD_H

#include "base/rows.h"
#include "comm/comm.h"
#include "data/schema.h"

constexpr int NO_BLOCK = -1;
constexpr int ROW_LIMIT = INT32_MAX - 1; /* on one rank */

struct shard {
  /* The whole data set: the same on every rank. */
  struct schema schema;
  int64_t total_rows;
  int64_t total_values; /* non-zeros if sparse, else rows x columns */
  double total_weight;
  double least_weight;  /* the smallest that is positive */
  double *class_totals; /* [schema.class_count]: the weight of each class */
  double
      unseen_weight; /* under a model's schema: what rows with labels new to it weighed, before they got 0 */
  bool sparse, labelled, weighted, offset;
  bool identified;              /* the rows have names: see shard_ids */
  bool in_order;                /* row i is global row first_row + i, streamed or not */
  bool streaming;               /* on any rank */
  lockstep_precision precision; /* of the values in memory */

  /* This rank's. */
  int64_t first_row;
  int32_t rows;
  int block_count;
  int32_t *block_starts; /* [block_count + 1] */
  int64_t memory;        /* bytes that this rank may use in all */
  int64_t held_bytes;    /* of that, by the rows or the buffers that stream them, and by a large model */
  double load_seconds;

  /* Set, and zeroed again, by a caller that can do without the work in hand. Once the flag is raised or this
   * rank's clock passes the time, shard_block fails with LOCKSTEP_INTERRUPTED. */
  struct escape {
    const volatile sig_atomic_t *flag; /* or null */
    double time;                       /* or 0 */
  } escape;

  /* Set by a caller that only takes the rows' guarded products with finite numbers, and checks those. Blocks
   * may then have values that are not finite, and sparse rows may name a column twice, or one out of range.
   */
  bool unscanned;

  /* Private to this folder. */
  struct pool pool;
  int threads;
  row_block resident;
  struct files *files;   /* null for rows from the caller's memory */
  struct stream *stream; /* null for a resident shard */
};

/* Local. Block `index`, borrowed until another is asked for; null with the error set if reading fails.
 * `next` is the block that will probably be wanted after it, or NO_BLOCK. */
const row_block *shard_block(struct shard *shard, int index, int next, lockstep_error *error);

/* Local. The same for a walk over blocks 0, 1, 2 and so on: null after the last, and once the error is set.
 */
const row_block *shard_block_in_turn(struct shard *shard, int index, lockstep_error *error);

/* Local. If the block that starts at this row was streamed unscanned, reads it again so that the error names
 * any bad value. */
bool shard_scan_block(struct shard *shard, int32_t start, lockstep_error *error);

/* Local. The global number of one of this rank's rows, and the inverse. */
int64_t shard_global_row(const struct shard *shard, int32_t row);
int32_t shard_local_row(const struct shard *shard, int64_t global_row);

/* Local. The names of `count` of this rank's rows from global row `first` on, owned by the pool; null on
 * failure. Only for an `identified` shard. */
char **shard_ids(struct shard *shard, int64_t first, int64_t count, struct pool *pool, lockstep_error *error);

/* Collective. A hash of the rows in global order that ignores how files, ranks and blocks divide them. */
bool shard_fingerprint(struct shard *shard, struct comm *comm, uint64_t *fingerprint, lockstep_error *error);

/* The public handle. */
struct lockstep_data {
  struct comm comm;
  struct shard shard;
};

#endif
