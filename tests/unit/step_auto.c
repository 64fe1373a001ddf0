/* Every named method with `--step auto`, on columns as they come. */
#include "support/optimum.h"

#define ALONE MPI_COMM_NULL

/* Columns that are huge, far from zero, tiny, constant, repeated and rare. */
static struct problem raw_problem(lockstep_loss loss) {
  struct problem problem = {
      .loss.kind = loss, .rows = 400, .columns = 9, .outputs = loss == LOCKSTEP_SOFTMAX ? 3 : 1, .seed = 3};
  problem_draw(&problem);
  for (int64_t i = 0; i < problem.rows; i++) {
    double *row = problem.x + i * problem.columns;
    row[0] = (float)(row[0] * 1e5);
    row[1] = (float)(1e3 + row[1] * 0.03);
    row[2] = (float)(2000 + row[2] * 30);
    row[3] = (float)(row[3] * 1e-5);
    row[4] = 7;
    row[5] = row[6];
    row[7] = i % 16 == 0;
  }
  return problem;
}

static const char *const penalties[] = {"seed=1", "l2=0", "standardize", "l1=0.002", "radius=0.5"};

/* Under every loss and each penalty that it admits, the method ends within `tolerance` of the optimum. */
static void check_method(const char *method, int penalty_count, double tolerance) {
  for (lockstep_loss loss = LOCKSTEP_LOGISTIC; loss <= LOCKSTEP_SQUARED_HINGE; loss++) {
    struct problem problem = raw_problem(loss);
    for (int index = 0; index < penalty_count; index++) {
      lockstep_options options = options_from(&problem, "%s tol=1e-9", penalties[index]);
      double optimum = penalised_objective(&problem, &options, fit(&problem, ALONE, false, &options).point);
      options = options_from(&problem, "%s method=%s", penalties[index], method);
      bool sparse = (index + (int)loss) % 2;
      struct fit result = try_fit(&problem, ALONE, sparse, &options);
      double excess =
          result.point ? penalised_objective(&problem, &options, result.point) / optimum - 1 : NAN;
      if (result.error.status != LOCKSTEP_OK || !(fabs(excess) <= tolerance))
        fail_msg("%s, %s, %s: off by %g. %s", method, lockstep_loss_name(loss), penalties[index], excess,
                 result.error.message);
    }
    pool_free(&problem.pool);
  }
}

static void exact_methods_reach_the_optimum(void **) {
  const char *const methods[] = {"gd", "svrg", "sag", "saga"};
  for (int i = 0; i < COUNT_OF(methods); i++) check_method(methods[i], 5, 1e-6);
  check_method("gd norm=1", 2, 1e-6);
  check_method("gd norm=inf", 2, 1e-6);
}

static void noisy_methods_come_close(void **) {
  check_method("sgd", 5, 5e-3);
  check_method("sgd average", 5, 2e-2);
  check_method("sgd momentum=0.9", 3, 3e-2);
  check_method("adagrad", 4, 2e-2);
  check_method("adam", 4, 5e-3);
  check_method("adamax", 4, 5e-3);
}

/* Sign steps shift all classes together, which only the penalty feels. */
static void an_unbalanced_softmax_is_not_called_converged(void **) {
  struct problem problem = {.loss.kind = LOCKSTEP_SOFTMAX, .rows = 200, .columns = 4, .outputs = 3};
  problem_draw(&problem);
  lockstep_options options = options_from(&problem, "l2=1e-5 tol=1e-12");
  double optimum = fit(&problem, ALONE, false, &options).progress.objective;
  options = options_from(&problem, "l2=1e-5 method=gd norm=inf step=1 backtrack max-steps=1500");
  lockstep_progress end = fit(&problem, ALONE, false, &options).progress;
  assert_true(end.objective > optimum * (1 + 1e-6));
  assert_int_equal(end.stop, LOCKSTEP_STOP_STEPS);
  pool_free(&problem.pool);
}

/* An adaptive step is in the coefficients' units, so its first trials here change nothing that can be seen.
 */
static void labels_may_be_huge(void **) {
  struct problem problem = raw_problem(LOCKSTEP_SQUARED);
  for (int64_t i = 0; i < problem.rows; i++) problem.labels[i] *= 1e8;
  lockstep_options options = options_from(&problem, "seed=1");
  double optimum = fit(&problem, ALONE, false, &options).progress.objective;
  const char *const methods[] = {"gd", "saga", "sgd", "adagrad", "adam", "adamax"};
  for (int i = 0; i < COUNT_OF(methods); i++) {
    options = options_from(&problem, "method=%s", methods[i]);
    assert_close(fit(&problem, ALONE, false, &options).progress.objective, optimum, 5e-3);
  }
  pool_free(&problem.pool);
}

/* A trial meets a quarter of these rows, and so most often misses the far ones. */
static void one_far_row_does_not_upset_sgd(void **) {
  for (int variant = 0; variant < 8; variant++) {
    struct problem problem = {.loss.kind = variant % 2 ? LOCKSTEP_SQUARED : LOCKSTEP_SQUARED_HINGE,
                              .rows = 4000,
                              .columns = 6,
                              .seed = (uint64_t)variant};
    problem_draw(&problem);
    for (int j = 0; j < 3; j++) problem.x[(int64_t)100 * problem.columns + j] = 300;
    lockstep_options options = options_from(&problem, "l2=1e30");
    double idle = fit(&problem, ALONE, false, &options).progress.objective;
    options = options_from(&problem, "method=sgd seed=%d", variant);
    assert_true(fit(&problem, ALONE, variant % 4 > 1, &options).progress.objective < idle);
    pool_free(&problem.pool);
  }
}

int main() {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(exact_methods_reach_the_optimum), cmocka_unit_test(noisy_methods_come_close),
      cmocka_unit_test(an_unbalanced_softmax_is_not_called_converged), cmocka_unit_test(labels_may_be_huge),
      cmocka_unit_test(one_far_row_does_not_upset_sgd)};
  return cmocka_run_group_tests(tests, nullptr, nullptr);
}
