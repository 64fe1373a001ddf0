#include <lockstep/lockstep.h>

lockstep_options lockstep_default_options(void) {
  return (lockstep_options){.l2 = -1,
                            .delta = 1,
                            .batch_growth = 1,
                            .beta1 = 0.9,
                            .beta2 = 0.999,
                            .seed = 1,
                            .tol = 1e-6,
                            .eval_every = -1,
                            .checkpoint_seconds = 600};
}
