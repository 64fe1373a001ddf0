/* Takes the place of this folder in a build without CUDA. */
#include "device/cuda/open.h"

struct device *gpu_open(struct device, int, int64_t, const lockstep_options *, lockstep_error *error) {
  (void)refuse(error, "--device cuda: this build has no CUDA back end; build it with -DLOCKSTEP_CUDA=ON");
  return nullptr;
}
