/* Brings every rank's pieces of output to rank 0, in rank order. Ranks make theirs side by side: rank 0's are
 * taken at once, and the others' wait in a temporary file, so that memory holds one piece at a time. */
#ifndef COMM_RELAY_H
#define COMM_RELAY_H

#include "comm/comm.h"

#include <stdio.h>

struct relay {
  struct comm *comm;
  /* Called on rank 0 with each piece, until there is an error. */
  void (*take)(void *context, const void *bytes, int64_t count, lockstep_error *error);
  void *context;
  /* These start at zero. */
  FILE *spool;
  int64_t pieces, largest;
};

/* Local. Does nothing once the error is set. */
void relay_put(struct relay *relay, const void *bytes, int64_t count, lockstep_error *error);

/* Collective, also after an error, on which it agrees. */
bool relay_finish(struct relay *relay, lockstep_error *error);

#endif
