#include "data/open.h"
#include "objective/model.h"

lockstep_status lockstep_data_open(MPI_Comm comm, const char *const *paths, int path_count,
                                   const lockstep_options *options, const lockstep_model *like,
                                   lockstep_data **data, lockstep_error *error) {
  error_clear(error);
  (void)data_open(comm, paths, path_count, options, like ? DATA_TO_APPLY : DATA_TO_TRAIN,
                  like ? &like->schema : nullptr, data, error);
  return error->status;
}

lockstep_status lockstep_data_wrap(MPI_Comm comm, const lockstep_rows *rows, const lockstep_options *options,
                                   const lockstep_model *like, lockstep_data **data, lockstep_error *error) {
  error_clear(error);
  (void)data_wrap(comm, rows, options, like ? &like->schema : nullptr, false, data, error);
  return error->status;
}
