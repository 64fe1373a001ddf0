/* Chooses among the compiled kernels. This file is built with baseline flags. */
#include "kernels/kernels.h"

#include <stdlib.h>
#include <string.h>

#define DECLARE(set)                                                                                         \
  extern const struct row_kernels set##_narrow_rows, set##_mixed_rows, set##_wide_rows;                      \
  extern const struct step_kernels set##_wide_steps
#define ENTRY(set) {#set, &set##_narrow_rows, &set##_mixed_rows, &set##_wide_rows, &set##_wide_steps}

DECLARE(baseline);

#ifdef __x86_64__
DECLARE(avx2);
DECLARE(avx512);
static const struct kernels sets[] = {ENTRY(baseline), ENTRY(avx2), ENTRY(avx512)};

static int best_level() {
  if (!__builtin_cpu_supports("avx2") || !__builtin_cpu_supports("fma")) return 0;
  bool avx512 = __builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512vl") &&
                __builtin_cpu_supports("avx512dq") && __builtin_cpu_supports("avx512bw");
  return avx512 ? 2 : 1;
}
#else
static const struct kernels sets[] = {ENTRY(baseline)};
static int best_level() { return 0; }
#endif

const struct kernels *kernels_at(int level) { return &sets[level]; }

int kernels_level(lockstep_error *error) {
  int best = best_level();
  const char *wanted = getenv("LOCKSTEP_ISA");
  if (!wanted || !*wanted) return best;
  for (int level = 0; level <= best; level++)
    if (strcmp(wanted, sets[level].name) == 0) return level;
  error_record(error, LOCKSTEP_INVALID, "LOCKSTEP_ISA is '%s', but this processor runs only baseline%s%s",
               wanted, best > 0 ? ", avx2" : "", best > 1 ? ", avx512" : "");
  return -1;
}
