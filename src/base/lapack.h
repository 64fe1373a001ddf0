/* The LAPACK routines that we use, by their Fortran names in OpenBLAS. LAPACKE would load four more libraries
 * at every start. Matrices are by column, and `half` is 'U' or 'L'. */
#ifndef BASE_LAPACK_H
#define BASE_LAPACK_H

#include <cblas.h>
#include <string.h>

/* The last arguments are the lengths of the strings. */
void spotrf_(const char *, const blasint *, float *, const blasint *, blasint *, size_t);
void dpotrf_(const char *, const blasint *, double *, const blasint *, blasint *, size_t);
void dsyevd_(const char *, const char *, const blasint *, double *, const blasint *, double *, double *,
             const blasint *, blasint *, const blasint *, blasint *, size_t, size_t);

/* False unless the matrix is positive definite. */
static inline bool cholesky(char half, blasint order, double *matrix, blasint stride) {
  blasint fault = 0;
  dpotrf_(&half, &order, matrix, &stride, &fault, 1);
  return !fault;
}

static inline bool cholesky_float(char half, blasint order, float *matrix, blasint stride) {
  blasint fault = 0;
  spotrf_(&half, &order, matrix, &stride, &fault, 1);
  return !fault;
}

constexpr int LARGEST_EIGENPROBLEM = 64;

/* The vectors take the matrix's place, and the values rise. */
static inline bool eigenvectors(char half, blasint order, double *matrix, double *values) {
  constexpr int N = LARGEST_EIGENPROBLEM;
  constexpr int REALS = 1 + 6 * N + 2 * N * N;
  constexpr int INTEGERS = 3 + 5 * N;
  double reals[REALS];
  blasint integers[INTEGERS];
  blasint fault = 0;
  dsyevd_("V", &half, &order, matrix, &order, values, reals, &(blasint){REALS}, integers,
          &(blasint){INTEGERS}, &fault, 1, 1);
  return !fault;
}

/* Between an upper triangle and its columns laid end to end. An entry has `size` bytes. */
static inline void triangle_pack(size_t size, blasint order, const void *matrix, blasint stride,
                                 void *packed) {
  for (size_t j = 0; j < (size_t)order; j++)
    memcpy((char *)packed + j * (j + 1) / 2 * size, (const char *)matrix + j * (size_t)stride * size,
           (j + 1) * size);
}

static inline void triangle_unpack(size_t size, blasint order, const void *packed, void *matrix,
                                   blasint stride) {
  for (size_t j = 0; j < (size_t)order; j++)
    memcpy((char *)matrix + j * (size_t)stride * size, (const char *)packed + j * (j + 1) / 2 * size,
           (j + 1) * size);
}

#endif
