/* How much memory a rank may use, and how much of that rows may take. */
#ifndef DATA_MEMORY_H
#define DATA_MEMORY_H

#include "comm/comm.h"
#include "data/schema.h"

/* Local. This rank's share of what its node and its control group allow. */
int64_t memory_share(const struct comm *comm);

/* Local. The user's limit, or else that share. */
int64_t memory_limit(const struct comm *comm, const lockstep_options *options);

/* Local. Refuses a model of which a rank cannot hold the four copies that any method keeps. Allocations
 * succeed beyond the machine's memory, so the kernel would kill the run only once it had filled them. `limit`
 * is the rank's, and `model` its description in the message. */
bool memory_check_model(const struct comm *comm, int64_t limit, double parameters, const char *model,
                        lockstep_error *error);

/* What is left of a limit for rows, after the process itself and the solver's state. */
int64_t memory_for_rows(int64_t limit);

/* Roughly what the options' method keeps for the parameters of a model with this schema. */
int64_t memory_for_method(const struct schema *schema, const lockstep_options *options);

/* How much of memory_for_rows goes to a method that needs more than is usually left. Rows keep enough to
 * stream. */
int64_t memory_ceded(int64_t limit, int64_t method_bytes);

#endif
