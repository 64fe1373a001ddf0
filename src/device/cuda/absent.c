/* Takes the place of this folder in a build without CUDA. */
#include "device/cuda/open.h"

struct device *gpu_open(struct device host, int host_rank, int64_t entry_limit,
                        const lockstep_options *options, lockstep_error *error) {
  (void)host, (void)host_rank, (void)entry_limit, (void)options;
  (void)refuse(error, "--device cuda: this build has no CUDA back end; build it with -DLOCKSTEP_CUDA=ON");
  return NULL;
}
