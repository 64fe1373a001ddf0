/* The number of ranks and threads, and the form of the rows, change the time and not the answer. */
#include "data/shard.h"
#include "support/fit.h"

#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <unistd.h>

static const struct {
  const char *words;
  const char *step; /* an explicit one */
} methods[] = {{"method=sgd", "step=0.1"},
               {"method=sgd sampling=random l1=0.002 average", "step=0.1"},
               {"method=sgd sampling=cyclic momentum=0.8 nesterov radius=0.7", "step=0.03"},
               {"method=sgd standardize batch-growth=1.5 warmup=10", "step=0.005"},
               {"method=adagrad l2=0", "step=0.1"},
               {"method=adam weight-decay=0.01", "step=0.01"},
               {"method=adamax", "step=0.01"},
               {"method=svrg", "step=0.1"},
               {"method=sag", "step=0.05"},
               {"method=saga sampling=random l1=0.002", "step=0.1"},
               {"method=gd", "step=0.5"},
               {"method=gd norm=1 backtrack", "step=9"}};

/* The whole communicator on uneven shares, against one process with one thread. */
static void check_against_one_rank(struct problem *problem, bool sparse, lockstep_options options,
                                   bool same_form) {
  struct fit alone = fit(problem, MPI_COMM_NULL, same_form && sparse, &options);
  options.threads = 2;
  struct fit together = fit(problem, MPI_COMM_WORLD, sparse, &options);
  assert_all_close(together.point, alone.point, problem->size, 1e-9);
  assert_close(together.progress.objective, alone.progress.objective, 1e-9);
  assert_int_equal(together.progress.step, alone.progress.step);
  assert_true(alone.progress.objective <
              plain_objective(problem, 0, problem_numbers(problem, problem->size), nullptr));
}

static void check_every_method(struct problem problem, bool sparse, const char *budget) {
  problem_draw(&problem);
  for (int index = 0; index < COUNT_OF(methods); index++)
    for (int chosen = 0; chosen < 2; chosen++) {
      lockstep_options options = options_from(&problem, "tol=0 %s %s %s", budget, methods[index].words,
                                              chosen ? "" : methods[index].step);
      if (options.method == LOCKSTEP_GD) options.batch = 0;
      /* An explicit step also gives sparse rows the answer of dense ones; auto may scale them otherwise. */
      check_against_one_rank(&problem, sparse, options, chosen);
    }
  pool_free(&problem.pool);
}

static void dense_rows(void **) {
  check_every_method((struct problem){.loss.kind = LOCKSTEP_SOFTMAX,
                                      .rows = 401,
                                      .columns = 9,
                                      .outputs = 3,
                                      .weighted = true,
                                      .uneven = true},
                     false, "batch=32 epochs=3");
}

static void sparse_rows(void **) {
  check_every_method(
      (struct problem){
          .loss.kind = LOCKSTEP_LOGISTIC, .rows = 401, .columns = 500, .zeros = 0.99, .offset = true},
      true, "batch=32 epochs=3");
}

/* Batches large enough that threads share both the rows and the buckets of touched columns. */
static void large_lazy_batches(void **) {
  struct problem problem = {
      .loss.kind = LOCKSTEP_SOFTMAX, .rows = 620, .columns = 3000, .outputs = 9, .zeros = 0.999};
  problem_draw(&problem);
  const char *const words[] = {"sgd", "sgd radius=0.1 average", "saga l1=1e-4", "adagrad l1=1e-4 step=0.1"};
  for (int index = 0; index < COUNT_OF(words); index++)
    check_against_one_rank(&problem, true,
                           options_from(&problem, "tol=0 batch=450 epochs=2 step=1 method=%s", words[index]),
                           false);
  pool_free(&problem.pool);
}

static void columns_far_from_zero(void **) {
  struct problem problem = {.loss.kind = LOCKSTEP_LOGISTIC, .rows = 401, .columns = 5};
  problem_draw(&problem);
  for (int64_t row = 0; row < problem.rows; row++) {
    problem.x[row * problem.columns] = 1e3 + problem.x[row * problem.columns] * 0.03;
    problem.x[row * problem.columns + 1] = 7;
  }
  for (int index = 0; index < COUNT_OF(methods); index++) {
    lockstep_options options = options_from(&problem, "tol=0 epochs=3 %s", methods[index].words);
    check_against_one_rank(&problem, index % 2, options, true);
  }
  pool_free(&problem.pool);
}

/* Cyclic batches of 15 hold five rows of each class, so the intercepts' first gradient is 0 but for rounding.
 */
static void a_first_batch_that_cancels(void **) {
  struct problem problem = {.loss.kind = LOCKSTEP_SOFTMAX, .rows = 150, .columns = 4, .outputs = 3};
  problem_draw(&problem);
  for (int row = 0; row < problem.rows; row++) problem.labels[row] = row % 3;
  const char *const names[] = {"adagrad", "adam", "adamax"};
  for (int index = 0; index < COUNT_OF(names); index++) {
    lockstep_options options =
        options_from(&problem, "method=%s step=0.5 batch=15 sampling=cyclic max-steps=1", names[index]);
    const double *point = fit(&problem, MPI_COMM_WORLD, false, &options).point;
    assert_all_close(point + problem.size - 3, problem_numbers(&problem, 3), 3, 1e-15);
  }
  pool_free(&problem.pool);
}

/* Line searches amplify rounding, so these agree in F to the tolerance. */
static void line_searched_methods(void **) {
  struct problem problem = {
      .loss.kind = LOCKSTEP_POISSON, .rows = 401, .columns = 30, .zeros = 0.7, .weighted = true};
  problem_draw(&problem);
  const char *const names[] = {"auto", "lbfgs", "gd"};
  for (int index = 0; index < 2 * COUNT_OF(names); index++) {
    lockstep_options options = options_from(&problem, "method=%s tol=1e-10 threads=2", names[index / 2]);
    struct fit together = fit(&problem, MPI_COMM_WORLD, index % 2, &options);
    assert_int_equal(together.progress.stop, LOCKSTEP_CONVERGED);
    assert_memory_equal(fit(&problem, MPI_COMM_WORLD, index % 2, &options).point, together.point,
                        (size_t)problem.size * sizeof(double));
    options.threads = 1;
    assert_close(together.progress.objective,
                 fit(&problem, MPI_COMM_NULL, false, &options).progress.objective, 1e-10);
  }
  pool_free(&problem.pool);
}

/* Threads share a batch only when it is this large. */
static void threads_and_repeats(void **) {
  struct problem problem = {.loss.kind = LOCKSTEP_LOGISTIC, .rows = 6000, .columns = 60, .zeros = 0.5};
  problem_draw(&problem);
  for (int sparse = 0; sparse < 2; sparse++) {
    lockstep_options options = options_from(&problem, "method=adam batch=3000 epochs=3");
    check_against_one_rank(&problem, sparse, options, true);
    options.threads = 2;
    const double *first = fit(&problem, MPI_COMM_WORLD, sparse, &options).point;
    assert_memory_equal(fit(&problem, MPI_COMM_WORLD, sparse, &options).point, first,
                        (size_t)problem.size * sizeof(double));
    options.seed++;
    assert_true(fabs(fit(&problem, MPI_COMM_WORLD, sparse, &options).point[0] - first[0]) > 1e-7);
  }
  pool_free(&problem.pool);
}

static void fewer_rows_than_ranks(void **) {
  struct problem problem = {.loss.kind = LOCKSTEP_SQUARED, .rows = 3, .columns = 40, .zeros = 0.8};
  problem_draw(&problem);
  for (int index = 0; index < COUNT_OF(methods); index++) {
    lockstep_options options =
        options_from(&problem, "tol=0 epochs=5 %s %s", methods[index].words, methods[index].step);
    check_against_one_rank(&problem, index % 2, options, false);
  }
  pool_free(&problem.pool);
}

static void rows_sorted_by_label_train_as_well(void **) {
  struct problem mixed = {.loss.kind = LOCKSTEP_LOGISTIC, .rows = 3000, .columns = 6};
  struct problem sorted = mixed;
  problem_draw(&mixed);
  problem_draw(&sorted);
  int64_t place = 0;
  for (int label = 0; label < 2; label++)
    for (int64_t row = 0; row < mixed.rows; row++) {
      if (mixed.labels[row] != label) continue;
      memcpy(sorted.x + place * mixed.columns, mixed.x + row * mixed.columns,
             (size_t)mixed.columns * sizeof(double));
      sorted.labels[place++] = label;
    }
  lockstep_options options = options_from(&mixed, "method=sgd batch=32 epochs=4");
  assert_close(fit(&sorted, MPI_COMM_WORLD, false, &options).progress.objective,
               fit(&mixed, MPI_COMM_NULL, false, &options).progress.objective, 1e-3);
  pool_free(&mixed.pool);
  pool_free(&sorted.pool);
}

static void split_messages_give_the_same_answer(void **) {
  struct problem problem = {.loss.kind = LOCKSTEP_LOGISTIC, .rows = 60, .columns = 300, .zeros = 0.98};
  problem_draw(&problem);
  lockstep_options options = options_from(&problem, "method=sgd step=0.3 batch=6 epochs=1");
  for (int sparse = 0; sparse < 2; sparse++) {
    lockstep_data *data = problem_data(&problem, MPI_COMM_WORLD, sparse, LOCKSTEP_F64, &options);
    data->comm.message_limit = 101;
    lockstep_error error;
    lockstep_model *model = nullptr;
    assert_int_equal(lockstep_train(data, &options, &model, nullptr, &error), LOCKSTEP_OK);
    assert_all_close(lockstep_model_layer(model, 0), fit(&problem, MPI_COMM_NULL, false, &options).point,
                     problem.size, 1e-12);
    lockstep_model_free(model);
    lockstep_data_free(data);
  }
  pool_free(&problem.pool);
}

static void ranks_whose_parameters_differ_are_caught(void **) {
  struct problem problem = {.loss.kind = LOCKSTEP_SQUARED, .rows = 20, .columns = 3};
  problem_draw(&problem);
  lockstep_options options = options_from(&problem, "method=sgd step=0.1");
  if (world_rank() == world_size() - 1) options.step *= 1 + 1e-12;
  struct fit result = try_fit(&problem, MPI_COMM_WORLD, false, &options);
  if (world_size() > 1) assert_error(&result.error, LOCKSTEP_FAILED, "no longer hold the same parameters");
  assert_no_error(&result.error);
  pool_free(&problem.pool);
}

#ifndef __SANITIZE_ADDRESS__ /* whose shadow memory leaves no address space to limit */
static void no_memory_on_the_last_rank_ends_all(void **) {
  const int64_t starts[] = {0, 1, 2};
  lockstep_rows rows = {.count = 2,
                        .columns = 1 << 22,
                        .precision = LOCKSTEP_F64,
                        .values = (double[]){1, 1},
                        .starts = starts,
                        .indices = (int32_t[]){0, 1},
                        .labels = (double[]){0, 1}};
  lockstep_options options = lockstep_default_options();
  options.threads = 1;
  options.max_steps = 1;
  lockstep_error error;
  lockstep_data *data = nullptr;
  assert_int_equal(lockstep_data_wrap(MPI_COMM_WORLD, &rows, &options, nullptr, &data, &error), LOCKSTEP_OK);
  char pages[32] = {};
  FILE *sizes = must_open("/proc/self/statm", "r");
  assert_non_null(fgets(pages, sizeof pages, sizes));
  assert_int_equal(fclose(sizes), 0);
  struct rlimit before;
  getrlimit(RLIMIT_AS, &before);
  /* A vector takes 32 MB, so these give out while the model, the objective and the method are made. */
  for (rlim_t room = 16 << 20; room < 128 << 20; room += 32 << 20)
    for (options.method = LOCKSTEP_METHOD_AUTO; options.method <= LOCKSTEP_LBFGS; options.method += 3) {
      struct rlimit tight = {strtoul(pages, nullptr, 10) * (rlim_t)getpagesize() + room, before.rlim_max};
      if (data->comm.rank == data->comm.size - 1) setrlimit(RLIMIT_AS, &tight);
      lockstep_train(data, &options, nullptr, nullptr, &error);
      setrlimit(RLIMIT_AS, &before);
      assert_error(&error, LOCKSTEP_FAILED, "memory");
    }
  lockstep_data_free(data);
}
#endif

int main() {
  const struct CMUnitTest tests[] = {cmocka_unit_test(dense_rows),
                                     cmocka_unit_test(sparse_rows),
                                     cmocka_unit_test(large_lazy_batches),
                                     cmocka_unit_test(columns_far_from_zero),
                                     cmocka_unit_test(a_first_batch_that_cancels),
                                     cmocka_unit_test(line_searched_methods),
                                     cmocka_unit_test(threads_and_repeats),
                                     cmocka_unit_test(fewer_rows_than_ranks),
#ifndef __SANITIZE_ADDRESS__
                                     cmocka_unit_test(no_memory_on_the_last_rank_ends_all),
#endif
                                     cmocka_unit_test(rows_sorted_by_label_train_as_well),
                                     cmocka_unit_test(split_messages_give_the_same_answer),
                                     cmocka_unit_test(ranks_whose_parameters_differ_are_caught)};
  return run_mpi_tests(tests);
}
