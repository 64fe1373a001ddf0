/* The one exchange of a step. It carries sums, never means, and with them the flags that make ranks stop
 * together. Both functions are collective. */
#ifndef COMM_EXCHANGE_H
#define COMM_EXCHANGE_H

#include "base/touched.h"
#include "comm/comm.h"

/* Every field is summed over the ranks. */
struct tally {
  double loss, correct, weight;
  double failures, calls;   /* ranks with an error; ranks that want the driver's attention */
  double mark, mark_square; /* of a small hash that should be equal on all ranks */
};

enum { TALLY_ROOM = sizeof(struct tally) / sizeof(double) };

/* `values` has room for TALLY_ROOM more after `count`, so that one Allreduce carries both. It may be NULL. */
void exchange_dense(struct comm *comm, double *values, int64_t count, struct tally *tally);

struct sparse_exchange {
  double *message;   /* [(columns + 1) outputs + TALLY_ROOM] */
  double *summaries; /* [ranks][1 + TALLY_ROOM] */
  int64_t *starts;   /* [ranks + 1] */
};

/* Local. */
void sparse_exchange_create(struct sparse_exchange *exchange, const struct comm *comm, struct pool *pool,
                            int64_t parameters, lockstep_error *error);

/* Gathers every rank's (column, values) list and sums them in rank order, or sums whole vectors if the lists
 * would be longer. */
void exchange_touched(struct comm *comm, const struct sparse_exchange *exchange, struct touched *touched,
                      struct tally *tally);

#endif
