/* A network's matrix products, in every instruction set and precision, against a plain loop. */
#include "objective/products.h"

#include "base/random.h"
#include "support/problem.h"

struct operand {
  double *values; /* [rows][columns] */
  struct factor factor;
};

/* Stored with a stride beyond its width, and NaN in between, which nothing may read into a sum. */
static struct operand draw(struct problem *memory, const struct row_kernels *kernels, int64_t rows,
                           int64_t columns, double zeros, bool by_columns) {
  struct operand operand = {problem_noise(memory, rows * columns, 1, (uint64_t)rows), {0}};
  int64_t stride = (by_columns ? rows : columns) + 3;
  int64_t room = stride * (by_columns ? columns : rows);
  double *stored = problem_numbers(memory, room);
  for (int64_t i = 0; i < room; i++) stored[i] = NAN;
  for (int64_t i = 0; i < rows * columns; i++) {
    if (random_uniform(7, (uint64_t)i) < zeros) operand.values[i] = 0;
    stored[by_columns ? i % columns * stride + i / columns : i / columns * stride + i % columns] =
        operand.values[i];
  }
  void *narrowed = problem_numbers(memory, room);
  kernels->layers->narrow(stored, room, narrowed);
  operand.factor = by_columns ? transposed(by_rows(narrowed, stride)) : by_rows(narrowed, stride);
  return operand;
}

/* The bits of `variant` say which factor is stored by columns, and which is mostly zeros. */
static void check_product(const struct row_kernels *kernels, const int64_t *shape, int variant) {
  struct problem memory = {};
  int64_t rows = shape[0];
  int64_t depth = shape[1];
  int64_t columns = shape[2];
  struct operand left = draw(&memory, kernels, rows, depth, variant & 4 ? 0.8 : 0, variant & 1);
  struct operand right = draw(&memory, kernels, depth, columns, variant & 4 ? 0 : 0.8, variant & 2);
  struct factors factors = {left.factor, right.factor, rows, depth, columns};
  double *truth = problem_numbers(&memory, rows * columns);
  for (int64_t i = 0; i < rows; i++)
    for (int64_t k = 0; k < depth; k++)
      for (int64_t j = 0; j < columns; j++)
        truth[i * columns + j] += left.values[i * depth + k] * right.values[k * columns + j];
  double tolerance = kernels->precision == LOCKSTEP_F32 ? 2e-6 : 1e-14;
  double *product = problem_noise(&memory, rows * columns, 1, 1);
  double *sums = problem_noise(&memory, rows * columns, 1, 2);
  kernels->layers->multiply_skipping(&factors, product);
  kernels->layers->widen(product, rows * columns, false, sums);
  assert_all_close(sums, truth, rows * columns, tolerance);
  multiply_into_sums(kernels, factors, product, false, sums);
  assert_all_close(sums, truth, rows * columns, tolerance);
  multiply_into_sums(kernels, factors, product, true, sums);
  for (int64_t i = 0; i < rows * columns; i++) truth[i] *= 2;
  assert_all_close(sums, truth, rows * columns, tolerance);
  pool_free(&memory.pool);
}

static void products_match_a_plain_loop(void **) {
  static const int64_t shapes[][3] = {{1, 1, 1},   {5, 1, 9},     {3, 70, 1},     {17, 33, 21},
                                      {9, 64, 45}, {20, 65, 163}, {131, 48, 128}, {259, 20, 55}};
  lockstep_error error = {};
  for (int level = kernels_level(&error); level >= 0; level--)
    for (int shape = 0; shape < COUNT_OF(shapes); shape++)
      for (int variant = 0; variant < 16; variant++) {
        describe_case("%s, shape %d, variant %d", kernels_at(level)->name, shape, variant);
        check_product(variant & 8 ? kernels_at(level)->wide : kernels_at(level)->narrow, shapes[shape],
                      variant);
      }
  assert_no_error(&error);
}

static void zeros_are_skipped_only_where_there_are_many(void **) {
  struct problem memory = {};
  lockstep_error error = {};
  const struct row_kernels *kernels = kernels_at(kernels_level(&error))->narrow;
  struct factors factors = {draw(&memory, kernels, 128, 128, 0, false).factor, {0}, 128, 128, 128};
  assert_true(kernels->layers->skipping_cost(&factors) > 1);
  factors.left = draw(&memory, kernels, 128, 128, 0.7, true).factor;
  assert_true(kernels->layers->skipping_cost(&factors) < 0.6);
  pool_free(&memory.pool);
}

int main() {
  const struct CMUnitTest tests[] = {cmocka_unit_test(products_match_a_plain_loop),
                                     cmocka_unit_test(zeros_are_skipped_only_where_there_are_many)};
  return cmocka_run_group_tests(tests, nullptr, nullptr);
}
