/* Where rounding blurs the gradient, the optimum is still shown, and nothing short of it is. */
#include "support/fit.h"

/* The intercept is free, so moving a column leaves the optimum's F as it was. */
static void an_off_centre_column_does_not_spoil_a_radius(void **) {
  for (uint64_t seed = 0; seed < 4; seed++) {
    struct problem problem = {.loss.kind = LOCKSTEP_LOGISTIC, .rows = 200, .columns = 4, .seed = seed};
    problem_draw(&problem);
    lockstep_options options = options_from(&problem, "radius=0.3 tol=1e-10");
    double optimum = fit(&problem, MPI_COMM_NULL, false, &options).progress.objective;
    for (int64_t row = 0; row < problem.rows; row++) problem.x[row * problem.columns] += 0x1p19;
    options = options_from(&problem, "radius=0.3 method=%s", seed % 2 ? "saga" : "gd");
    lockstep_progress end = fit(&problem, MPI_COMM_NULL, false, &options).progress;
    assert_int_equal(end.stop, LOCKSTEP_CONVERGED);
    assert_close(end.objective / optimum, 1, options.tol);
    pool_free(&problem.pool);
  }
}

/* Column 2 is the sum of the first two but for float32's rounding, and with no penalty that rounding is one
 * more feature. The reference has it as a plain column. A run may fail to get there, but must then say so. */
static void a_rounded_sum_of_columns_does_not_converge_falsely(void **) {
  int converged = 0;
  for (uint64_t seed = 0; seed < 24; seed++) {
    struct problem problem = {
        .loss.kind = LOCKSTEP_SOFTMAX, .rows = 60, .columns = 6, .outputs = 5, .seed = seed};
    problem_draw(&problem);
    for (int64_t row = 0; row < problem.rows; row++) {
      double *x = problem.x + row * problem.columns;
      x[2] = (float)(x[0] + x[1]);
      x[3] = row > 10 && row < 14; /* a rare level with one label */
      if (x[3] > 0) problem.labels[row] = 1;
    }
    lockstep_options options = options_from(&problem, "l2=0 epochs=150");
    lockstep_progress end = try_fit_stored(&problem, MPI_COMM_NULL, false, LOCKSTEP_F32, &options).progress;
    for (int64_t row = 0; row < problem.rows; row++) {
      double *x = problem.x + row * problem.columns;
      x[2] = ldexp(x[2] - x[0] - x[1], 24);
    }
    if (end.stop == LOCKSTEP_CONVERGED) {
      double reference = try_fit(&problem, MPI_COMM_NULL, false, &options).progress.objective;
      assert_true(end.objective - reference <= options.tol * end.objective);
      converged++;
    }
    pool_free(&problem.pool);
  }
  assert_true(converged > 0);
}

int main() {
  const struct CMUnitTest tests[] = {cmocka_unit_test(an_off_centre_column_does_not_spoil_a_radius),
                                     cmocka_unit_test(a_rounded_sum_of_columns_does_not_converge_falsely)};
  return cmocka_run_group_tests(tests, nullptr, nullptr);
}
