/* What auto and lbfgs spend, counted in moves and passes, on problems that call for one of their economies.
 */
#include "base/random.h"
#include "solve/curvature/survey.h"
#include "support/fit.h"

/* Conjugate gradients end on a quadratic after one move for each parameter. Plain L-BFGS takes half as many
 * again. */
static void lbfgs_ends_on_a_quadratic_as_conjugate_gradients_do(void **) {
  for (uint64_t seed = 0; seed < 4; seed++) {
    struct problem problem = {.loss.kind = LOCKSTEP_SQUARED, .rows = 200, .columns = 10, .seed = seed};
    problem_draw(&problem);
    for (int32_t i = 0; i < problem.rows * problem.columns; i++)
      if (i % problem.columns) problem.x[i] += problem.x[i - 1];
    lockstep_options options = options_from(&problem, "method=lbfgs tol=1e-12");
    lockstep_progress end = fit(&problem, MPI_COMM_NULL, false, &options).progress;
    assert_int_equal(end.stop, LOCKSTEP_CONVERGED);
    assert_true(end.step <= problem.size + 1);
    pool_free(&problem.pool);
  }
}

/* In units of a typical column's mean square, for rows of words whose lengths span three orders of magnitude.
 */
static double damping_of_long_rows(bool normalised) {
  struct problem problem = {.loss.kind = LOCKSTEP_SQUARED, .rows = 1000, .columns = 3000, .zeros = 1};
  problem_draw(&problem);
  for (int64_t row = 0; row < problem.rows; row++) {
    int64_t length = 1 + (int64_t)fmin(4 * exp(2 * random_normal(1, (uint64_t)row)), 2000);
    int64_t first = random_below(2, (uint64_t)row, problem.columns - length);
    for (int64_t word = first; word < first + length; word++)
      problem.x[row * problem.columns + word] = normalised ? 1 / sqrt((double)length) : 1;
  }
  lockstep_options options = options_from(&problem, "l2=1e-6");
  lockstep_data *data = problem_data(&problem, MPI_COMM_NULL, true, LOCKSTEP_F64, &options);
  lockstep_error error = {};
  struct objective objective = {};
  assert_true(linear_open(&objective, data, &options, &error));
  struct run run = {.options = &options, .objective = &objective, .comm = objective.comm, .threads = 1};
  struct survey survey;
  assert_true(survey_take(&survey, &run, problem_numbers(&problem, problem.size),
                          (struct survey_plan){.whole = true}, &error));
  double damping = survey.crowding / survey.typical_square;
  survey_free(&survey);
  objective_close(&objective);
  lockstep_data_free(data);
  pool_free(&problem.pool);
  return damping;
}

static void long_rows_damp_the_diagonal_unless_they_are_normalised(void **) {
  assert_true(damping_of_long_rows(false) > 4);
  assert_true(damping_of_long_rows(true) <= 1);
}

/* As with prices, nearly every residual is far beyond delta. If the kink turns sharp before the rows at it
 * are known, these take about twice the passes. */
static void huber_stays_soft_on_labels_far_above_delta(void **) {
  constexpr int SEEDS = 8;
  double passes = 0;
  for (uint64_t seed = 0; seed < SEEDS; seed++) {
    struct problem problem = {.loss.kind = LOCKSTEP_HUBER, .rows = 500, .columns = 40, .seed = seed};
    problem_draw(&problem);
    for (int32_t row = 0; row < problem.rows; row++) {
      problem.labels[row] = 2e5 + 3e4 * problem.labels[row];
      for (int32_t j = 0; j < 8; j++) problem.x[row * problem.columns + j] *= 1024;
    }
    lockstep_options options = options_from(&problem, "seed=1");
    passes += fit(&problem, MPI_COMM_NULL, false, &options).progress.passes;
    pool_free(&problem.pool);
  }
  assert_true(passes / SEEDS < 260);
}

int main() {
  const struct CMUnitTest tests[] = {cmocka_unit_test(lbfgs_ends_on_a_quadratic_as_conjugate_gradients_do),
                                     cmocka_unit_test(long_rows_damp_the_diagonal_unless_they_are_normalised),
                                     cmocka_unit_test(huber_stays_soft_on_labels_far_above_delta)};
  return cmocka_run_group_tests(tests, nullptr, nullptr);
}
