/* Moves a declared state list between the ranks and a store that rank 0 has open. The file holds each entry
 * as one vector in global order, so it owes nothing to the number of ranks. */
#ifndef SOLVE_STATE_FILE_H
#define SOLVE_STATE_FILE_H

#include "io/store.h"
#include "solve/checkpoint.h"

/* Collective; `store` is used on rank 0 only. Errors are local, and no rank stops for one: agree afterwards.
 */
void state_save(const struct checkpoint_owner *owner, const struct state *state, struct store *store,
                lockstep_error *error);
void state_load(const struct checkpoint_owner *owner, const struct state *state, struct store *store,
                lockstep_error *error);

#endif
