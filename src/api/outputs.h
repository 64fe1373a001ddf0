/* The checks that a run's model, log and checkpoint pass before any work starts. */
#ifndef API_OUTPUTS_H
#define API_OUTPUTS_H

#include "comm/comm.h"

/* Local. Refuses an output that is one of these paths, a file that one of them lists, or any rank's own file.
 */
bool spares_inputs(const char *output, const char *const *paths, int path_count, int ranks,
                   lockstep_error *error);

/* Collective. Checks the options too. `paths` are the data files, of which there may be none, and `path_file`
 * is a path's further output, or null. Once this has passed, the outputs may be replaced if options->force or
 * options->resume is set. */
bool run_outputs_check(struct comm *comm, const char *const *paths, int path_count,
                       const lockstep_options *options, const char *path_file, lockstep_error *error);

/* Collective. That check, and then the data opened for training. *remaining is `options` with the time that
 * this took off the time limit. The caller owns *data. */
bool run_open(MPI_Comm parent, const char *const *paths, int path_count, const lockstep_options *options,
              const char *path_file, lockstep_options *remaining, lockstep_data **data,
              lockstep_error *error);

#endif
