#include "device/device.h"

#include "comm/threads.h"
#include "device/cpu.h"
#include "device/cuda/open.h"

struct device *device_open(struct comm *comm, struct shard *shard, const lockstep_options *options,
                           lockstep_error *error) {
  /* Ranks on unlike nodes take the instruction set that all have, or their parameters would drift apart. */
  int threads = thread_count(comm, options);
  double greatest_of[] = {-kernels_level(error), threads};
  if (!comm_agree(comm, error)) return nullptr;
  comm_max(comm, greatest_of, COUNT_OF(greatest_of));
  struct device host = {.shard = shard,
                        .kernels = kernels_at((int)-greatest_of[0]),
                        .threads = threads,
                        .most_threads = (int)greatest_of[1]};
  struct device *device = options->device == LOCKSTEP_CUDA
                              ? gpu_open(host, comm->host_rank, GPU_ENTRY_LIMIT, options, error)
                              : cpu_open(host, error);
  if (comm_agree(comm, error)) return device;
  device_close(device);
  return nullptr;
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
  return stretch->block != nullptr;
}

/* The lines of the constant come last, so each line reads them before they change. */
void gram_recentre(const struct gram_request *request, int64_t size) {
  int64_t outputs = request->outputs;
  int64_t constant = size - outputs;
  double *gram = request->gram;
  for (int64_t k = constant; k < size; k++)
    for (int64_t m = constant; m < k; m++) gram[m * size + k] = gram[k * size + m];
  for (int64_t i = 0; i < size; i++) {
    double centre = i < constant ? request->centre[i / outputs] : 0;
    const double *ones = gram + (constant + i % outputs) * size;
    for (int64_t j = 0, column = 0, m = 0; j <= least(i, constant - 1); j++) {
      double mixed = i < constant ? gram[(constant + m) * size + i] : ones[constant + m];
      gram[i * size + j] -=
          centre * ones[j] + request->centre[column] * (mixed - centre * ones[constant + m]);
      if (++m == outputs) m = 0, column++;
    }
  }
}
