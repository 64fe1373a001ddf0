/* The GPU's kernels, compiled once for each arithmetic: STORED is the type of the rows' values and REAL that
 * of the sums. No result depends on the order in which threads run. The compiler fuses no multiplication with
 * an addition unless fma asks for it, so ranks on unlike cards make the same update. */
#include "device/cuda/kernels/batch.cuh"
#include "device/cuda/kernels/dense.cuh"
#include "device/cuda/kernels/gram.cuh"
#include "device/cuda/kernels/layout.cuh"
#include "device/cuda/kernels/sparse.cuh"
#include "device/cuda/kernels/update.cuh"
