#include "device/cuda/gpu.h"

#include "base/clock.h"
#include "device/cuda/open.h"

static void queue_step(struct gpu *gpu, const struct step *step, lockstep_error *error) {
  const struct card *card = &gpu->card;
  const struct program *program = step->parts.parts ? gpu->parts_program : card_program(card, LOCKSTEP_F64);
  card_cover(card, program, KERNEL_apply_update, step->update.count, step, error);
  if (step->frame.radius > 0)
    card_launch(card, (struct launch){program, KERNEL_project_update, 1, FRAME_THREADS, 0}, step, error);
  if (step->frame.centre)
    card_launch(card, (struct launch){program, KERNEL_centre_update, step->frame.outputs, FRAME_THREADS, 0},
                step, error);
}

static void gpu_update_in_frame(struct device *device, const struct update *host, struct frame frame,
                                lockstep_error *error) {
  if (failed(error)) return;
  struct gpu *gpu = (struct gpu *)device;
  struct update update = *host;
  card_enter(&gpu->card);
  update.parameters = gpu_doubles(gpu, USE_PARAMETERS, host->parameters, host->count, READ | WRITE, error);
  update.gradient = gpu_doubles(gpu, USE_GRADIENT, host->gradient, host->count, READ, error);
  update.penalty = gpu_doubles(gpu, USE_PENALTY, host->penalty, host->count, READ, error);
  update.scale = gpu_doubles(gpu, USE_SCALE, host->scale, host->count, READ, error);
  update.first = gpu_doubles(gpu, USE_FIRST, host->first, host->count, READ | WRITE, error);
  update.second = gpu_doubles(gpu, USE_SECOND, host->second, host->count, READ | WRITE, error);
  update.total = gpu_doubles(gpu, USE_TOTAL, host->total, host->count, READ | WRITE, error);
  if (gpu->parts.gradient != update.gradient || gpu->parts.count != update.count) gpu_add_parts(gpu, error);
  double *before =
      frame.centre ? gpu_scratch(gpu, USE_BEFORE, host->count * (int64_t)sizeof *before, error) : nullptr;
  frame.centre = gpu_doubles(gpu, USE_CENTRE, frame.centre, gpu->matrix.columns, READ, error);
  queue_step(gpu, &(struct step){update, gpu->parts, frame, before}, error);
  gpu->parts.parts = 0;
  gpu_fetch(gpu, USE_PARAMETERS, error);
  card_leave(&gpu->card);
}

static void gpu_update(struct device *device, const struct update *update, lockstep_error *error) {
  gpu_update_in_frame(device, update, (struct frame){}, error);
}

static void gpu_close(struct device *device) {
  struct gpu *gpu = (struct gpu *)device;
  if (gpu->card.context) {
    card_enter(&gpu->card);
    for (int use = 0; use < USE_COUNT; use++) card_free(&gpu->card, gpu->mirrors[use].memory);
    for (int hold = 0; hold < MAX_HOLDS; hold++) card_free(&gpu->card, gpu->holds[hold].memory);
    blas_close(gpu->blas);
    card_leave(&gpu->card);
  }
  card_close(&gpu->card);
  pool_free(&gpu->pool);
}

static const struct device_operations operations = {.evaluate = gpu_evaluate,
                                                    .gram = gpu_gram,
                                                    .update = gpu_update,
                                                    .hold = gpu_hold,
                                                    .release = gpu_release,
                                                    .update_in_frame = gpu_update_in_frame,
                                                    .close = gpu_close};

static bool covers(const struct shard *shard, lockstep_error *error) {
  if (!shard)
    return refuse(error, "--device cuda runs linear models only; minimise a sum of your own on the CPU");
  return !shard->streaming ||
         refuse(error,
                "--device cuda needs each rank's shard in memory, but this one would be streamed; raise "
                "--memory or use more nodes");
}

struct device *gpu_open(struct device host, int host_rank, int64_t entry_limit,
                        const lockstep_options *options, lockstep_error *error) {
  if (!covers(host.shard, error)) return nullptr;
  double start = clock_now();
  struct pool pool = {};
  struct gpu *gpu = pool_array(&pool, struct gpu, 1, error);
  if (!gpu) return nullptr;
  gpu->device = host;
  gpu->device.operations = &operations;
  gpu->device.lazy = false;
  gpu->pool = pool;
  gpu->entry_limit = entry_limit;
  if (card_open(&gpu->card, host_rank, host.shard->precision, error)) {
    bool curved = options->method == LOCKSTEP_METHOD_AUTO && !gram_by_pairs(host.shard);
    card_enter(&gpu->card);
    if (gpu_load_rows(gpu, options, error) && curved) blas_open(gpu, error);
    card_leave(&gpu->card);
  }
  host.shard->load_seconds += clock_now() - start;
  if (!failed(error)) return &gpu->device;
  gpu_close(&gpu->device);
  return nullptr;
}
