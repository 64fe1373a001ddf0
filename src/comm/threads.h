#ifndef COMM_THREADS_H
#define COMM_THREADS_H

#include "base/numbers.h"
#include "comm/comm.h"

#include <omp.h>

/* Local. The user's choice; else this rank's share of the cores, or OMP_NUM_THREADS if that is fewer. */
static inline int thread_count(const struct comm *comm, const lockstep_options *options) {
  return options->threads > 0 ? options->threads : (int)least(comm->core_share, omp_get_max_threads());
}

#endif
