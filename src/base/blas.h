/* Our threads each call BLAS on their own part, so BLAS must start none: it would crowd the other ranks of
 * the node, and its results would depend on how many it chose. */
#ifndef BASE_BLAS_H
#define BASE_BLAS_H

#include <cblas.h>
#include <omp.h>

struct blas_threads {
  int blas, openmp;
};

/* Returns the caller's settings, for blas_restore. An OpenMP build of OpenBLAS changes both. */
static inline struct blas_threads blas_alone() {
  struct blas_threads before = {openblas_get_num_threads(), omp_get_max_threads()};
  openblas_set_num_threads(1);
  return before;
}

static inline void blas_restore(struct blas_threads before) {
  openblas_set_num_threads(before.blas);
  omp_set_num_threads(before.openmp);
}

/* For the start of the process, before any thread uses BLAS. */
void blas_match_processor();

#endif
