#include "api/outputs.h"

lockstep_status lockstep_train_files(MPI_Comm comm, const char *const *paths, int path_count,
                                     const lockstep_options *options, lockstep_progress *result,
                                     lockstep_error *error) {
  error_clear(error);
  lockstep_options remaining;
  lockstep_data *data = NULL;
  if (run_open(comm, paths, path_count, options, &remaining, &data, error))
    lockstep_train(data, &remaining, NULL, result, error);
  lockstep_data_free(data);
  return error->status;
}
