/* Hard problems with known answers. */
#include "support/optimum.h"

#include <string.h>

static double *entry(const struct problem *problem, int64_t row, int64_t column) {
  return &problem->x[row * problem->columns + column];
}

static void raw_columns_need_no_options(void **) {
  for (lockstep_loss loss = LOCKSTEP_LOGISTIC; loss <= LOCKSTEP_SQUARED_HINGE; loss++) {
    struct problem problem = {.loss = {.kind = loss},
                              .rows = 500,
                              .columns = 8,
                              .outputs = loss == LOCKSTEP_SOFTMAX ? 3 : 1,
                              .seed = 1};
    problem_draw(&problem);
    for (int64_t i = 0; i < problem.rows; i++) {
      *entry(&problem, i, 0) = (float)(*entry(&problem, i, 0) * 1e5);
      *entry(&problem, i, 1) = (float)(1e3 + *entry(&problem, i, 1) * 0.03);
      *entry(&problem, i, 2) = 7;
      *entry(&problem, i, 3) = *entry(&problem, i, 4);
    }
    for (int variant = 0; variant < 4; variant++) {
      lockstep_options options = options_from(&problem, variant < 2 ? "seed=1" : "l2=0");
      describe_case("%s, variant %d", lockstep_loss_name(loss), variant);
      assert_reaches_optimum(&problem, MPI_COMM_WORLD, variant % 2, LOCKSTEP_F32, &options);
    }
    pool_free(&problem.pool);
  }
}

static void elastic_net_on_three_rows(void **) {
  struct problem problem = {.loss = {.kind = LOCKSTEP_SQUARED}, .rows = 3, .columns = 1};
  problem_draw(&problem);
  for (int i = 0; i < 3; i++) problem.x[i] = problem.labels[i] = i - 1;
  for (int seed = 0; seed < 5; seed++) {
    lockstep_options options = options_from(&problem, "l1=0.15 l2=0.35 no-intercept seed=%d", seed);
    assert_close(fit(&problem, MPI_COMM_WORLD, false, &options).point[0], 0.508197, 1e-6);
  }
  pool_free(&problem.pool);
}

static void a_huge_penalty_leaves_the_log_odds(void **) {
  struct problem problem = {.loss = {.kind = LOCKSTEP_LOGISTIC}, .rows = 10, .columns = 2};
  problem_draw(&problem);
  for (int i = 0; i < 10; i++) problem.labels[i] = i < 7;
  lockstep_options options = options_from(&problem, "l2=1e6");
  assert_close(fit(&problem, MPI_COMM_WORLD, false, &options).point[2], 0.847298, 1e-6);
  pool_free(&problem.pool);
}

static void weights_repeat_and_drop_rows(void **) {
  struct problem weighted = {.loss = {.kind = LOCKSTEP_LOGISTIC}, .rows = 50, .columns = 4, .weighted = true};
  struct problem repeated = {.loss = weighted.loss, .rows = 1000 + 39, .columns = 4};
  problem_draw(&weighted);
  problem_draw(&repeated);
  for (int64_t i = 0, copy = 0; i < weighted.rows; i++) {
    int times = i == 0 ? 1000 : i < 40;
    weighted.weights[i] = times;
    for (; times > 0; times--, copy++) {
      memcpy(entry(&repeated, copy, 0), entry(&weighted, i, 0), 4 * sizeof(double));
      repeated.labels[copy] = weighted.labels[i];
    }
  }
  lockstep_options options = options_from(&weighted, "tol=1e-14");
  assert_all_close(fit(&weighted, MPI_COMM_WORLD, false, &options).point,
                   fit(&repeated, MPI_COMM_WORLD, true, &options).point, 5, 1e-6);
  pool_free(&weighted.pool);
  pool_free(&repeated.pool);
}

static void one_huge_count_does_not_overflow(void **) {
  struct problem problem = {.loss = {.kind = LOCKSTEP_POISSON}, .rows = 400, .columns = 6, .offset = true};
  problem_draw(&problem);
  problem.labels[17] = 10000;
  lockstep_options options = options_from(&problem, "seed=1");
  assert_reaches_optimum(&problem, MPI_COMM_WORLD, false, LOCKSTEP_F32, &options);
  options = options_from(&problem, "method=sgd");
  assert_true(fit(&problem, MPI_COMM_WORLD, false, &options).progress.objective <
              plain_objective(&problem, 0, problem_numbers(&problem, problem.size), nullptr));
  pool_free(&problem.pool);
}

/* The far row's curvature swamps the column at first, and makes the Newton decrement tiny. */
static void one_sentinel_value_does_not_hide_a_column(void **) {
  static const lockstep_loss losses[] = {LOCKSTEP_LOGISTIC, LOCKSTEP_SQUARED_HINGE};
  for (int variant = 0; variant < 8; variant++) {
    struct problem problem = {.loss = {.kind = losses[variant % 2]}, .rows = 300, .columns = 5};
    problem_draw(&problem);
    for (int64_t i = 0; i < problem.rows; i++)
      problem.labels[i] = *entry(&problem, i, 0) + 0.3 * sin((double)i) > 0.1;
    problem.labels[7] = 1;
    lockstep_options options = options_from(&problem, "method=%s", variant < 4 ? "auto" : "lbfgs");
    *entry(&problem, 7, 0) = 1e3; /* already so far out that it costs nothing at the optimum */
    double optimum = fit(&problem, MPI_COMM_WORLD, false, &options).progress.objective;
    *entry(&problem, 7, 0) = variant % 4 < 2 ? 999999999 : 1e12;
    struct fit result = try_fit(&problem, MPI_COMM_WORLD, false, &options);
    if (options.method == LOCKSTEP_METHOD_AUTO) assert_no_error(&result.error);
    if (result.progress.stop == LOCKSTEP_CONVERGED) assert_close(result.progress.objective, optimum, 1e-6);
    pool_free(&problem.pool);
  }
}

static void a_column_that_separates_a_few_rows_still_converges(void **) {
  struct problem problem = {.loss = {.kind = LOCKSTEP_LOGISTIC}, .rows = 300, .columns = 5};
  problem_draw(&problem);
  for (int64_t i = 0; i < problem.rows; i++) *entry(&problem, i, 0) = i < 20 && problem.labels[i] == 0;
  lockstep_options options = options_from(&problem, "l2=0");
  assert_reaches_optimum(&problem, MPI_COMM_WORLD, false, LOCKSTEP_F64, &options);
  pool_free(&problem.pool);
}

/* Two categories of 6 and 5 levels, of which the first three are rare and have only the label 0. Their
 * indicators are dependent unless each leaves out a level, and then no one column marks that level's rows. */
static struct problem rare_levels(lockstep_loss loss, bool leave_first_out) {
  struct problem problem = {
      .loss = {.kind = loss}, .rows = 600, .columns = 13, .outputs = loss == LOCKSTEP_SOFTMAX ? 3 : 1};
  problem_draw(&problem);
  for (int64_t i = 0; i < problem.rows; i++) {
    int64_t first = i < 12 ? i % 3 : 3 + i % 3;
    for (int j = 0; j < 6; j++) *entry(&problem, i, 2 + j) = first == j && !(leave_first_out && j == 0);
    for (int j = 0; j < 5; j++) *entry(&problem, i, 8 + j) = i % 5 == j && !(leave_first_out && j == 0);
    *entry(&problem, i, 1) = 2000 + (double)(i % 17);
    if (i < 12) problem.labels[i] = 0;
  }
  return problem;
}

/* The infimum is that of the other rows alone. */
static void rare_levels_of_one_label_need_no_penalty(void **) {
  static const lockstep_loss losses[] = {LOCKSTEP_LOGISTIC, LOCKSTEP_POISSON, LOCKSTEP_SOFTMAX,
                                         LOCKSTEP_SQUARED_HINGE};
  for (int variant = 0; variant < 16; variant++) {
    struct problem problem = rare_levels(losses[variant % 4], variant / 4 % 2);
    lockstep_options options = options_from(&problem, "l2=0");
    describe_case("variant %d", variant);
    struct fit all = fit(&problem, MPI_COMM_WORLD, variant >= 8, &options);
    assert_true(all.progress.passes < 200);
    problem.rows -= 12;
    problem.x += 12 * (int64_t)problem.columns;
    problem.labels += 12;
    options.tol = 1e-9;
    struct fit others = fit(&problem, MPI_COMM_WORLD, variant >= 8, &options);
    assert_close(600 * all.progress.objective, 588 * others.progress.objective, 1e-6);
    pool_free(&problem.pool);
  }
}

static void rare_levels_do_not_excuse_a_sentinel(void **) {
  struct problem problem = rare_levels(LOCKSTEP_LOGISTIC, false);
  for (int64_t i = 12; i < problem.rows; i++) problem.labels[i] = *entry(&problem, i, 0) + sin((double)i) > 0;
  problem.labels[20] = 1;
  lockstep_options options = options_from(&problem, "l2=0");
  *entry(&problem, 20, 0) = 1e3;
  double optimum = fit(&problem, MPI_COMM_WORLD, false, &options).progress.objective;
  *entry(&problem, 20, 0) = 1e12;
  assert_close(fit(&problem, MPI_COMM_WORLD, false, &options).progress.objective, optimum, 1e-6);
  pool_free(&problem.pool);
}

static void labels_beyond_float32_do_not_converge_falsely(void **) {
  struct problem problem = {.loss = {.kind = LOCKSTEP_SQUARED}, .rows = 200, .columns = 3};
  problem_draw(&problem);
  for (int64_t i = 0; i < problem.rows; i++) problem.labels[i] *= 1e40;
  lockstep_options options = options_from(&problem, "seed=1");
  assert_reaches_optimum(&problem, MPI_COMM_WORLD, false, LOCKSTEP_F32, &options);
  pool_free(&problem.pool);
}

/* The signs alternate, so that not even the column's mean gives it away. */
static void a_tiny_column_is_used_or_refused(void **) {
  for (int variant = 0; variant < 4; variant++) {
    bool fatal = variant >= 2;
    struct problem problem = {.loss = {.kind = LOCKSTEP_SQUARED}, .rows = 2000, .columns = 300};
    problem_draw(&problem);
    for (int64_t i = 0; i < problem.rows; i++) {
      *entry(&problem, i, 1) = ldexp(i % 2 ? 1 : -1, fatal ? -565 : -100);
      problem.labels[i] += (double)(i % 2);
    }
    lockstep_options options = options_from(&problem, variant % 2 ? "standardize" : "l2=0");
    describe_case("variant %d", variant);
    if (fatal) {
      struct fit result = try_fit(&problem, MPI_COMM_WORLD, false, &options);
      assert_error(&result.error, LOCKSTEP_INVALID, "column 1 (counted from 0) has no value above");
    } else {
      assert_reaches_optimum(&problem, MPI_COMM_WORLD, false, LOCKSTEP_F32, &options);
    }
    pool_free(&problem.pool);
  }
}

static void separable_classes_have_no_optimum(void **) {
  struct problem problem = {.loss = {.kind = LOCKSTEP_LOGISTIC}, .rows = 200, .columns = 3};
  problem_draw(&problem);
  for (int64_t i = 0; i < problem.rows; i++)
    problem.labels[i] = *entry(&problem, i, 0) > *entry(&problem, i, 1);
  lockstep_options options = options_from(&problem, "l2=0");
  struct fit result = try_fit(&problem, MPI_COMM_WORLD, false, &options);
  assert_error(&result.error, LOCKSTEP_FAILED, "no finite optimum");
  assert_true(result.progress.passes < 200);
  pool_free(&problem.pool);
}

static void l1_gives_exact_zeros(void **) {
  struct problem problem = {.loss = {.kind = LOCKSTEP_LOGISTIC}, .rows = 300, .columns = 30};
  problem_draw(&problem);
  static const char *const methods[] = {"auto", "lbfgs", "saga", "svrg"};
  for (int m = 0; m < COUNT_OF(methods); m++) {
    lockstep_options options = options_from(&problem, "l1=0.015 method=%s", methods[m]);
    describe_case("%s", methods[m]);
    const double *point =
        assert_reaches_optimum(&problem, MPI_COMM_WORLD, false, LOCKSTEP_F64, &options).point;
    int zeros = 0;
    for (int j = 0; j < problem.columns; j++) zeros += point[j] == 0;
    assert_between(zeros, 5, 28);
  }
  pool_free(&problem.pool);
}

/* The rows give some directions no curvature at all: they are saturated, or fewer than the columns in use. */
static void a_slight_l1_penalty_converges(void **) {
  static const lockstep_loss losses[] = {LOCKSTEP_LOGISTIC, LOCKSTEP_SQUARED_HINGE, LOCKSTEP_SQUARED};
  for (int i = 0; i < COUNT_OF(losses); i++) {
    bool narrow = losses[i] == LOCKSTEP_SQUARED_HINGE;
    struct problem problem = {
        .loss = {.kind = losses[i]}, .rows = narrow ? 600 : 150, .columns = narrow ? 60 : 400, .zeros = 0.97};
    problem_draw(&problem);
    for (int64_t row = 0; narrow && row < problem.rows; row++)
      for (int64_t j = 0; j < 10; j++) *entry(&problem, row, j) = row % 40 == j && problem.labels[row] == 0;
    lockstep_options options = options_from(&problem, "l1=2e-6");
    describe_case("%s", lockstep_loss_name(losses[i]));
    assert_true(
        assert_reaches_optimum(&problem, MPI_COMM_WORLD, true, LOCKSTEP_F32, &options).progress.passes <
        3000);
    pool_free(&problem.pool);
  }
}

static void float32_rows_reach_a_tolerance_beyond_float32(void **) {
  struct problem problem = {
      .loss = {.kind = LOCKSTEP_LOGISTIC}, .rows = 800, .columns = 4200, .zeros = 0.995};
  problem_draw(&problem);
  lockstep_options options = options_from(&problem, "l2=1e-5 tol=1e-12");
  struct fit result = assert_reaches_optimum(&problem, MPI_COMM_WORLD, true, LOCKSTEP_F32, &options);
  assert_true(result.progress.passes < 500);
  pool_free(&problem.pool);
}

int main() {
  const struct CMUnitTest tests[] = {cmocka_unit_test(raw_columns_need_no_options),
                                     cmocka_unit_test(elastic_net_on_three_rows),
                                     cmocka_unit_test(a_huge_penalty_leaves_the_log_odds),
                                     cmocka_unit_test(weights_repeat_and_drop_rows),
                                     cmocka_unit_test(one_huge_count_does_not_overflow),
                                     cmocka_unit_test(separable_classes_have_no_optimum),
                                     cmocka_unit_test(one_sentinel_value_does_not_hide_a_column),
                                     cmocka_unit_test(a_column_that_separates_a_few_rows_still_converges),
                                     cmocka_unit_test(rare_levels_of_one_label_need_no_penalty),
                                     cmocka_unit_test(rare_levels_do_not_excuse_a_sentinel),
                                     cmocka_unit_test(labels_beyond_float32_do_not_converge_falsely),
                                     cmocka_unit_test(a_tiny_column_is_used_or_refused),
                                     cmocka_unit_test(a_slight_l1_penalty_converges),
                                     cmocka_unit_test(l1_gives_exact_zeros),

                                     cmocka_unit_test(float32_rows_reach_a_tolerance_beyond_float32)};
  return run_mpi_tests(tests);
}
