#include "api/predict/pass.h"

#include "base/names.h"
#include "data/check.h"
#include "io/element.h"
#include "objective/metrics.h"
#include "objective/predictor.h"
#include "objective/response.h"

#include <inttypes.h>
#include <omp.h>

bool prediction_check(const struct schema *schema, lockstep_prediction kind, lockstep_error *error) {
  static const char *const kinds[] = {"kind of prediction", "labels", "probabilities", "means", nullptr};
  if (response_width(schema, kind) > 0) return true;
  const char *name = name_at(kinds, (int)kind);
  return refuse(error, "a %s model gives no %s", loss_names[schema->loss], name ? name : kinds[0]);
}

static bool check_schema(const struct schema *data, const struct schema *model, lockstep_error *error) {
  bool same = data->loss == model->loss && same_columns(data, model) && same_classes(data, model);
  return same ||
         refuse(error,
                "the data's columns, classes or loss are not the model's: open it with the model as `like`");
}

struct pass {
  struct pool pool;
  const lockstep_model *model;
  struct device *device;
  struct predictor predictor;
  struct request request;
  int32_t piece_rows;
  struct margin_sink sink;
  struct metrics *metrics; /* null if none are wanted */
};

/* A value that is not finite, or a guarded index out of range, spoils its row's margins, which is far cheaper
 * to see. */
static bool check_margins(const struct pass *pass, const struct stretch *stretch, lockstep_error *error) {
  const struct request *request = &pass->request;
  if (elements_finite(request->margins, ELEMENT_F64, (int64_t)request->rows.count * request->outputs))
    return true;
  struct origin origin = {.name = "the rows"};
  if (!shard_scan_block(pass->device->shard, stretch->block_start, error) ||
      (request->guarded && !check_indices(origin, stretch->block, 1, &(int64_t){}, error)) ||
      !check_values(origin, stretch->block, false, 1, error))
    return false;
  int64_t place = 0;
  while (isfinite(request->margins[place])) place++;
  return refuse(
      error, "row %" PRId64 " (counted from 0) has values so large that its margin overflows",
      shard_global_row(pass->device->shard, request->rows.first + (int32_t)(place / request->outputs)));
}

static void pass_over_block(struct pass *pass, const struct stretch *stretch, lockstep_error *error) {
  struct request *request = &pass->request;
  for (int32_t first = stretch->begin; first < stretch->end && !failed(error); first += request->rows.count) {
    int32_t count = (int32_t)least(pass->piece_rows, stretch->end - first);
    request->rows = (struct selection){.first = first, .count = count};
    predictor_evaluate(pass->predictor, request, error);
    if (failed(error) || !check_margins(pass, stretch, error)) return;
    request->same_parameters = !pass->predictor.network;
    if (pass->sink.take) pass->sink.take(pass->sink.context, first, count, request->margins, error);
#pragma omp parallel num_threads(pass->device->threads) if (pass -> metrics && pass->sink.store)
    {
      if (pass->sink.store && omp_get_thread_num() == 0) pass->sink.store(pass->sink.context, error);
      if (pass->metrics && omp_get_thread_num() == omp_get_num_threads() - 1)
        metrics_add(pass->metrics, stretch->block, first - stretch->block_start, count, request->margins,
                    request->sums);
    }
  }
}

static void pass_over_shard(struct pass *pass, struct shard *shard, const lockstep_options *options,
                            lockstep_error *error) {
  const lockstep_model *model = pass->model;
  int32_t outputs = schema_outputs(&model->schema);
  pass->piece_rows = (int32_t)clamp(shard->rows, 1, pass_piece_rows(shard));
  struct sums sums;
  /* Coefficients in the user's units can cancel each other, so float32 arithmetic is only for those who ask.
   */
  pass->request =
      (struct request){.loss = {.kind = model->schema.loss, .delta = model->delta},
                       .outputs = outputs,
                       .precision = options->precision == LOCKSTEP_F32 ? LOCKSTEP_F32 : LOCKSTEP_F64,
                       .parameters = model->parameters,
                       .guarded = shard->sparse && shard->unscanned,
                       .margins = pool_array(&pass->pool, double, (int64_t)pass->piece_rows *outputs, error),
                       .sums = pass->metrics ? &sums : nullptr};
  /* Without a loss the kernels give margins alone, but leave out the offsets. */
  if (!pass->metrics && !shard->offset && model->layers.count == 1)
    pass->request.loss.kind = LOCKSTEP_LOSS_AUTO;
  pass->predictor = predictor_create(pass->device, &model->layers, &pass->pool, error);
  struct stretch stretch = {};
  while (next_stretch(shard, &(struct selection){.count = shard->rows}, &stretch, error))
    pass_over_block(pass, &stretch, error);
  pass->request.sums = nullptr;
}

/* A ReLU could hide a spoilt margin, and a GPU takes the rows in before any pass. */
bool pass_finds_faults(const lockstep_model *model, const lockstep_options *options) {
  return model->layers.count == 1 && options->device != LOCKSTEP_CUDA;
}

bool predict_pass(lockstep_data *data, const lockstep_model *model, const lockstep_options *options,
                  struct margin_sink sink, lockstep_metrics *metrics, lockstep_error *error) {
  struct shard *shard = &data->shard;
  check_schema(&shard->schema, &model->schema, error);
  struct metrics running = {};
  struct pass pass = {
      .model = model, .sink = sink, .metrics = metrics && shard->labelled ? &running : nullptr};
  if (metrics)
    *metrics = (lockstep_metrics){shard->total_rows, shard->labelled, NAN, NAN, NAN, NAN, NAN, NAN, NAN};
  if (pass.metrics) metrics_begin(&running, shard, options, error);
  if (comm_agree(&data->comm, error)) pass.device = device_open(&data->comm, shard, options, error);
  if (pass.device) pass_over_shard(&pass, shard, options, error);
  if (comm_agree(&data->comm, error) && pass.metrics) metrics_end(&running, &data->comm, metrics);
  device_close(pass.device);
  pool_free(&running.pool);
  pool_free(&pass.pool);
  return !failed(error);
}
