/* Predictions into the caller's array. */
#include "api/predict/pass.h"
#include "base/options.h"
#include "comm/threads.h"
#include "data/open.h"
#include "objective/response.h"

struct array {
  const struct shard *shard;
  lockstep_prediction kind;
  double *values;
  struct responder responder;
};

static void fill(void *context, int32_t first, int32_t count, const double *margins, lockstep_error *) {
  const struct array *array = context;
  const struct shard *shard = array->shard;
  int64_t width = response_width(&shard->schema, array->kind);
  /* Rows that stream for training are not in the files' order. */
  int32_t run = shard->in_order ? count : 1;
  for (int32_t done = 0; done < count; done += run) {
    int64_t row = shard_global_row(shard, first + done) - shard->first_row;
    response_values(array->responder, array->kind, margins + (int64_t)done * schema_outputs(&shard->schema),
                    run, array->values + row * width);
  }
}

int32_t lockstep_prediction_width(const lockstep_model *model, lockstep_prediction kind) {
  return response_width(&model->schema, kind);
}

int64_t lockstep_data_rows(const lockstep_data *data, int64_t *first) {
  if (first) *first = data->shard.first_row;
  return data->shard.rows;
}

lockstep_status lockstep_predict(lockstep_data *data, const lockstep_model *model, lockstep_prediction kind,
                                 const lockstep_options *options, double *values, lockstep_metrics *metrics,
                                 lockstep_error *error) {
  error_clear(error);
  if (options_check(options, error) && values) prediction_check(&model->schema, kind, error);
  struct array array = {&data->shard, kind, values,
                        responder_for(&model->schema, thread_count(&data->comm, options), error)};
  predict_pass(data, model, options, (struct margin_sink){.take = values ? fill : nullptr, .context = &array},
               metrics, error);
  return error->status;
}

lockstep_status lockstep_predict_rows(const lockstep_model *model, const lockstep_rows *rows,
                                      lockstep_prediction kind, const lockstep_options *options,
                                      double *values, lockstep_error *error) {
  error_clear(error);
  if (rows->count == 0) return LOCKSTEP_OK;
  lockstep_rows unlabelled = *rows;
  unlabelled.labels = unlabelled.weights = nullptr;
  bool unscanned = pass_finds_faults(model, options);
  lockstep_data *data = nullptr;
  if (data_wrap(MPI_COMM_NULL, &unlabelled, options, &model->schema, unscanned, &data, error))
    lockstep_predict(data, model, kind, options, values, nullptr, error);
  lockstep_data_free(data);
  return error->status;
}
