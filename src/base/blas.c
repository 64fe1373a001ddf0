/* OpenBLAS picks its kernels by the processor's model number. One that is newer than the library may get
 * those of the Pentium 4, at a fraction of its speed: Debian 12's does that to Emerald Rapids. */
#include "base/blas.h"

#include <stdlib.h>
#include <string.h>

/* Only a build with kernels for several processors has these. */
[[gnu::weak]] void gotoblas_dynamic_init();
[[gnu::weak]] void gotoblas_dynamic_quit();

/* The kernels that the processor's instructions call for, or null if OpenBLAS has as good. */
static const char *better_kernels() {
#ifdef __x86_64__
  const char *chosen = openblas_get_corename();
  if (!__builtin_cpu_supports("avx2") || !__builtin_cpu_supports("fma")) return nullptr;
  if (__builtin_cpu_supports("avx512vl") && __builtin_cpu_supports("avx512bw") &&
      __builtin_cpu_supports("avx512dq"))
    return strstr("Katmai Prescott Barcelona Haswell Zen", chosen) ? "SkylakeX" : nullptr;
  if (strstr("Katmai Prescott Barcelona", chosen)) return "Haswell";
#endif
  return nullptr;
}

void blas_match_processor() {
  static const char variable[] = "OPENBLAS_CORETYPE";
  const char *kernels = better_kernels();
  if (!kernels || getenv(variable) || !gotoblas_dynamic_init || !gotoblas_dynamic_quit) return;
  (void)setenv(variable, kernels, 1);
  gotoblas_dynamic_quit();
  gotoblas_dynamic_init();
  (void)unsetenv(variable);
}
