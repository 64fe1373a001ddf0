#include "objective/model_file.h"

lockstep_status lockstep_model_save(const lockstep_model *model, const char *path, bool force,
                                    lockstep_error *error) {
  error_clear(error);
  model_save(model, path, force, error);
  return error->status;
}

lockstep_status lockstep_model_load(MPI_Comm comm, const char *path, lockstep_model **model,
                                    lockstep_error *error) {
  error_clear(error);
  *model = nullptr;
  struct comm ranks;
  if (comm_open(&ranks, comm, error)) *model = model_load(&ranks, path, error);
  comm_close(&ranks);
  return error->status;
}
