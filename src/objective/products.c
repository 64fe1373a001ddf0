#include "objective/products.h"

#include <cblas.h>

/* Skipping must promise to take less than this share of BLAS's time. */
constexpr double worthwhile = 0.8;

/* A factor of one column, or of one row, may have two strides of 1. */
static bool is_transposed(struct factor factor, int64_t columns) {
  return factor.column_stride > 1 || factor.row_stride < columns;
}

static void multiply_densely(lockstep_precision precision, struct factors f, void *product) {
  enum CBLAS_TRANSPOSE left = is_transposed(f.left, f.depth) ? CblasTrans : CblasNoTrans;
  enum CBLAS_TRANSPOSE right = is_transposed(f.right, f.columns) ? CblasTrans : CblasNoTrans;
  int left_stride = (int)greatest(f.left.row_stride, f.left.column_stride);
  int right_stride = (int)greatest(f.right.row_stride, f.right.column_stride);
  if (precision == LOCKSTEP_F32)
    cblas_sgemm(CblasRowMajor, left, right, (int)f.rows, (int)f.columns, (int)f.depth, 1, f.left.values,
                left_stride, f.right.values, right_stride, 0, product, (int)f.columns);
  else
    cblas_dgemm(CblasRowMajor, left, right, (int)f.rows, (int)f.columns, (int)f.depth, 1, f.left.values,
                left_stride, f.right.values, right_stride, 0, product, (int)f.columns);
}

/* A product too small to repay the sample is taken for dense. */
static double skipping_cost(const struct row_kernels *kernels, const struct factors *factors) {
  bool small = factors->rows < 16 || factors->rows * factors->depth * factors->columns < 1 << 17;
  return small ? 1 : kernels->layers->skipping_cost(factors);
}

static void multiply_at_cost(const struct row_kernels *kernels, struct factors factors, double cost,
                             void *product) {
  if (cost < worthwhile)
    kernels->layers->multiply_skipping(&factors, product);
  else
    multiply_densely(kernels->precision, factors, product);
}

void multiply(const struct row_kernels *kernels, struct factors factors, void *product) {
  multiply_at_cost(kernels, factors, skipping_cost(kernels, &factors), product);
}

/* Here the right factor's zeros can be skipped instead, by making the transpose of the product. */
void multiply_into_sums(const struct row_kernels *kernels, struct factors factors, void *scratch, bool add,
                        double *sums) {
  struct factors turned = {transposed(factors.right), transposed(factors.left), factors.columns,
                           factors.depth, factors.rows};
  double cost = skipping_cost(kernels, &factors);
  if (skipping_cost(kernels, &turned) < fmin(cost, worthwhile)) {
    kernels->layers->multiply_skipping(&turned, scratch);
    kernels->layers->widen_transposed(scratch, factors.rows, factors.columns, add, sums);
  } else {
    multiply_at_cost(kernels, factors, cost, scratch);
    kernels->layers->widen(scratch, factors.rows * factors.columns, add, sums);
  }
}
