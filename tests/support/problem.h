/* Seeded problems, and their mathematics as plain float64 loops that share no code with the library. */
#ifndef SUPPORT_PROBLEM_H
#define SUPPORT_PROBLEM_H

#include "kernels/request.h"
#include "support/test.h"

#include "base/pool.h"

#include <math.h>

constexpr int MOST_OUTPUTS = 80;

/* Set the first group of fields and call problem_draw. Free the pool afterwards. */
struct problem {
  struct loss loss; /* a delta of 0 means 1 */
  int32_t rows, columns;
  int32_t outputs; /* the classes of softmax; 0 means 1 */
  double zeros;    /* the share of values that are 0 */
  bool weighted, offset;
  bool uneven; /* the columns' sizes differ by up to 4 times */
  uint64_t seed;

  struct pool pool;
  int64_t size;                       /* parameters: [columns + 1][outputs] */
  double *x;                          /* [rows][columns]; like every number here, exact in float32 */
  double *labels, *weights, *offsets; /* [rows]; the last two may be null. Every class occurs. */
};

void problem_draw(struct problem *problem);

/* Zeroed, and owned by the problem. */
double *problem_numbers(struct problem *problem, int64_t count);

/* Normal with this deviation, and owned by the problem. */
double *problem_noise(struct problem *problem, int64_t count, double deviation, uint64_t key);

/* A copy of rows first .. end, owned by the problem. Sparse rows list their columns in either order. */
lockstep_rows problem_rows(struct problem *problem, int64_t first, int64_t end, bool sparse,
                           lockstep_precision precision);

static inline double row_weight(const struct problem *problem, int64_t row) {
  return problem->weights ? problem->weights[row] : 1;
}

/* Column `columns` is the intercept's. */
static inline double row_entry(const struct problem *problem, int64_t row, int64_t column) {
  return column < problem->columns ? problem->x[row * problem->columns + column] : 1;
}

double total_weight(const struct problem *problem);

/* Weighted, as --standardize takes it: 1 for a constant column. */
double column_deviation(const struct problem *problem, int64_t column);

/* One row at one point, before its weight. */
struct plain_row {
  double loss, correct;
  double margins[MOST_OUTPUTS], derivatives[MOST_OUTPUTS], curvatures[MOST_OUTPUTS];
  double probabilities[MOST_OUTPUTS]; /* softmax only */
};

struct plain_row plain_row(const struct problem *problem, int64_t row, const double *point);

/* Adds factor times the gradient of the row's weighted loss. */
void add_row_gradient(const struct problem *problem, int64_t row, const double *point, double factor,
                      double *gradient);

/* The weighted mean of the losses plus the l2 term. Its gradient is set too, unless that is null. */
double plain_objective(const struct problem *problem, double l2, const double *point, double *gradient);

/* Each value is within tolerance * max(1, the largest truth) of its truth. */
#define assert_all_close(values, truths, count, tolerance)                                                   \
  check_all_close(values, truths, count, tolerance, __FILE__, __LINE__)
void check_all_close(const double *values, const double *truths, int64_t count, double tolerance,
                     const char *file, int line);

/* Names the case that check_all_close reports if it fails. */
[[gnu::format(printf, 1, 2)]] void describe_case(const char *format, ...);
const char *described_case();

#endif
