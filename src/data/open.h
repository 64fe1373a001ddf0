/* Opening files as a data set: lockstep_data_open, and what the other operations need beyond it. */
#ifndef DATA_OPEN_H
#define DATA_OPEN_H

#include "data/shard.h"

enum data_purpose {
  /* Labels are required, and fix the loss and the classes. Streamed blocks are stratified. */
  DATA_TO_TRAIN,
  /* The schema in `like` applies. Labels are optional, and a row whose label is missing or new to the model
   * gets weight 0 (see shard.unseen_weight). Blocks are in file order. */
  DATA_TO_APPLY,
  /* The same for a single pass, so rows may stream through the cache even if memory would hold them. */
  DATA_TO_APPLY_ONCE,
  /* For describing and converting. Labels are optional, and the loss stays LOCKSTEP_LOSS_AUTO if they leave
   * it open. Text labels become class numbers; numbers stay as they are, though the schema and class_totals
   * list them if they could be classes. Blocks are in file order. */
  DATA_AS_IS
};

/* Collective. `like` is null unless the purpose is to apply. The caller owns *data. */
bool data_open(MPI_Comm parent, const char *const *paths, int path_count, const lockstep_options *options,
               enum data_purpose purpose, const struct schema *like, lockstep_data **data,
               lockstep_error *error);

/* Collective. The same from the caller's memory: to apply the schema if there is one, and else to train. With
 * `unscanned`, see struct shard. */
bool data_wrap(MPI_Comm parent, const lockstep_rows *rows, const lockstep_options *options,
               const struct schema *like, bool unscanned, lockstep_data **data, lockstep_error *error);

/* Local. The paths with each @list replaced by its lines; null on failure. "{rank}" is left as it is. */
char **paths_expand(struct pool *pool, const char *const *paths, int path_count, int *count,
                    lockstep_error *error);

/* Local. A path with each "{rank}" replaced by the number; null on failure. */
char *path_for_rank(struct pool *pool, const char *path, int rank, lockstep_error *error);

#endif
