/* Work over every row of a streamed shard gives what it gives on resident rows, in the room of one block. */
#include "data/folds.h"
#include "solve/curvature/hessian.h"
#include "support/fixture.h"

constexpr int ROWS = 6000;
constexpr int COLUMNS = 5;
constexpr int LITTLE_MEMORY = 128 << 10;

/* Sorted by class, with a column whose mean dwarfs its spread. */
static void write_rows(int classes, enum matrix_form form, struct pool *pool) {
  struct truth truth = truth_draw(pool, 1, ROWS, COLUMNS, 0.7);
  for (int64_t row = 0; row < ROWS; row++) {
    int64_t class = row * classes / ROWS;
    truth.labels[row] = (double)class;
    truth.values[row * COLUMNS] += 1e5;
  }
  truth_write("data.h5", truth, form);
}

static lockstep_options options_for(int classes, int64_t memory) {
  lockstep_options options = lockstep_default_options();
  options.loss = classes > 2 ? LOCKSTEP_SOFTMAX : LOCKSTEP_LOGISTIC;
  options.standardize = true;
  options.memory = memory;
  return options;
}

static struct hessian whole_hessian(lockstep_options options, struct pool *pool) {
  lockstep_error error = {};
  lockstep_data *data = open_alone("data.h5", options, nullptr);
  assert_int_equal(data->shard.block_count > 3, options.memory > 0);
  struct objective objective = {};
  assert_true(linear_open(&objective, data, &options, &error));
  double *point = objective_vector(&objective, pool, &error);
  for (int64_t j = objective.outputs; j < objective.size; j++) point[j] = 0.01 * sin((double)j);
  struct run run = {.options = &options, .objective = &objective, .comm = objective.comm, .threads = 1};
  struct survey survey;
  struct survey_plan plan = {.whole = true, .couplings = objective.outputs > 1};
  assert_true(survey_take(&survey, &run, point, plan, &error));
  assert_true(survey.weighing->longest <= data->shard.block_starts[1]);
  assert_close(survey.count, ROWS, 0);
  struct hessian hessian = {.column_count = COLUMNS, .output = ALL_OUTPUTS, .rows = ROWS};
  hessian_create(&hessian, &survey, &objective, pool, &error);
  assert_true(hessian_assemble(&hessian, &survey, &objective, 0.1, &error));
  assert_true(hessian_is_exact(&hessian, &survey, &objective));
  survey_free(&survey);
  objective_close(&objective);
  lockstep_data_free(data);
  return hessian;
}

/* Its centre, its damping and its standardised penalty check the columns' moments too. */
static void a_hessian_is_summed_in_pieces(void **) {
  for (int variant = 0; variant < 4; variant++) {
    struct pool pool = {};
    int classes = 2 + variant % 2;
    write_rows(classes, variant < 2 ? FORM_DENSE : FORM_CSR, &pool);
    struct hessian resident = whole_hessian(options_for(classes, 0), &pool);
    struct hessian streamed = whole_hessian(options_for(classes, LITTLE_MEMORY), &pool);
    for (int j = 0; j < COLUMNS; j++) assert_close(streamed.centre[j], resident.centre[j], 1e-12);
    for (int64_t i = 0; i < resident.order; i++)
      for (int64_t j = 0; j <= i; j++)
        assert_close(streamed.matrix[i * resident.stride + j], resident.matrix[i * resident.stride + j],
                     1e-9);
    pool_free(&pool);
  }
}

static void folds_are_even_among_more_classes_than_a_byte_holds(void **) {
  constexpr int CLASSES = 300;
  constexpr int FOLDS = 4;
  struct pool pool = {};
  lockstep_error error = {};
  write_rows(CLASSES, FORM_DENSE, &pool);
  lockstep_data *data = open_alone("data.h5", options_for(CLASSES, LITTLE_MEMORY), nullptr);
  struct folds folds;
  assert_true(folds_deal(&folds, data, (struct fold_plan){.count = FOLDS}, &pool, &error));
  int counts[CLASSES][FOLDS] = {};
  for (int32_t row = 0; row < ROWS; row++)
    counts[shard_global_row(&data->shard, row) * CLASSES / ROWS][folds.of_row[row]]++;
  for (int class = 0; class < CLASSES; ++class)
    for (int fold = 0; fold < FOLDS; fold++) assert_int_equal(counts[class][fold], ROWS / CLASSES / FOLDS);
  lockstep_data_free(data);
  pool_free(&pool);
}

int main() {
  const struct CMUnitTest tests[] = {cmocka_unit_test(a_hessian_is_summed_in_pieces),
                                     cmocka_unit_test(folds_are_even_among_more_classes_than_a_byte_holds)};
  return cmocka_run_group_tests(tests, nullptr, nullptr);
}
