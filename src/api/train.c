#include "api/outputs.h"
#include "api/training.h"

lockstep_status lockstep_train(lockstep_data *data, const lockstep_options *options, lockstep_model **model,
                               lockstep_progress *result, lockstep_error *error) {
  error_clear(error);
  struct training training = {};
  if (run_outputs_check(&data->comm, nullptr, 0, options, nullptr, error) &&
      training_open(&training, data, options, (struct fold_plan){}, error))
    drive(&training.task, result, error);
  training_close(&training, model);
  return error->status;
}

lockstep_status lockstep_train_files(MPI_Comm comm, const char *const *paths, int path_count,
                                     const lockstep_options *options, lockstep_progress *result,
                                     lockstep_error *error) {
  error_clear(error);
  lockstep_options remaining;
  lockstep_data *data = nullptr;
  if (run_open(comm, paths, path_count, options, nullptr, &remaining, &data, error))
    lockstep_train(data, &remaining, nullptr, result, error);
  lockstep_data_free(data);
  return error->status;
}
