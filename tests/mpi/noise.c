/* The figures of --log-gradient, against plain loops over single rows. */
#include "support/fit.h"

#include <string.h>

static void check_noise(struct problem problem, bool sparse, const char *words) {
  problem_draw(&problem);
  lockstep_options options =
      options_from(&problem, "method=sgd step=0.1 max-steps=3 l2=0.2 log-gradient %s", words);
  struct fit result = fit(&problem, MPI_COMM_WORLD, sparse, &options);
  int64_t movable = problem.size - (options.no_intercept ? problem.outputs : 0);
  double *mean = problem_numbers(&problem, problem.size);
  double *deviation = problem_numbers(&problem, problem.size);
  double spread = problem.rows / total_weight(&problem);
  double variance = 0;
  plain_objective(&problem, 0, result.point, mean);
  for (int32_t row = 0; row < problem.rows; row++) {
    memcpy(deviation, mean, (size_t)problem.size * sizeof *mean);
    add_row_gradient(&problem, row, result.point, -spread, deviation);
    for (int64_t j = 0; j < movable; j++) variance += deviation[j] * deviation[j] / problem.rows;
  }
  double square = 0;
  plain_objective(&problem, 0.2, result.point, mean);
  for (int64_t j = 0; j < movable; j++) square += mean[j] * mean[j];
  assert_close(result.progress.gradient_norm, sqrt(square), 1e-12);
  assert_close(result.progress.gradient_variance, variance, 1e-12);
  assert_close(result.progress.balanced_batch, variance / square, 1e-10);
  pool_free(&problem.pool);
}

static void the_gradients_variance_is_that_of_single_rows(void **) {
  struct problem problem = {
      .loss.kind = LOCKSTEP_HUBER, .rows = 50, .columns = 9, .zeros = 0.5, .weighted = true};
  check_noise(problem, false, "");
  check_noise(problem, true, "no-intercept");
  /* More derivatives than one piece holds. */
  check_noise((struct problem){.loss.kind = LOCKSTEP_SOFTMAX, .rows = 7000, .columns = 2, .outputs = 60},
              false, "");
}

static void the_gradients_norm_vanishes_at_a_constrained_optimum(void **) {
  struct problem problem = {.loss.kind = LOCKSTEP_LOGISTIC, .rows = 50, .columns = 9, .uneven = true};
  problem_draw(&problem);
  for (int bounded = 0; bounded < 2; bounded++) {
    lockstep_options options = options_from(&problem, "method=gd tol=1e-13 log-gradient standardize %s",
                                            bounded ? "radius=0.3" : "l1=0.05");
    assert_true(fit(&problem, MPI_COMM_WORLD, false, &options).progress.gradient_norm < 1e-6);
  }
  pool_free(&problem.pool);
}

int main() {
  const struct CMUnitTest tests[] = {cmocka_unit_test(the_gradients_variance_is_that_of_single_rows),
                                     cmocka_unit_test(the_gradients_norm_vanishes_at_a_constrained_optimum)};
  return run_mpi_tests(tests);
}
