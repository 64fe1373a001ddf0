/* The only caller of MPI. Every function is collective unless it says otherwise, takes 64-bit counts, and
 * makes no MPI call when there is one rank. Call them from the thread that opened the communicator. */
#ifndef COMM_COMM_H
#define COMM_COMM_H

#include "base/error.h"

struct comm {
  MPI_Comm mpi; /* owned duplicate; MPI_COMM_NULL for a lone process */
  int rank, size;
  int hosts, host_rank, host_size; /* this rank among those that share its memory */
  int core_share;                  /* cores that this rank may use without crowding its neighbours */
  int64_t message_limit;           /* elements in one MPI call; longer buffers are split */
  double seconds;                  /* spent in collectives so far, waiting included */
  double bytes_sent;               /* payload that this rank has given to collectives */
};

bool comm_open(struct comm *comm, MPI_Comm parent, lockstep_error *error);
void comm_close(struct comm *comm);

/* True if no rank has an error. Otherwise every rank takes the error of the lowest rank that has one.
 * Call it between local work that can fail and the next collective. */
bool comm_agree(struct comm *comm, lockstep_error *error);

/* Reductions in place; every rank gets the same bits. */
void comm_sum(struct comm *comm, double *values, int64_t count);
void comm_max(struct comm *comm, double *values, int64_t count);
void comm_sum_floats(struct comm *comm, float *values, int64_t count);
void comm_sum_integers(struct comm *comm, int64_t *values, int64_t count); /* wraps, so it suits hashes */

/* The sum, in place, on `root` only. The elements are floats or doubles. */
void comm_sum_to(struct comm *comm, int root, void *values, int64_t count, lockstep_precision precision);

void comm_broadcast(struct comm *comm, int root, void *bytes, int64_t count);

/* Every rank gives `count` bytes; all[rank * count ...] receives each rank's. */
void comm_gather_equal(struct comm *comm, const void *mine, int count, void *all);

/* Rank r has filled bytes starts[r] .. starts[r + 1] of `all`; afterwards every rank has all of them. */
void comm_gather(struct comm *comm, void *all, const int64_t *starts);

/* Point to point, between two different ranks. */
void comm_send(struct comm *comm, int to, const void *bytes, int64_t count);
void comm_receive(struct comm *comm, int from, void *bytes, int64_t count);

#endif
