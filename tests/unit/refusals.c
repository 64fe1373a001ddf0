/* Options that make no sense together are refused with the reason, and a diverged run is an error. */
#include "support/files.h"
#include "support/fit.h"

static void senseless_combinations(void **) {
  const char *const cases[][2] = {{"method=lbfgs batch=4", "lbfgs does not take --batch"},
                                  {"method=gd batch-growth=2", "gd does not take --batch-growth"},
                                  {"method=gd sampling=cyclic", "gd does not take --sampling"},
                                  {"method=lbfgs step=0.1", "line search"},
                                  {"schedule=cosine", "auto does not take --schedule"},
                                  {"method=lbfgs warmup=3", "lbfgs does not take --warmup"},
                                  {"method=adam momentum=0.9", "adam does not take --momentum"},
                                  {"method=saga average", "saga does not take --average"},
                                  {"method=sgd backtrack", "sgd does not take --backtrack"},
                                  {"method=svrg norm=1", "svrg does not take --norm"},
                                  {"method=adagrad beta1=0.5", "adagrad does not take --beta1"},
                                  {"method=sgd epsilon=0.1", "sgd does not take --epsilon"},
                                  {"method=sgd weight-decay=0.1", "the same as --l2"},
                                  {"method=adam radius=1", "not Euclidean"},
                                  {"method=lbfgs radius=1", "not Euclidean"},
                                  {"delta=2", "--delta needs --loss huber"},
                                  {"checkpoint-every=5", "--checkpoint-every needs --checkpoint"},
                                  {"checkpoint-every=5m", "--checkpoint-every needs --checkpoint"},
                                  {"method=sgd nesterov", "--nesterov needs --momentum"},
                                  {"method=sgd momentum=0.9 l1=0.1", "--momentum does not go with --l1"},
                                  {"method=sgd radius=1 l1=0.1", "not both"},
                                  {"method=gd norm=1 l1=0.1", "need --norm 2"},
                                  {"method=gd norm=inf radius=1", "need --norm 2"},
                                  {"method=gd schedule=cosine", "spans a budget"},
                                  {"method=saga schedule=cosine", "spans a budget"},
                                  {"method=sgd step=0.5 l2=2.1", "flip the sign"},
                                  {"method=gd step=0.5 l2=2.1", "flip the sign"},
                                  {"method=saga step=21", "flip the sign"},
                                  {"method=adam step=0.5 weight-decay=3", "flip the sign"}};
  struct problem problem = {.loss.kind = LOCKSTEP_LOGISTIC, .rows = 20, .columns = 3};
  problem_draw(&problem);
  for (int index = 0; index < COUNT_OF(cases); index++) {
    lockstep_options options = options_from(&problem, "%s", cases[index][0]);
    struct fit result = try_fit(&problem, MPI_COMM_NULL, false, &options);
    assert_error(&result.error, LOCKSTEP_INVALID, cases[index][1]);
    assert_null(result.point);
  }
  pool_free(&problem.pool);
}

/* Under a huge l2 the optimum is close to -gradient / l2, which a step of its own choosing must not pass. */
static void a_chosen_step_never_flips_the_weights(void **) {
  struct problem problem = {.loss.kind = LOCKSTEP_LOGISTIC, .rows = 200, .columns = 3};
  problem_draw(&problem);
  double gradient[4];
  plain_objective(&problem, 0, (double[4]){}, gradient);
  for (int variant = 0; variant < 8; variant++) {
    lockstep_options options =
        options_from(&problem, "method=sgd l2=1e6 batch=200 no-intercept max-steps=%d", variant / 2 + 1);
    const double *point = fit(&problem, MPI_COMM_NULL, variant % 2, &options).point;
    for (int j = 0; j < 3; j++) {
      double share = point[j] / (-gradient[j] / 1e6);
      assert_true(share > 0 && share < 1.001);
    }
  }
  pool_free(&problem.pool);
}

static void divergence_is_an_error_and_leaves_no_model(void **) {
  const struct {
    lockstep_loss loss;
    const char *words;
  } cases[] = {{LOCKSTEP_SQUARED, "method=sgd step=50 batch=1"},
               {LOCKSTEP_SQUARED, "method=sgd step=50 batch=1 l1=0.1 eval-every=0"},
               {LOCKSTEP_SQUARED, "method=sgd step=50 batch=1 average"},
               {LOCKSTEP_SQUARED, "method=sgd step=3 batch=60"}, /* far off, but still finite */
               {LOCKSTEP_POISSON, "method=sgd step=100 momentum=0.9"},
               {LOCKSTEP_LOGISTIC, "method=adam step=1e5"},
               {LOCKSTEP_SQUARED, "method=gd step=5"},
               {LOCKSTEP_SQUARED, "method=svrg step=50"},
               {LOCKSTEP_SQUARED, "method=saga step=50"}};
  for (int index = 0; index < 2 * COUNT_OF(cases); index++) {
    struct problem problem = {.loss.kind = cases[index / 2].loss, .rows = 60, .columns = 40, .zeros = 0.9};
    problem_draw(&problem);
    lockstep_options options = options_from(&problem, "l2=0 %s", cases[index / 2].words);
    options.output = "model.h5";
    struct fit result = try_fit(&problem, MPI_COMM_NULL, index % 2, &options);
    assert_error(&result.error, LOCKSTEP_FAILED, "diverged");
    assert_null(result.point);
    assert_int_equal(files_here(), 0);
    pool_free(&problem.pool);
  }
}

/* Warm-up makes the first steps short enough to be sound, and the later ones too long. */
static void divergence_spares_the_last_good_checkpoint(void **) {
  struct problem problem = {.loss.kind = LOCKSTEP_SQUARED, .rows = 60, .columns = 5};
  problem_draw(&problem);
  lockstep_options options = options_from(
      &problem,
      "method=sgd l2=0 batch=60 step=20 warmup=200 max-steps=400 checkpoint=state.h5 checkpoint-every=8");
  struct fit result = try_fit(&problem, MPI_COMM_NULL, false, &options);
  assert_error(&result.error, LOCKSTEP_FAILED, "diverged");
  options.resume = true;
  options.max_steps = 1;
  result = fit(&problem, MPI_COMM_NULL, false, &options);
  assert_between(result.progress.step, 8, 100);
  assert_true(result.progress.objective < 100 * plain_objective(&problem, 0, (double[6]){}, nullptr));
  pool_free(&problem.pool);
}

int main() {
  const struct CMUnitTest tests[] = {cmocka_unit_test(senseless_combinations),
                                     cmocka_unit_test(a_chosen_step_never_flips_the_weights),
                                     test_in_own_folder(divergence_is_an_error_and_leaves_no_model),
                                     test_in_own_folder(divergence_spares_the_last_good_checkpoint)};
  return cmocka_run_group_tests(tests, nullptr, nullptr);
}
