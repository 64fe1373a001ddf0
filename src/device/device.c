#include "device/device.h"

#include "comm/threads.h"
#include "device/cpu.h"

struct device *device_open(struct comm *comm, struct shard *shard, const lockstep_options *options,
                           lockstep_error *error) {
  /* Ranks on unlike nodes take the instruction set that all have, or their parameters would drift apart. */
  double lowest = -kernels_level(error);
  if (options->device == LOCKSTEP_CUDA) (void)refuse(error, "--device cuda: this build has no CUDA back end");
  if (!comm_agree(comm, error)) return NULL;
  comm_max(comm, &lowest, 1);
  struct device *device = cpu_open(shard, kernels_at((int)-lowest), thread_count(comm, options), error);
  if (comm_agree(comm, error)) return device;
  device_close(device);
  return NULL;
}

static int block_of(const struct shard *shard, int32_t row) {
  int low = 0;
  for (int high = shard->block_count; high - low > 1;) {
    int middle = (low + high) / 2;
    *(shard->block_starts[middle] <= row ? &low : &high) = middle;
  }
  return low;
}

bool next_stretch(struct shard *shard, const struct selection *rows, struct stretch *stretch,
                  lockstep_error *error) {
  int32_t begin = stretch->begin = stretch->end;
  if (begin == rows->count || failed(error)) return false;
  int index = block_of(shard, selected_row(rows, begin));
  int32_t low = stretch->block_start = shard->block_starts[index];
  int32_t high = shard->block_starts[index + 1];
  if (shard->block_count == 1)
    stretch->end = rows->count;
  else if (!rows->list)
    stretch->end = (int32_t)least(rows->count, high - rows->first);
  else
    while (stretch->end < rows->count && rows->list[stretch->end] >= low && rows->list[stretch->end] < high)
      stretch->end++;
  /* Passes and the sampler both take the blocks in order, so the next one is nearly always the right guess.
   */
  int next = shard->block_count > 1 ? (index + 1) % shard->block_count : NO_BLOCK;
  stretch->block = shard_block(shard, index, next, error);
  return stretch->block != NULL;
}
