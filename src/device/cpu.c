#include "device/cpu.h"

#include "base/parallel.h"

void *buffer_reserve(struct buffer *buffer, int64_t bytes, lockstep_error *error) {
  if (buffer->memory && bytes <= buffer->bytes) return buffer->memory;
  pool_free(&buffer->pool);
  /* Sparse rows scatter over these, so all but the smallest get a whole huge page. */
  buffer->bytes = bytes < 128 << 10 ? 2 * bytes : greatest(bytes + bytes / 4, 2100 << 10);
  buffer->memory = pool_take(&buffer->pool, buffer->bytes, 1, error);
  return buffer->memory;
}

struct update_task {
  const struct step_kernels *kernels;
  const struct update *update;
};

static void update_part(void *context, int part, int parts) {
  /* Cuts fall between vectors, so the bits do not depend on the number of threads, which ranks may differ in.
   */
  constexpr int GRAIN = 64;
  const struct update_task *task = context;
  int64_t count = task->update->count;
  int64_t grains = divide_up(count, GRAIN);
  task->kernels->update(task->update, share_start(grains, parts, part) * GRAIN,
                        least(share_start(grains, parts, part + 1) * GRAIN, count));
}

static void cpu_update(struct device *device, const struct update *update, lockstep_error *error) {
  /* A cheap rule costs less than moving the gradient from the caches that hold it. */
  int threads = ((struct cpu *)device)->column_threads;
  bool adaptive = update->rule >= RULE_ADAGRAD;
  if (adaptive || threads == 0) threads = threads_for(device->threads, update->count * (adaptive ? 8 : 2));
  if (failed(error)) return;
  if (threads == 1)
    device->kernels->steps->update(update, 0, update->count);
  else
    in_parallel(threads, update_part, &(struct update_task){device->kernels->steps, update});
}

static void cpu_close(struct device *device) {
  struct cpu *cpu = (struct cpu *)device;
  for (int thread = 0; thread < device->threads; thread++) {
    for (int index = 0; index < WORKER_BUFFERS; index++) pool_free(&cpu->workers[thread].buffers[index].pool);
    pool_free(&cpu->workers[thread].later_lists);
  }
  pool_free(&cpu->coefficients.pool);
  pool_free(&cpu->places.pool);
  pool_free(&cpu->pool);
}

static const struct device_operations operations = {
    .evaluate = cpu_evaluate, .gram = cpu_gram, .update = cpu_update, .close = cpu_close};

struct device *cpu_open(struct device host, lockstep_error *error) {
  struct pool pool = {};
  struct cpu *cpu = pool_array(&pool, struct cpu, 1, error);
  struct worker *workers = pool_array(&pool, struct worker, host.threads, error);
  if (!cpu || !workers) {
    pool_free(&pool);
    return nullptr;
  }
  *cpu = (struct cpu){.device = host, .pool = pool, .workers = workers};
  cpu->device.operations = &operations;
  cpu->device.lazy = true;
  return &cpu->device;
}
