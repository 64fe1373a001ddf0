/* Saves and restores a declared state list. Every function is collective. */
#ifndef SOLVE_CHECKPOINT_H
#define SOLVE_CHECKPOINT_H

#include "data/shard.h"
#include "io/store.h"
#include "solve/state.h"

extern const struct store_format checkpoint_format;

struct checkpoint;

/* What a checkpoint belongs to. All of it is borrowed until checkpoint_close. */
struct checkpoint_owner {
  struct comm *comm;
  const lockstep_options *options; /* with options->checkpoint set */
  struct shard *shard;             /* null for a user's sum, whose rows are these instead: */
  int64_t first_row, rows, total_rows;
  const char *job;      /* what else fixes the run, such as "train", or a path's penalties */
  struct shard *judges; /* the --validation data, if --patience goes by it; else null */
};

/* Claims the file for this run. Refuses an existing one without `resume`, one in use by a live job, a damaged
 * one, and one made from other data or with options that alter the path. *found: there is one to restore. */
bool checkpoint_open(const struct checkpoint_owner *owner, struct checkpoint **checkpoint, bool *found,
                     lockstep_error *error);

/* *same_order is false if rows will not be visited in the saved run's order, as the streaming layout differs.
 */
bool checkpoint_restore(struct checkpoint *checkpoint, const struct state *state, bool *same_order,
                        lockstep_error *error);

/* Atomic: if it fails, the previous checkpoint stands. `progress` is recorded for `inspect`. */
bool checkpoint_write(struct checkpoint *checkpoint, const struct state *state,
                      const lockstep_progress *progress, lockstep_error *error);

/* Accepts null. */
void checkpoint_close(struct checkpoint *checkpoint);

#endif
