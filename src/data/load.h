#ifndef DATA_LOAD_H
#define DATA_LOAD_H

#include "data/open.h"

/* Collective. Makes the files this rank's shard, resident or streamed. The schema already holds what the
 * model or the options say. The ranks have yet to agree on the result. */
bool shard_load(struct shard *shard, struct comm *comm, const char *const *paths, int path_count,
                const lockstep_options *options, enum data_purpose purpose, lockstep_error *error);

/* Local. Releases what shard_load took, whether or not it succeeded. */
void shard_unload(struct shard *shard);

#endif
