#ifndef DATA_WRAP_H
#define DATA_WRAP_H

#include "data/open.h"

/* Collective. Checks the caller's rows and makes them the shard's resident block. The schema already holds
 * what a model or the options say. The ranks have yet to agree on the result. */
bool shard_wrap(struct shard *shard, struct comm *comm, const lockstep_rows *rows,
                const lockstep_options *options, enum data_purpose purpose, bool unscanned,
                lockstep_error *error);

#endif
