/* A network's matrix products, on the calling thread: through BLAS, unless a factor has so many zeros that
 * skipping them is faster. The choice follows from the factors alone, so a repeated run repeats it. */
#ifndef OBJECTIVE_PRODUCTS_H
#define OBJECTIVE_PRODUCTS_H

#include "kernels/kernels.h"

static inline struct factor by_rows(const void *values, int64_t stride) {
  return (struct factor){values, stride, 1};
}

static inline struct factor transposed(struct factor factor) {
  return (struct factor){factor.values, factor.column_stride, factor.row_stride};
}

/* Sets product[rows][columns], in the kernels' precision. */
void multiply(const struct row_kernels *kernels, struct factors factors, void *product);

/* The same in float64, added to `sums` or replacing them. `scratch` has room for the product. */
void multiply_into_sums(const struct row_kernels *kernels, struct factors factors, void *scratch, bool add,
                        double *sums);

#endif
