/* The CUDA device: the shard lives in a GPU's memory, and kernels there answer every request. */
#ifndef DEVICE_CUDA_OPEN_H
#define DEVICE_CUDA_OPEN_H

#include "device/device.h"

/* Requests are cut so that no array by position, and no panel of a Gram matrix's Z, has many more elements.
 */
constexpr int GPU_ENTRY_LIMIT = 1 << 26;

/* Local. Copies the shard to the GPU that the rank's place on its node chooses. `host` gives the new device's
 * shard, kernels and threads. Null on failure. */
struct device *gpu_open(struct device host, int host_rank, int64_t entry_limit,
                        const lockstep_options *options, lockstep_error *error);

#endif
