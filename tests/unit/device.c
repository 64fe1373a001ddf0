/* The CPU device against plain loops, on enough rows that threads share them, and the objective's gradient
 * against finite differences. */
#include "objective/objective.h"
#include "solve/common_columns.h"
#include "support/fit.h"
#include "support/requests.h"

typedef void checker(struct problem *problem, const struct answerer *answerer);

static void on_devices(struct problem problem, bool sparse, checker *check) {
  problem_draw(&problem);
  for (int variant = 0; variant < 3; variant++) {
    lockstep_options options = options_from(&problem, "threads=%d", 3 - variant);
    lockstep_data *data =
        problem_data(&problem, MPI_COMM_NULL, sparse, variant == 1 ? LOCKSTEP_F64 : LOCKSTEP_F32, &options);
    lockstep_error error = {};
    struct device *device = device_open(&data->comm, &data->shard, &options, &error);
    assert_no_error(&error);
    /* One device serves both arithmetics in turn, from the same buffers. */
    check(&problem, &(struct answerer){evaluate_on_device, gram_on_device, device, LOCKSTEP_F64});
    if (variant != 1)
      check(&problem, &(struct answerer){evaluate_on_device, gram_on_device, device, LOCKSTEP_F32});
    device_close(device);
    lockstep_data_free(data);
  }
  pool_free(&problem.pool);
}

static void threads_share_a_request(void **) {
  for (int sparse = 0; sparse < 2; sparse++) {
    struct problem problem = {.loss.kind = LOCKSTEP_LOGISTIC, .rows = 3001, .columns = 37, .zeros = 0.6};
    on_devices(problem, sparse, check_requests);
    problem.loss.kind = LOCKSTEP_SOFTMAX;
    problem.outputs = 5;
    problem.weighted = true;
    on_devices(problem, sparse, check_requests);
  }
  on_devices((struct problem){.loss.kind = LOCKSTEP_SQUARED, .rows = 9, .columns = 50021, .offset = true},
             false, check_requests);
}

static void gram_matrices_by_blas_and_by_pairs(void **) {
  for (int variant = 0; variant < 6; variant++)
    on_devices((struct problem){.loss.kind = variant % 2 ? LOCKSTEP_SOFTMAX : LOCKSTEP_SQUARED,
                                .rows = 801,
                                .columns = variant % 2 ? 14 : 41,
                                .outputs = variant % 2 ? 3 : 1,
                                .zeros = variant < 4 ? 0.5 : 0.92},
               variant >= 2, check_grams);
}

static void check_touched(struct problem *problem, const struct answerer *answerer) {
  struct touched touched = {
      .outputs = problem->outputs, .buckets = 4, .intercepts = problem_numbers(problem, problem->outputs)};
  struct request request = {.rows = scattered_rows(problem),
                            .loss = problem->loss,
                            .outputs = problem->outputs,
                            .precision = answerer->precision,
                            .parameters = problem_noise(problem, problem->size, 1, 1),
                            .lazy = &(struct lazy){.ticks = &(struct lazy_tick){.decay = 1}},
                            .touched = &touched};
  for (; request.rows.count > 0; request.rows.count /= 20) {
    answerer->evaluate(answerer->context, &request);
    double *truth = problem_numbers(problem, problem->size);
    for (int32_t i = 0; i < request.rows.count; i++)
      add_row_gradient(problem, request.rows.list[i], request.parameters, 1, truth);
    double *got = problem_numbers(problem, problem->size);
    int64_t entries = add_touched(&touched, problem->columns, got);
    assert_all_close(got, truth, problem->size, rounding_of(answerer->precision));
    assert_true((double)entries < 3 * problem->columns * (1 - problem->zeros) * request.rows.count);
    assert_true(entries < 4 * (int64_t)problem->columns);
    touched.buckets = 5 - touched.buckets;
  }
}

static void touched_columns_hold_the_whole_gradient(void **) {
  struct problem problem = {.loss.kind = LOCKSTEP_POISSON, .rows = 2000, .columns = 1100, .zeros = 0.985};
  on_devices(problem, true, check_touched);
  problem.loss.kind = LOCKSTEP_SOFTMAX;
  problem.outputs = 3;
  on_devices(problem, true, check_touched);
}

/* Every 37th column is in every row, which makes rows longer than the 64 entries that are marked at once. */
static void common_columns_get_the_first_slots(void **) {
  struct problem problem = {.loss.kind = LOCKSTEP_LOGISTIC, .rows = 130, .columns = 5000, .zeros = 0.996};
  problem_draw(&problem);
  for (int64_t row = 0; row < problem.rows; row++)
    for (int64_t j = 0; j < problem.columns; j += 37) problem.x[row * problem.columns + j] = 0.125;
  lockstep_options options = options_from(&problem, "threads=2");
  lockstep_data *data = problem_data(&problem, MPI_COMM_NULL, true, LOCKSTEP_F64, &options);
  lockstep_error error = {};
  struct objective objective = {};
  struct touched touched = {.outputs = 1, .buckets = 1, .copy_count = 1, .intercepts = &(double){}};
  assert_true(linear_open(&objective, data, &options, &error));
  assert_true(find_common_columns(&objective, 60, &problem.pool, &touched.common, &error));
  assert_between(touched.common.count, 130, 300);

  struct request request = objective_request(&objective, problem_noise(&problem, problem.size, 1, 1));
  request.lazy = &(struct lazy){.ticks = &(struct lazy_tick){.decay = 1}};
  request.touched = &touched;
  struct coefficient_copy copy = touched.copies[0] =
      (struct coefficient_copy){problem_noise(&problem, problem.size, 1, 1), problem_numbers(&problem, 300)};
  for (int32_t slot = 0; slot < touched.common.count; slot++) {
    copy.common[slot] = copy.all[touched.common.columns[slot]];
    copy.all[touched.common.columns[slot]] = NAN;
  }
  evaluate_on_device(objective.device, &request);
  double *truth = problem_numbers(&problem, problem.size);
  for (int32_t row = 0; row < problem.rows; row++)
    add_row_gradient(&problem, row, request.parameters, 1, truth);
  double *got = problem_numbers(&problem, problem.size);
  assert_true(add_touched(&touched, problem.columns, got) < 30 * (int64_t)problem.rows);
  assert_all_close(got, truth, problem.size, 1e-12);
  objective_close(&objective);
  lockstep_data_free(data);
  pool_free(&problem.pool);
}

static void check_recovery(struct problem *problem, const struct answerer *answerer) {
  double *point = problem_numbers(problem, problem->size);
  for (int64_t j = 0; j < problem->size; j++) point[j] = INFINITY;
  double *gradient = problem_numbers(problem, problem->size);
  answerer->evaluate(answerer->context, &(struct request){.rows = {.count = problem->rows},
                                                          .loss = problem->loss,
                                                          .outputs = problem->outputs,
                                                          .precision = LOCKSTEP_F32,
                                                          .parameters = point,
                                                          .gradient = gradient});
  assert_true(!isfinite(gradient[0]));
  check_requests(problem, answerer);
}

static void an_overflow_does_not_spoil_later_requests(void **) {
  for (int sparse = 0; sparse < 2; sparse++) {
    on_devices((struct problem){.loss.kind = LOCKSTEP_SQUARED, .rows = 21, .columns = 5}, sparse,
               check_recovery);
    on_devices((struct problem){.loss.kind = LOCKSTEP_SOFTMAX, .rows = 21, .columns = 5, .outputs = 3},
               sparse, check_recovery);
  }
}

static void check_differences(struct problem *problem, bool sparse, const char *words) {
  lockstep_options options = options_from(problem, "l2=0.3 %s", words);
  lockstep_data *data = problem_data(problem, MPI_COMM_NULL, sparse, LOCKSTEP_F64, &options);
  lockstep_error error = {};
  struct objective objective = {};
  assert_true(linear_open(&objective, data, &options, &error));
  double *point = problem_noise(problem, problem->size, 0.7, 1);
  double *gradient = objective_vector(&objective, &problem->pool, &error);
  double *slopes = problem_numbers(problem, problem->size);
  double value = 0;
  assert_true(objective_at(&objective, point, gradient, &value, &error));
  if (!options.standardize) assert_close(value, plain_objective(problem, 0.3, point, nullptr), 1e-14);
  for (int64_t j = 0; j < objective.movable; j++)
    for (int side = -1; side <= 1; side += 2) {
      double kept = point[j];
      point[j] += side * 1e-6;
      assert_true(objective_at(&objective, point, nullptr, &value, &error));
      slopes[j] += side * value / 2e-6;
      point[j] = kept;
    }
  assert_all_close(gradient, slopes, problem->size, 1e-8);
  objective_close(&objective);
  lockstep_data_free(data);
}

static void gradients_match_finite_differences(void **) {
  for (lockstep_loss loss = LOCKSTEP_LOGISTIC; loss <= LOCKSTEP_SQUARED_HINGE; loss++) {
    struct problem problem = {.loss = {.kind = loss, .delta = 0.6},
                              .rows = 43,
                              .columns = 7,
                              .outputs = loss == LOCKSTEP_SOFTMAX ? 4 : 1,
                              .zeros = 0.3,
                              .weighted = true,
                              .offset = loss != LOCKSTEP_SOFTMAX,
                              .uneven = true};
    problem_draw(&problem);
    check_differences(&problem, false, "");
    check_differences(&problem, true, "standardize");
    check_differences(&problem, true, "no-intercept");
    pool_free(&problem.pool);
  }
}

int main() {
  const struct CMUnitTest tests[] = {cmocka_unit_test(threads_share_a_request),
                                     cmocka_unit_test(gram_matrices_by_blas_and_by_pairs),
                                     cmocka_unit_test(touched_columns_hold_the_whole_gradient),
                                     cmocka_unit_test(common_columns_get_the_first_slots),
                                     cmocka_unit_test(an_overflow_does_not_spoil_later_requests),
                                     cmocka_unit_test(gradients_match_finite_differences)};
  return cmocka_run_group_tests(tests, nullptr, nullptr);
}
