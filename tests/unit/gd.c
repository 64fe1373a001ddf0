/* Gradient descent's searches and norms, and that it stops at the optimum. */
#include "support/fit.h"

#include <string.h>

constexpr int COLUMNS = 6;
constexpr int SIZE = COLUMNS + 1;

/* One unnormalised steepest step with Armijo's rule at 1/2, halving from `length`. */
static void plain_step(const struct problem *problem, const lockstep_options *options, double *w) {
  double g[SIZE];
  double direction[SIZE];
  double value = plain_objective(problem, options->l2, w, g);
  double largest = 0;
  double total = 0;
  for (int j = 0; j < SIZE; j++) {
    largest = fmax(largest, fabs(g[j]));
    total += fabs(g[j]);
  }
  double slope = 0;
  for (int j = 0; j < SIZE; j++) {
    direction[j] = options->norm == LOCKSTEP_NORM_INF ? -copysign(total, g[j]) : -g[j];
    if (options->norm == LOCKSTEP_NORM_1 && fabs(g[j]) < largest) direction[j] = 0;
    slope += g[j] * direction[j];
  }
  double next[SIZE];
  double length = 2 * options->step;
  do {
    length /= 2;
    for (int j = 0; j < SIZE; j++) next[j] = w[j] + length * direction[j];
  } while (options->backtrack &&
           !(plain_objective(problem, options->l2, next, nullptr) <= value + length * slope / 2));
  memcpy(w, next, sizeof next);
}

static void steepest_descent_follows_its_recurrence(void **) {
  const char *const norms[] = {"2", "1", "inf"};
  for (int index = 0; index < 12; index++) {
    struct problem problem = {.loss.kind = index < 6 ? LOCKSTEP_POISSON : LOCKSTEP_LOGISTIC,
                              .rows = 40,
                              .columns = COLUMNS,
                              .weighted = true,
                              .uneven = true};
    problem_draw(&problem);
    lockstep_options options = options_from(&problem, "method=gd l2=0.01 tol=0 max-steps=12 norm=%s %s",
                                            norms[index % 3], index % 2 ? "backtrack step=1e4" : "step=0.2");
    double truth[SIZE] = {};
    for (int step = 0; step < 12; step++) plain_step(&problem, &options, truth);
    assert_all_close(fit(&problem, MPI_COMM_NULL, false, &options).point, truth, SIZE, 1e-12);
    pool_free(&problem.pool);
  }
}

/* F by plain proximal or projected gradient steps, run far beyond the tolerance. */
static double plain_optimum(struct problem *problem, const lockstep_options *options) {
  double *w = problem_numbers(problem, problem->size);
  double *g = problem_numbers(problem, problem->size);
  int64_t coefficients = problem->size - problem->outputs;
  double value = 0;
  for (int step = 0; step < 1500; step++) {
    value = plain_objective(problem, options->l2, w, g);
    double square = 0;
    for (int64_t j = 0; j < problem->size; j++) {
      double l1 = j < coefficients ? options->l1 : 0;
      value += l1 * fabs(w[j]);
      w[j] -= 0.5 * g[j];
      w[j] = copysign(fmax(fabs(w[j]) - 0.5 * l1, 0), w[j]);
      if (j < coefficients) square += w[j] * w[j];
    }
    for (int64_t j = 0; options->radius > 0 && j < coefficients; j++)
      w[j] *= fmin(1, options->radius / sqrt(square));
  }
  return value;
}

static void converged_means_the_optimum(void **) {
  const char *const penalties[] = {"l2=0.02", "l2=0.02 l1=0.01", "l2=0 radius=0.4"};
  const char *const ways[] = {"", "step=0.5", "step=100 backtrack", "norm=1", "norm=inf"};
  for (int index = 0; index < 6 * COUNT_OF(penalties); index++) {
    lockstep_loss loss = (lockstep_loss)(LOCKSTEP_LOGISTIC + index / 3);
    struct problem problem = {.loss.kind = loss,
                              .rows = 30,
                              .columns = 4,
                              .outputs = loss == LOCKSTEP_SOFTMAX ? 3 : 1,
                              .zeros = 0.3,
                              .seed = (uint64_t)index};
    problem_draw(&problem);
    lockstep_options options = options_from(&problem, "%s", penalties[index % 3]);
    double optimum = plain_optimum(&problem, &options);
    for (int way = 0; way < (index % 3 ? 3 : COUNT_OF(ways)); way++) {
      options = options_from(&problem, "method=gd tol=1e-9 %s %s", penalties[index % 3], ways[way]);
      struct fit result = fit(&problem, MPI_COMM_NULL, way % 2, &options);
      assert_int_equal(result.progress.stop, LOCKSTEP_CONVERGED);
      assert_all_close(&(double){result.progress.objective / optimum}, &(double){1}, 1, 1e-9);
    }
    pool_free(&problem.pool);
  }
}

static void its_own_step_copes_with_raw_columns_in_float32(void **) {
  struct problem problem = {.loss.kind = LOCKSTEP_LOGISTIC, .rows = 500, .columns = COLUMNS};
  problem_draw(&problem);
  for (int row = 0; row < problem.rows; row++) problem.x[row * COLUMNS] *= 0x1p17;
  lockstep_options options = options_from(&problem, "tol=1e-12");
  double optimum = fit(&problem, MPI_COMM_NULL, false, &options).progress.objective;
  options = options_from(&problem, "method=gd precision=f32 tol=1e-10");
  struct fit result = fit(&problem, MPI_COMM_NULL, false, &options);
  assert_close(result.progress.objective / optimum, 1, 1e-10);
  assert_true(result.progress.passes < 300);
  pool_free(&problem.pool);
}

int main() {
  const struct CMUnitTest tests[] = {cmocka_unit_test(steepest_descent_follows_its_recurrence),
                                     cmocka_unit_test(converged_means_the_optimum),
                                     cmocka_unit_test(its_own_step_copes_with_raw_columns_in_float32)};
  return cmocka_run_group_tests(tests, nullptr, nullptr);
}
