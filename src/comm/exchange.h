/* The one exchange of a step. It carries sums, never means, and with them the flags that make ranks stop
 * together. The exchanges are collective. */
#ifndef COMM_EXCHANGE_H
#define COMM_EXCHANGE_H

#include "base/pool.h"
#include "base/touched.h"
#include "comm/comm.h"

/* Every field is summed over the ranks. */
struct tally {
  double loss, correct, weight;
  double failures, calls;   /* ranks with an error; ranks that want the driver's attention */
  double mark, mark_square; /* of a small hash that should be equal on all ranks */
};

constexpr int TALLY_ROOM = sizeof(struct tally) / sizeof(double);

/* `values` has room for TALLY_ROOM more after `count`, so that one Allreduce carries both. It may be null. */
void exchange_dense(struct comm *comm, double *values, int64_t count, struct tally *tally);

/* The same in float32, at half the bytes. That holds the tally's counts of ranks exactly, but not its sums.
 */
void exchange_narrow(struct comm *comm, double *values, int64_t count, struct tally *tally);

struct sparse_exchange {
  struct pool *pool; /* borrowed; owns the arrays */
  char *message;     /* [capacity], which is the same on every rank */
  int64_t capacity;
  double *summaries; /* [ranks][1 + TALLY_ROOM] */
  int64_t *starts;   /* [ranks + 1] */
};

/* Local. */
void sparse_exchange_create(struct sparse_exchange *exchange, const struct comm *comm, struct pool *pool,
                            lockstep_error *error);

/* Gives every rank the lists of all, in rank order, and the sums of their intercepts. If the tally comes back
 * with failures, it has done neither. */
void exchange_touched(struct comm *comm, struct sparse_exchange *exchange, struct touched *touched,
                      struct tally *tally, lockstep_error *error);

#endif
