/* Folds, patience and paths, against single fits in which the rows held out have weight 0. */
#include "support/fit.h"

#include "base/random.h"
#include "data/folds.h"
#include "objective/model.h"

#include <string.h>
#include <unistd.h>

constexpr int ROWS = 120;
constexpr int FOLDS = 3;
constexpr int POINTS = 4;

/* So few rows for its columns that it overfits. */
static struct problem drawn(lockstep_loss loss) {
  struct problem problem = {.loss = {.kind = loss},
                            .rows = ROWS,
                            .columns = 30,
                            .outputs = loss == LOCKSTEP_SOFTMAX ? 3 : 1,
                            .zeros = 0.6,
                            .weighted = true,
                            .offset = loss == LOCKSTEP_POISSON,
                            .seed = 7};
  problem_draw(&problem);
  return problem;
}

/* Every row's fold, as one process deals them. */
static const uint8_t *deal(struct problem *problem, struct fold_plan plan) {
  lockstep_options options = options_from(problem, "%s", "");
  lockstep_data *data = problem_data(problem, MPI_COMM_NULL, false, LOCKSTEP_F64, &options);
  lockstep_error error = {};
  struct folds folds;
  plan.key = random_key(options.seed, RANDOM_FOLDS);
  assert_true(folds_deal(&folds, data, plan, &problem->pool, &error));
  lockstep_data_free(data);
  return folds.of_row;
}

/* The problem with only the rows of one fold, or with only the others. */
static struct problem part_of(struct problem *problem, const uint8_t *folds, int fold, bool inside) {
  struct problem part = *problem;
  part.weights = problem_numbers(problem, ROWS);
  part.pool = (struct pool){};
  for (int row = 0; row < ROWS; row++)
    part.weights[row] = (folds[row] == fold) == inside ? row_weight(problem, row) : 0;
  return part;
}

static void folds_spread_each_class_evenly(void **) {
  struct problem problem = drawn(LOCKSTEP_SOFTMAX);
  problem.weights = nullptr;
  for (int row = 0; row < ROWS; row++) problem.labels[row] = row == 0 ? 2 : row % 6 == 0 || row == 1;
  const uint8_t *shuffled = deal(&problem, (struct fold_plan){.count = 5});
  const uint8_t *held = deal(&problem, (struct fold_plan){.count = 1, .fraction = 0.99});
  const uint8_t *ordered = deal(&problem, (struct fold_plan){.count = 5, .ordered = true});
  int in_fold[5] = {};
  int kept[3] = {};
  for (int row = 0, seen = 0; row < ROWS; row++) {
    kept[(int)problem.labels[row]] += held[row] == FOLD_KEPT;
    if (problem.labels[row] != 1) continue;
    in_fold[shuffled[row]]++;
    assert_int_equal(ordered[row], (99 + seen++) % 5);
  }
  for (int fold = 0; fold < 5; fold++) assert_int_equal(in_fold[fold], 4);
  for (int label = 0; label < 3; label++) assert_int_equal(kept[label], 1);
  assert_int_equal(shuffled[0], FOLD_KEPT);
  assert_memory_not_equal(shuffled, ordered, ROWS);
  pool_free(&problem.pool);
}

static void held_out_rows_do_not_train(void **) {
  struct problem problem = drawn(LOCKSTEP_SOFTMAX);
  const uint8_t *folds = deal(&problem, (struct fold_plan){.count = 1, .fraction = 0.25});
  struct problem kept = part_of(&problem, folds, 0, false);
  struct problem held = part_of(&problem, folds, 0, true);
  lockstep_options options = options_from(&problem, "tol=1e-13 standardize");
  struct fit truth = fit(&kept, MPI_COMM_NULL, false, &options);
  options.validation_fraction = 0.25;
  struct fit masked = fit(&problem, MPI_COMM_WORLD, true, &options);
  assert_close(masked.progress.objective, truth.progress.objective, 1e-12);
  assert_close(masked.progress.validation_loss, plain_objective(&held, 0, masked.point, nullptr), 1e-13);
  double correct = 0;
  for (int row = 0; row < ROWS; row++)
    correct += held.weights[row] * plain_row(&held, row, masked.point).correct;
  assert_close(masked.progress.validation_accuracy, correct / total_weight(&held), 1e-13);
  pool_free(&kept.pool);
  pool_free(&problem.pool);
}

struct watcher {
  volatile sig_atomic_t stop;
  double least_loss;
  int64_t best_step;
};

static void watch(const lockstep_event *event, void *context) {
  struct watcher *watcher = context;
  if (event->kind != LOCKSTEP_EVENT_PROGRESS) return;
  watcher->stop = 1;
  if (!(event->progress->validation_loss < watcher->least_loss)) return;
  watcher->least_loss = event->progress->validation_loss;
  watcher->best_step = event->progress->step;
}

/* Each launch with these options stops soon after its first evaluation. */
static lockstep_options interrupted(lockstep_options options, struct watcher *watcher) {
  if (world_rank() == 0) (void)unlink("state.h5");
  *watcher = (struct watcher){.least_loss = INFINITY};
  options.checkpoint = "state.h5";
  options.resume = true;
  options.stop = &watcher->stop;
  options.on_event = watch;
  options.context = watcher;
  return options;
}

static void patience_keeps_the_best_across_launches(void **) {
  struct problem problem = drawn(LOCKSTEP_LOGISTIC);
  lockstep_options options =
      options_from(&problem, "method=sgd step=1 batch=10 l2=0 epochs=100 validation-fraction=0.4 patience=3");
  struct fit whole = fit(&problem, MPI_COMM_WORLD, true, &options);
  assert_int_equal(whole.progress.stop, LOCKSTEP_STOP_PATIENCE);
  assert_int_equal(whole.progress.step, whole.progress.best_step + 3 * ROWS / 10);

  struct watcher watcher;
  lockstep_options broken = interrupted(options, &watcher);
  struct fit resumed = {.error.status = LOCKSTEP_INTERRUPTED};
  int launches = 0;
  for (; resumed.error.status == LOCKSTEP_INTERRUPTED && launches < 100; launches++) {
    watcher.stop = 0;
    resumed = try_fit(&problem, MPI_COMM_WORLD, true, &broken);
  }
  assert_no_error(&resumed.error);
  assert_true(launches > 2);
  assert_all_close(resumed.point, whole.point, problem.size, 0);
  MPI_Bcast(&watcher.best_step, 1, MPI_INT64_T, 0, MPI_COMM_WORLD);
  assert_int_equal(watcher.best_step, whole.progress.best_step);

  options.patience = 0;
  options.max_steps = whole.progress.best_step;
  struct fit shorter = fit(&problem, MPI_COMM_WORLD, true, &options);
  assert_all_close(shorter.point, whole.point, problem.size, 0);
  assert_close(shorter.progress.objective, whole.progress.objective, 0);
  assert_close(shorter.progress.validation_loss, whole.progress.validation_loss, 0);
  pool_free(&problem.pool);
}

struct search {
  lockstep_path_result result;
  double *point;
  int launches;
};

static void search_path(struct search *search, struct problem *problem, bool sparse,
                        const lockstep_options *options, lockstep_path_options path) {
  lockstep_data *data = problem_data(problem, MPI_COMM_WORLD, sparse, LOCKSTEP_F64, options);
  lockstep_model *model = nullptr;
  lockstep_error error = {.status = LOCKSTEP_INTERRUPTED};
  for (search->launches = 0; error.status == LOCKSTEP_INTERRUPTED && search->launches < 300;
       search->launches++) {
    if (options->context) ((struct watcher *)options->context)->stop = 0;
    lockstep_path(data, options, &path, &model, &search->result, &error);
  }
  assert_no_error(&error);
  search->point = memcpy(problem_numbers(problem, problem->size), model->parameters,
                         (size_t)problem->size * sizeof(double));
  lockstep_model_free(model);
  lockstep_data_free(data);
}

static struct fit single_fit(struct problem *problem, const char *words, const lockstep_path_point *point) {
  lockstep_options options = options_from(problem, "%s", words);
  options.l2 = point->l2;
  options.l1 = point->l1;
  options.validation_fraction = 0;
  if (point->steps) options.max_steps = point->steps;
  return fit(problem, MPI_COMM_NULL, false, &options);
}

static double single_score(struct problem *problem, const uint8_t *folds, int count, const char *words,
                           const lockstep_path_point *point) {
  double sum = 0;
  double weight = 0;
  for (int fold = 0; fold < count; fold++) {
    struct problem kept = part_of(problem, folds, fold, false);
    struct problem held = part_of(problem, folds, fold, true);
    sum += total_weight(&held) * plain_objective(&held, 0, single_fit(&kept, words, point).point, nullptr);
    weight += total_weight(&held);
    pool_free(&kept.pool);
  }
  return sum / weight;
}

static void check_path(lockstep_loss loss, bool sparse, lockstep_path_kind varies, const char *words) {
  struct problem problem = drawn(loss);
  lockstep_options options = options_from(&problem, "%s", words);
  struct fold_plan plan = {.count = options.validation_fraction > 0 ? 1 : FOLDS,
                           .fraction = options.validation_fraction};
  const uint8_t *folds = deal(&problem, plan);
  struct search search;
  search_path(
      &search, &problem, sparse, &options,
      (lockstep_path_options){.varies = varies, .count = POINTS, .folds = plan.count > 1 ? FOLDS : 0});
  const lockstep_path_point *points = search.result.points;
  const lockstep_path_point *best = &points[search.result.best];
  assert_int_equal(search.result.count, POINTS);
  for (const lockstep_path_point *point = points; point < points + POINTS; point++) {
    assert_close(point->validation_loss, single_score(&problem, folds, plan.count, words, point), 1e-4);
    assert_true(best->validation_loss <= point->validation_loss);
    if (plan.count > 1)
      assert_close(point->objective, single_fit(&problem, words, point).progress.objective, 1e-11);
  }
  struct fit refit = single_fit(&problem, words, best);
  assert_close(search.result.end.objective, refit.progress.objective, 1e-11);
  assert_int_equal(search.result.end.stop, refit.progress.stop);
  assert_all_close(search.point, refit.point, problem.size - problem.outputs, 1e-4);
  if (varies == LOCKSTEP_VARY_L1) { /* the first penalty is the weakest that leaves nothing */
    assert_int_equal(points[0].nonzeros, 0);
    struct fit weaker = single_fit(&problem, words, &(lockstep_path_point){.l1 = 0.99 * points[0].l1});
    assert_true(weaker.progress.objective < points[0].objective - 1e-10);
  }
  pool_free(&problem.pool);
}

static void paths_equal_single_fits(void **) {
  check_path(LOCKSTEP_SOFTMAX, false, LOCKSTEP_VARY_L2, "tol=1e-12");
  check_path(LOCKSTEP_LOGISTIC, true, LOCKSTEP_VARY_L2, "tol=1e-12 validation-fraction=0.3");
  check_path(LOCKSTEP_SQUARED, true, LOCKSTEP_VARY_L1, "tol=1e-12");
  check_path(LOCKSTEP_POISSON, false, LOCKSTEP_VARY_L1, "tol=1e-12");
  check_path(LOCKSTEP_LOGISTIC, false, LOCKSTEP_VARY_STEPS, "method=gd step=1 tol=0 max-steps=100");
  check_path(LOCKSTEP_SQUARED, true, LOCKSTEP_VARY_STEPS,
             "method=gd step=1 tol=0 max-steps=100 validation-fraction=0.3");
}

/* Each fit starts while the one before has lazy updates outstanding. */
static void lazy_paths_equal_dense_ones(void **) {
  struct problem problem = {.loss.kind = LOCKSTEP_LOGISTIC, .rows = 61, .columns = 200, .zeros = 0.97};
  problem_draw(&problem);
  lockstep_options options = options_from(&problem, "method=sgd step=0.5 batch=4 epochs=1 l2=0.05");
  struct search searches[2];
  for (int sparse = 0; sparse < 2; sparse++)
    search_path(&searches[sparse], &problem, sparse, &options,
                (lockstep_path_options){.varies = LOCKSTEP_VARY_L1, .count = 3, .folds = 2});
  for (int index = 0; index < 3; index++)
    assert_close(searches[1].result.points[index].objective, searches[0].result.points[index].objective,
                 1e-11);
  pool_free(&problem.pool);
}

static void check_resumed_path(const char *words, lockstep_path_options path) {
  struct problem problem = drawn(LOCKSTEP_LOGISTIC);
  lockstep_options options = options_from(&problem, "%s", words);
  struct search whole;
  struct search broken;
  struct watcher watcher;
  search_path(&whole, &problem, true, &options, path);
  options = interrupted(options, &watcher);
  search_path(&broken, &problem, true, &options, path);
  assert_true(broken.launches > 2);
  for (int again = 0; again < 2; again++) { /* a finished run gives its result once more */
    assert_int_equal(broken.result.end.step, whole.result.end.step);
    assert_int_equal(broken.result.end.stop, whole.result.end.stop);
    assert_all_close(broken.point, whole.point, problem.size, 0);
    for (int index = 0; index < path.count; index++)
      assert_close(broken.result.points[index].validation_loss, whole.result.points[index].validation_loss,
                   0);
    search_path(&broken, &problem, true, &options, path);
  }
  pool_free(&problem.pool);
}

static void paths_resume_to_the_bit(void **) {
  check_resumed_path("eval-every=3", (lockstep_path_options){.count = 4, .folds = 2});
  check_resumed_path("method=sgd batch=1 epochs=1 eval-every=100 validation-fraction=0.3",
                     (lockstep_path_options){.varies = LOCKSTEP_VARY_L1, .count = 3});
  check_resumed_path("max-steps=20 eval-every=9",
                     (lockstep_path_options){.varies = LOCKSTEP_VARY_STEPS, .count = 4, .folds = 2});
}

int main() {
  const struct CMUnitTest tests[] = {cmocka_unit_test(folds_spread_each_class_evenly),
                                     cmocka_unit_test(held_out_rows_do_not_train),
                                     cmocka_unit_test(patience_keeps_the_best_across_launches),
                                     cmocka_unit_test(paths_equal_single_fits),
                                     cmocka_unit_test(lazy_paths_equal_dense_ones),
                                     cmocka_unit_test(paths_resume_to_the_bit)};
  return run_mpi_tests(tests);
}
