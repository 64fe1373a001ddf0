/* With an explicit step, each named method is the textbook one, whether its steps are dense or lazy. */
#include "support/fit.h"
#include "support/recurrence.h"

static const char *const schedules[] = {"", "schedule=inverse", "schedule=inverse-sqrt warmup=4",
                                        "schedule=cosine", "schedule=constant warmup=9"};

static void check(struct problem *problem, const char *method, const char *variant, const char *schedule) {
  lockstep_options options =
      options_from(problem, "l2=0.05 epochs=4 tol=0 %s %s %s", method, variant, schedule);
  if (options.method != LOCKSTEP_GD) options.sampling = LOCKSTEP_CYCLIC;
  const double *truth = follow_recurrence(problem, &options);
  for (int sparse = 0; sparse < 2; sparse++) {
    struct fit result = fit(problem, MPI_COMM_NULL, sparse, &options);
    assert_all_close(result.point, truth, problem->size, 1e-11);
    for (int64_t j = 0; options.l1 > 0 && !options.average && j < problem->size; j++)
      assert_true((result.point[j] == 0) == (truth[j] == 0) || fabs(truth[j] - result.point[j]) < 1e-15);
  }
}

/* Each variant under each schedule, on every loss in turn. One problem in two is so sparse that a batch
 * touches few columns, and its steps are lazy where that is exact. */
static void check_variants(const char *method, const char *const *variants, int count) {
  for (int index = 0; index < 2 * count * COUNT_OF(schedules); index++) {
    lockstep_loss loss = (lockstep_loss)(LOCKSTEP_LOGISTIC + (index / 2 + index / 12) % 6);
    /* Without weights, thirds cancel in softmax's first gradient, and an adaptive rule would stretch the
     * rounding that is left by 1 / epsilon. */
    struct problem problem = {.loss.kind = loss,
                              .rows = 29,
                              .columns = index % 2 ? 60 : 5,
                              .outputs = loss == LOCKSTEP_SOFTMAX ? 3 : 1,
                              .zeros = index % 2 ? 0.95 : 0.2,
                              .weighted = index % 3 == 0 || loss == LOCKSTEP_SOFTMAX,
                              .offset = index % 7 == 0 && loss != LOCKSTEP_SOFTMAX,
                              .uneven = true,
                              .seed = (uint64_t)index};
    problem_draw(&problem);
    check(&problem, method, variants[index / 2 / COUNT_OF(schedules)],
          schedules[index / 2 % COUNT_OF(schedules)]);
    pool_free(&problem.pool);
  }
}

static void sgd(void **) {
  const char *const variants[] = {"batch=1",
                                  "batch=29",
                                  "batch=1000",
                                  "l2=0",
                                  "no-intercept",
                                  "average",
                                  "batch=1 batch-growth=1.7",
                                  "batch-growth=4 average",
                                  "l1=0.02",
                                  "l1=0.02 l2=0 average batch=1",
                                  "l1=0.01 standardize average step=0.003",
                                  "standardize step=0.003",
                                  "radius=0.1",
                                  "radius=0.03 average standardize step=0.003",
                                  "momentum=0.7",
                                  "momentum=0.7 nesterov average",
                                  "momentum=0.5 radius=0.1",
                                  "momentum=0.5 standardize no-intercept step=0.003"};
  check_variants("method=sgd step=0.08 batch=4", variants, COUNT_OF(variants));
}

static const char *const adaptive_variants[] = {"",
                                                "batch=1 l2=0",
                                                "l2=0 average standardize",
                                                "l2=0 weight-decay=0.4",
                                                "epsilon=0.01 batch-growth=2",
                                                "l1=0.02 epsilon=1e-3",
                                                "l2=0 l1=0.02",
                                                "l2=0 l1=0.005 weight-decay=0.3 average standardize",
                                                "no-intercept average"};

static void adagrad(void **) {
  check_variants("method=adagrad step=0.1 batch=3", adaptive_variants, COUNT_OF(adaptive_variants));
}

static void adam(void **) {
  check_variants("method=adam step=0.03 batch=3", adaptive_variants, COUNT_OF(adaptive_variants));
  check_variants("method=adam step=0.03 batch=3", (const char *[]){"beta1=0.5 beta2=0.9"}, 1);
}

static void adamax(void **) {
  check_variants("method=adamax step=0.03 batch=3", adaptive_variants, COUNT_OF(adaptive_variants));
  check_variants("method=adamax step=0.03 batch=3", (const char *[]){"beta1=0 beta2=0.8"}, 1);
}

static void variance_reduction(void **) {
  const char *const variants[] = {"batch=1",        "l2=0 no-intercept",
                                  "batch-growth=2", "l1=0.02 batch=1",
                                  "l1=0.03 l2=0",   "l1=0.01 standardize step=0.003",
                                  "radius=0.1",     "radius=0.03 l2=0 standardize step=0.003"};
  check_variants("method=svrg step=0.08 batch=4", variants, COUNT_OF(variants));
  check_variants("method=sag step=0.08 batch=4", variants, COUNT_OF(variants));
  check_variants("method=saga step=0.08 batch=4", variants, COUNT_OF(variants));
}

static void gd(void **) {
  const char *const variants[] = {"", "l1=0.02", "radius=0.1 no-intercept", "standardize l1=0.01 step=0.1"};
  check_variants("method=gd step=0.5", variants, COUNT_OF(variants));
}

/* Runs long enough, or with decay steep enough, that the lazy clock is wound back many times. */
static void lazy_steps_through_many_flushes(void **) {
  const char *const variants[] = {"l2=0.01",
                                  "l2=1.5",
                                  "l2=1.9999999",
                                  "l2=2 average",
                                  "l2=0.3 average",
                                  "l2=0.1 l1=0.003",
                                  "l2=0 l1=0.01 average",
                                  "l2=0 radius=3",
                                  "l2=2 radius=0.1",
                                  "l2=0 radius=0.001",
                                  "l2=0 radius=1e-9 average",
                                  "method=saga l2=0 radius=0.5",
                                  "method=svrg l2=0 radius=0.001"};
  struct problem problem = {.loss.kind = LOCKSTEP_LOGISTIC, .rows = 101, .columns = 900, .zeros = 0.99};
  problem_draw(&problem);
  for (int index = 0; index < COUNT_OF(variants); index++)
    check(&problem, "method=sgd step=0.5 batch=1", variants[index], "");
  pool_free(&problem.pool);
}

int main() {
  const struct CMUnitTest tests[] = {cmocka_unit_test(sgd),
                                     cmocka_unit_test(adagrad),
                                     cmocka_unit_test(adam),
                                     cmocka_unit_test(adamax),
                                     cmocka_unit_test(variance_reduction),
                                     cmocka_unit_test(gd),
                                     cmocka_unit_test(lazy_steps_through_many_flushes)};
  return cmocka_run_group_tests(tests, nullptr, nullptr);
}
