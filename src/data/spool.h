/* Formats other than HDF5 are read by way of a temporary HDF5 file, of which each host has a copy. */
#ifndef DATA_SPOOL_H
#define DATA_SPOOL_H

#include "comm/comm.h"
#include "data/schema.h"

#include <limits.h>

struct spool {
  char folder[PATH_MAX], path[PATH_MAX + 16];
  bool owned; /* this rank made the folder */
};

/* Collective. Rank 0 converts the files, so they need be visible only there. The spool begins zeroed. */
bool spool_import(struct spool *spool, struct comm *comm, const char *const *paths, int count,
                  const lockstep_options *options, const struct schema *like, bool needs_labels,
                  lockstep_error *error);

/* Local. Follows spool_import whatever its result, once every rank has the file open. */
void spool_remove(struct spool *spool);

#endif
