/* The GPU's kernels, compiled once for each arithmetic: STORED is the type of the rows' values and REAL that
 * of the sums. No result depends on the order in which threads run. The compiler fuses no multiplication with
 * an addition unless fma asks for it, so ranks on unlike cards make the same update. */
#include "device/cuda/kernels/dense.cuh"
#include "device/cuda/kernels/gram.cuh"
#include "device/cuda/kernels/layout.cuh"
#include "device/cuda/kernels/sparse.cuh"

KERNEL apply_update(const struct update u) {
  for (int64_t j = thread_number(); j < u.count; j += thread_total()) {
    double w = updated(&u, u.rule, j, u.parameters[j], u.gradient[j], u.penalty[j], u.scale[j]);
    u.parameters[j] = w;
    if (u.total) u.total[j] += w;
  }
}
