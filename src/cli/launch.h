/* The process's place among ranks, and its signals. */
#ifndef CLI_LAUNCH_H
#define CLI_LAUNCH_H

#include <lockstep/lockstep.h>

struct launch {
  MPI_Comm comm; /* MPI_COMM_NULL for a lone process */
  int rank;
  bool running; /* MPI was started */
};

/* From now on USR1, USR2, TERM and INT set the returned flag. Call it before launch_begin, as a launcher may
 * pass a signal on at any moment. A second INT ends the process. */
const volatile sig_atomic_t *catch_stop_signals();

/* Starts MPI if a launcher started several processes: a lone one is spared the third of a second that it
 * takes. Refuses a launcher that cannot connect them. Sets launch->rank in any case. */
lockstep_status launch_begin(struct launch *launch, lockstep_error *error);

/* Collective. Waits until every rank has finished writing, and returns rank 0's status. */
lockstep_status launch_end(struct launch *launch, lockstep_status status);

#endif
