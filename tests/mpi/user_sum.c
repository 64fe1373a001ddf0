/* The callback for any finite sum. The sums are seeded linear problems in plain loops, so the library's own
 * linear models can vouch for the answers. */
#include "support/fit.h"

#include <string.h>

struct terms {
  struct problem problem;
  int64_t first;  /* with local rows: this rank's first */
  int calls_left; /* before it fails; 0 for never */
  int64_t wrong;  /* 1 + a parameter whose slope is 0.1% too steep; 0 for none */
  bool averages;
  int64_t steps;
  double last[MOST_OUTPUTS];
};

static const char *evaluate(const double *point, const int64_t *rows, int64_t count, double *value,
                            double *gradient, void *context) {
  struct terms *terms = context;
  bool last = terms->calls_left == 1;
  if (terms->calls_left) terms->calls_left--;
  if (last) return "the simulation blew up";
  double share = terms->averages ? 1 / (double)count : 1;
  for (int64_t i = 0; i < count; i++) {
    assert_between(terms->first + rows[i], 0, terms->problem.rows - 1);
    *value += share * plain_row(&terms->problem, terms->first + rows[i], point).loss;
    if (gradient) add_row_gradient(&terms->problem, terms->first + rows[i], point, share, gradient);
  }
  if (gradient && terms->wrong) gradient[terms->wrong - 1] *= 1.001;
  return nullptr;
}

static void remember(int64_t step, const double *point, void *context) {
  struct terms *terms = context;
  assert_int_equal(step, ++terms->steps);
  memcpy(terms->last, point, (size_t)terms->problem.size * sizeof *point);
}

static lockstep_sum draw_sum(struct terms *terms, int32_t columns, bool local) {
  *terms = (struct terms){
      .problem = {.loss.kind = LOCKSTEP_LOGISTIC, .rows = 90, .columns = columns, .uneven = true}};
  problem_draw(&terms->problem);
  if (local) terms->first = uneven_share(MPI_COMM_WORLD, 90, 0);
  return (lockstep_sum){.parameters = terms->problem.size,
                        .rows = local ? uneven_share(MPI_COMM_WORLD, 90, 1) - terms->first : 90,
                        .local_rows = local,
                        .evaluate = evaluate,
                        .context = terms};
}

static struct fit minimize(const lockstep_sum *sum, lockstep_options options) {
  struct terms *terms = sum->context;
  struct fit result = {.point = problem_numbers(&terms->problem, terms->problem.size)};
  options.loss = LOCKSTEP_LOSS_AUTO;
  lockstep_minimize(MPI_COMM_WORLD, sum, &options, result.point, &result.progress, &result.error);
  return result;
}

static bool is_last_rank() { return uneven_share(MPI_COMM_WORLD, 90, 1) == 90; }

static void each_method_takes_the_steps_of_a_linear_model(void **) {
  const char *const methods[] = {"gd",
                                 "gd backtrack norm=inf",
                                 "sgd batch=7 momentum=0.5 average",
                                 "adagrad batch=7",
                                 "adam batch=7 sampling=random",
                                 "adamax batch=7",
                                 "svrg batch=7",
                                 "sag batch=7",
                                 "saga batch=7 sampling=random"};
  for (int index = 0; index < COUNT_OF(methods); index++) {
    struct terms terms;
    lockstep_sum sum = draw_sum(&terms, 4, index % 2);
    sum.on_iterate = world_rank() == 0 ? remember : nullptr;
    lockstep_options options =
        options_from(&terms.problem, "l2=0 step=0.3 tol=0 epochs=3 log-gradient method=%s", methods[index]);
    struct fit linear = fit(&terms.problem, MPI_COMM_NULL, false, &options);
    struct fit result = minimize(&sum, options);
    assert_no_error(&result.error);
    assert_all_close(result.point, linear.point, sum.parameters, 1e-11);
    assert_close(result.progress.objective, linear.progress.objective, 1e-12);
    assert_close(result.progress.gradient_variance, linear.progress.gradient_variance, 1e-12);
    if (sum.on_iterate) {
      assert_int_equal(terms.steps, linear.progress.step);
      assert_memory_equal(terms.last, result.point, (size_t)sum.parameters * sizeof(double));
    }
    pool_free(&terms.problem.pool);
  }
}

static void with_no_step_each_method_finds_the_optimum(void **) {
  struct terms terms;
  lockstep_sum sum = draw_sum(&terms, 4, false);
  lockstep_options options = options_from(&terms.problem, "l2=0 tol=1e-12");
  double optimum = fit(&terms.problem, MPI_COMM_NULL, false, &options).progress.objective;
  for (lockstep_method method = LOCKSTEP_METHOD_AUTO; method <= LOCKSTEP_LBFGS; method++) {
    options = options_from(&terms.problem, "method=%s", lockstep_method_name(method));
    struct fit result = minimize(&sum, options);
    assert_no_error(&result.error);
    bool noisy = method >= LOCKSTEP_SGD && method <= LOCKSTEP_ADAMAX;
    assert_int_equal(result.progress.stop, noisy ? LOCKSTEP_STOP_EPOCHS : LOCKSTEP_CONVERGED);
    assert_all_close(&(double){result.progress.objective / optimum}, &(double){1}, 1, noisy ? 0.02 : 1e-6);
  }
  pool_free(&terms.problem.pool);
}

static void penalties_act_on_every_parameter(void **) {
  const char *const methods[] = {"auto", "gd", "saga"};
  struct terms terms;
  lockstep_sum sum = draw_sum(&terms, 7, true);
  for (int index = 0; index < COUNT_OF(methods); index++) {
    struct fit result =
        minimize(&sum, options_from(&terms.problem, "method=%s l1=0.03 l2=0.1 tol=1e-13", methods[index]));
    assert_no_error(&result.error);
    double slopes[8];
    plain_objective(&terms.problem, 0, result.point, slopes);
    int zeros = 0;
    for (int j = 0; j < 8; j++) {
      double w = result.point[j];
      zeros += w == 0;
      assert_close(w == 0 ? fmax(fabs(slopes[j]) - 0.03, 0) : slopes[j] + 0.1 * w + copysign(0.03, w), 0,
                   1e-6);
    }
    assert_between(zeros, 1, 7);
  }
  pool_free(&terms.problem.pool);
}

/* Rosenbrock's valley as two terms, whose minimum is 0. */
static const char *valley(const double *x, const int64_t *rows, int64_t count, double *value,
                          double *gradient, void *) {
  for (int64_t i = 0; i < count; i++) {
    double residual = rows[i] ? 10 * (x[1] - x[0] * x[0]) : 1 - x[0];
    *value += residual * residual;
    if (!gradient) continue;
    gradient[0] += 2 * residual * (rows[i] ? -20 * x[0] : -1);
    gradient[1] += 2 * residual * (rows[i] ? 10 : 0);
  }
  return nullptr;
}

/* (x^2 - 2)^2, which no float64 makes 0. */
static const char *root_of_two(const double *x, const int64_t *, int64_t count, double *value,
                               double *gradient, void *) {
  *value = (double)count * pow(*x * *x - 2, 2);
  if (gradient) *gradient = (double)count * 4 * *x * (*x * *x - 2);
  return nullptr;
}

static void the_start_is_rank_zeros(void **) {
  lockstep_sum sum = {.parameters = 2, .rows = 2, .evaluate = valley};
  lockstep_options options = lockstep_default_options();
  double x[] = {world_rank() ? NAN : -1.2, 1};
  lockstep_error error;
  lockstep_check_gradient(MPI_COMM_WORLD, &sum, x, &error);
  assert_no_error(&error);
  lockstep_minimize(MPI_COMM_WORLD, &sum, &options, x, nullptr, &error);
  assert_no_error(&error);
  assert_all_close(x, ((double[]){1, 1}), 2, 1e-9);
  lockstep_check_gradient(MPI_COMM_WORLD, &sum, x, &error);
  assert_no_error(&error);
  /* So close a start has a tiny F, which must not set the level of rounding. */
  lockstep_sum shifted = {.parameters = 1, .rows = 1, .evaluate = root_of_two};
  lockstep_minimize(MPI_COMM_WORLD, &shifted, &options, (double[]){1.414213}, nullptr, &error);
  assert_no_error(&error);
  /* Starting at the optimum is no failure, and starting where F overflows is one. */
  for (options.method = LOCKSTEP_METHOD_AUTO; options.method <= LOCKSTEP_LBFGS; options.method++) {
    lockstep_minimize(MPI_COMM_WORLD, &sum, &options, (double[]){1, 1}, nullptr, &error);
    assert_no_error(&error);
    lockstep_minimize(MPI_COMM_WORLD, &sum, &options, (double[]){1e200, 1}, nullptr, &error);
    assert_error(&error, LOCKSTEP_FAILED, "not finite at the starting point");
  }
}

static void a_failure_on_one_rank_ends_all(void **) {
  struct terms terms;
  lockstep_sum sum = draw_sum(&terms, 4, false);
  for (lockstep_method method = LOCKSTEP_GD; method <= LOCKSTEP_LBFGS; method++)
    for (int call = 1; call < 400; call += 1 + call / 2) {
      terms.calls_left = is_last_rank() ? call : 0;
      lockstep_options options =
          options_from(&terms.problem, "method=%s epochs=3 log-gradient", lockstep_method_name(method));
      struct fit result = minimize(&sum, options);
      int left = terms.calls_left;
      MPI_Allreduce(MPI_IN_PLACE, &left, 1, MPI_INT, MPI_MAX, MPI_COMM_WORLD);
      if (left == 0) assert_error(&result.error, LOCKSTEP_FAILED, "the simulation blew up");
      assert_no_error(&result.error);
    }
  pool_free(&terms.problem.pool);
}

static void a_run_resumes_from_its_checkpoint(void **) {
  const char *const methods[] = {"lbfgs", "gd", "adam", "svrg", "saga"};
  struct terms terms;
  lockstep_sum sum = draw_sum(&terms, 4, true);
  for (int index = 0; index < COUNT_OF(methods); index++) {
    lockstep_options options =
        options_from(&terms.problem, "method=%s tol=0 max-steps=%d", methods[index], index < 2 ? 6 : 200);
    if (index == 2) options.schedule = LOCKSTEP_CONSTANT;
    const double *unbroken = minimize(&sum, options).point;
    options.checkpoint = methods[index];
    options.resume = true;
    options.max_steps /= 2;
    assert_int_equal(minimize(&sum, options).error.status, LOCKSTEP_OK);
    options.max_steps *= 2;
    assert_memory_equal(minimize(&sum, options).point, unbroken, (size_t)sum.parameters * sizeof(double));
    struct terms fewer;
    lockstep_sum other = draw_sum(&fewer, 3, true);
    struct fit refused = minimize(&other, options);
    assert_error(&refused.error, LOCKSTEP_INVALID, "4 parameters");
    pool_free(&fewer.problem.pool);
  }
  pool_free(&terms.problem.pool);
}

static void what_cannot_be_done_is_refused(void **) {
  struct terms terms;
  lockstep_sum sum = draw_sum(&terms, 4, false);
  const char *const cases[][2] = {{"method=saga memory=500", "--method svrg"},
                                  {"hidden=3", "takes no hidden"},
                                  {"init=model.h5", "the start is the point"},
                                  {"batch=3", "lbfgs does not take --batch"}};
  for (int index = 0; index < COUNT_OF(cases); index++) {
    struct fit result = minimize(&sum, options_from(&terms.problem, "%s", cases[index][0]));
    assert_error(&result.error, LOCKSTEP_INVALID, cases[index][1]);
  }
  lockstep_sum bad[] = {sum, sum, sum, sum};
  const char *const causes[] = {"no evaluate function", "has no rows", "the limit is",
                                "negative number of rows"};
  if (is_last_rank()) bad[0].evaluate = nullptr;
  bad[1].rows = 0;
  bad[2].rows = INT64_MAX;
  if (is_last_rank()) bad[3].rows = -1;
  for (int index = 0; index < COUNT_OF(bad); index++) {
    struct fit result = minimize(&bad[index], lockstep_default_options());
    assert_error(&result.error, LOCKSTEP_INVALID, causes[index]);
  }
  pool_free(&terms.problem.pool);
}

static void the_check_finds_a_wrong_gradient(void **) {
  for (int32_t columns = 4; columns <= 200; columns *= 50) {
    struct terms terms;
    lockstep_sum sum = draw_sum(&terms, columns, columns > 4);
    const double *point = problem_noise(&terms.problem, sum.parameters, 1, 1);
    lockstep_error error;
    lockstep_check_gradient(MPI_COMM_WORLD, &sum, point, &error);
    assert_no_error(&error);
    terms.wrong = 4;
    lockstep_check_gradient(MPI_COMM_WORLD, &sum, point, &error);
    assert_error(&error, LOCKSTEP_INVALID, "for parameter 3 ");
    terms.wrong = 0;
    terms.averages = true;
    lockstep_check_gradient(MPI_COMM_WORLD, &sum, point, &error);
    assert_error(&error, LOCKSTEP_INVALID, "not their mean");
    pool_free(&terms.problem.pool);
  }
}

int main() {
  const struct CMUnitTest tests[] = {cmocka_unit_test(each_method_takes_the_steps_of_a_linear_model),
                                     cmocka_unit_test(a_failure_on_one_rank_ends_all),
                                     cmocka_unit_test(a_run_resumes_from_its_checkpoint),
                                     cmocka_unit_test(what_cannot_be_done_is_refused),
                                     cmocka_unit_test(the_check_finds_a_wrong_gradient),
                                     cmocka_unit_test(with_no_step_each_method_finds_the_optimum),
                                     cmocka_unit_test(penalties_act_on_every_parameter),
                                     cmocka_unit_test(the_start_is_rank_zeros)};
  return run_mpi_tests(tests);
}
