/* Networks against plain loops, finite differences, and themselves on one process. */
#include "support/fit.h"

#include "api/training.h"
#include "base/random.h"
#include "base/vector.h"

constexpr int MOST_UNITS = 64;

static const lockstep_loss LOSSES[] = {LOCKSTEP_LOGISTIC, LOCKSTEP_SOFTMAX, LOCKSTEP_SQUARED,
                                       LOCKSTEP_HUBER,    LOCKSTEP_POISSON, LOCKSTEP_SQUARED_HINGE};

/* Enough rows for several pieces. With half of the values zero, some columns are centred and some are not. */
static struct problem drawn(lockstep_loss loss) {
  struct problem problem = {.loss = {.kind = loss},
                            .rows = 700,
                            .columns = 9,
                            .outputs = loss == LOCKSTEP_SOFTMAX ? 3 : 1,
                            .zeros = 0.5,
                            .weighted = true,
                            .offset = true,
                            .uneven = true,
                            .seed = loss};
  problem_draw(&problem);
  return problem;
}

/* The last layer is a linear model of the last hidden one. */
static double plain_loss(const struct problem *problem, const struct layers *layers, const double *parameters,
                         int64_t row) {
  double units[2][MOST_UNITS];
  struct problem last = *problem;
  last.x = problem->x + row * problem->columns;
  for (int layer = 0; layer < layers->count - 1; layer++) {
    const double *weights = parameters + layer_start(layers, layer);
    int32_t width = layers->widths[layer + 1];
    for (int k = 0; k < width; k++) {
      double sum = 0;
      for (int64_t j = 0; j <= last.columns; j++) sum += row_entry(&last, 0, j) * weights[j * width + k];
      units[layer % 2][k] = fmax(sum, 0);
    }
    last.x = units[layer % 2];
    last.columns = width;
  }
  last.labels += row;
  if (last.offsets) last.offsets += row;
  return plain_row(&last, 0, parameters + layer_start(layers, layers->count - 1)).loss;
}

static double plain_value(const struct problem *problem, const struct layers *layers, double l2,
                          const double *parameters) {
  long double value = 0; /* differences of it must outlast thousands of additions */
  for (int64_t row = 0; row < problem->rows; row++)
    value += row_weight(problem, row) * plain_loss(problem, layers, parameters, row);
  value /= total_weight(problem);
  for (int layer = 0; layer < layers->count; layer++)
    for (int64_t j = layer_start(layers, layer);
         j < layer_start(layers, layer + 1) - layers->widths[layer + 1]; j++)
      value += l2 / 2 * parameters[j] * parameters[j];
  return (double)value;
}

static double plain_at(struct problem *problem, const struct training *training, const double *point) {
  const struct objective *objective = &training->objective;
  return plain_value(problem, &training->model->layers, objective->l2,
                     objective_parameters(objective, point, problem_numbers(problem, objective->size)));
}

static void check_gradient(struct problem *problem, bool sparse, lockstep_precision precision,
                           const char *words) {
  lockstep_options options = options_from(problem, "l2=0.01 %s", words);
  lockstep_data *data = problem_data(problem, MPI_COMM_WORLD, sparse, precision, &options);
  lockstep_error error = {};
  struct training training = {};
  assert_true(training_open(&training, data, &options, (struct fold_plan){}, &error));
  struct objective *objective = &training.objective;
  assert_int_equal(objective->precision, precision);
  double *point = problem_noise(problem, objective->size, 0.4, 1);
  double *gradient = objective_vector(objective, &problem->pool, &error);
  double *moved = problem_numbers(problem, objective->size);
  double value = 0;
  assert_true(objective_at(objective, point, gradient, &value, &error));
  assert_close(value, plain_at(problem, &training, point), precision == LOCKSTEP_F64 ? 1e-13 : 1e-6);
  for (uint64_t key = 2; key < 6; key++) {
    const double nudge = 0x1p-28;
    const double *direction = problem_noise(problem, objective->size, 1, key);
    vector_mix(1, 1, point, nudge, direction, objective->size, moved);
    double rise = plain_at(problem, &training, moved);
    vector_mix(1, 1, point, -nudge, direction, objective->size, moved);
    rise -= plain_at(problem, &training, moved);
    assert_close(vector_dot(1, gradient, direction, objective->size), rise / (2 * nudge), 2e-6);
  }
  training_close(&training, nullptr);
  lockstep_data_free(data);
}

static void gradients_match_finite_differences(void **) {
  for (int index = 0; index < COUNT_OF(LOSSES); index++) {
    struct problem problem = drawn(LOSSES[index]);
    for (int sparse = 0; sparse < 2; sparse++) {
      check_gradient(&problem, sparse, index % 2 ? LOCKSTEP_F32 : LOCKSTEP_F64, "hidden=5,3");
      check_gradient(&problem, sparse, index % 2 ? LOCKSTEP_F64 : LOCKSTEP_F32, "hidden=4 step=0.1");
    }
    pool_free(&problem.pool);
  }
}

/* Wide enough that zeros are skipped, and that threads share the first layer by its inputs. */
static void a_wide_layer_has_the_same_gradient(void **) {
  struct problem problem = {.loss = {.kind = LOCKSTEP_LOGISTIC}, .rows = 150, .columns = 203, .zeros = 0.6};
  problem_draw(&problem);
  check_gradient(&problem, false, LOCKSTEP_F64, "hidden=64,33 threads=3");
  check_gradient(&problem, false, LOCKSTEP_F64, "hidden=64,33 threads=2 step=0.1");
  check_gradient(&problem, false, LOCKSTEP_F32, "hidden=64,33 threads=2 step=0.1");
  pool_free(&problem.pool);
}

static lockstep_model *train(struct problem *problem, MPI_Comm comm, bool sparse, const char *words,
                             lockstep_progress *end) {
  lockstep_options options = options_from(problem, "%s", words);
  lockstep_data *data = problem_data(problem, comm, sparse, LOCKSTEP_F64, &options);
  lockstep_model *model = nullptr;
  lockstep_error error;
  lockstep_train(data, &options, &model, end, &error);
  assert_no_error(&error);
  lockstep_data_free(data);
  return model;
}

#define FIRST_STEPS "hidden=48,24 batch=200 max-steps=100 validation-fraction=0.2"

static void first_steps_ignore_ranks_threads_and_sparsity(void **) {
  struct problem problem = drawn(LOCKSTEP_SOFTMAX);
  lockstep_progress ends[2];
  lockstep_model *alone = train(&problem, MPI_COMM_NULL, false, FIRST_STEPS " threads=2", ends);
  for (int sparse = 0; sparse < 2; sparse++) {
    lockstep_model *shared = train(&problem, MPI_COMM_WORLD, sparse, FIRST_STEPS, ends + 1);
    assert_all_close(shared->parameters, alone->parameters, layer_start(&alone->layers, 3), 1e-9);
    assert_close(ends[1].validation_loss, ends[0].validation_loss, 1e-9);
    assert_int_equal(shared->method, LOCKSTEP_ADAM);
    lockstep_model_free(shared);
  }
  lockstep_model_free(alone);
  pool_free(&problem.pool);
}

/* The label is the product of two columns, of which no linear model explains anything. One is huge, and the
 * other lies far from zero; the label is in large units too. */
static void raw_columns_need_no_options(void **) {
  struct problem problem = {.loss = {.kind = LOCKSTEP_SQUARED}, .rows = 3000, .columns = 3};
  problem_draw(&problem);
  for (uint64_t row = 0; row < 3000; row++) {
    double first = random_normal(1, row);
    double second = random_normal(2, row);
    problem.x[3 * row] = 1e5 * first;
    problem.x[3 * row + 1] = 1e3 + 0.01 * second;
    problem.x[3 * row + 2] = 7;
    problem.labels[row] = 2e5 + 1e4 * first * second;
  }
  lockstep_progress end;
  lockstep_model *model = train(&problem, MPI_COMM_WORLD, false, "hidden=8", &end);
  assert_int_equal(end.stop, LOCKSTEP_STOP_EPOCHS);
  assert_true(end.objective < 0.1 * 1e8 / 2);
  assert_close(plain_value(&problem, &model->layers, 1.0 / 3000, model->parameters), end.objective, 1e-8);
  lockstep_model_free(model);
  pool_free(&problem.pool);
}

static void no_method_claims_convergence(void **) {
  struct problem problem = drawn(LOCKSTEP_LOGISTIC);
  const char *const methods[] = {"hidden=3 tol=0.5 method=lbfgs", "hidden=3 tol=0.5 method=svrg batch=100",
                                 "hidden=3 tol=0.5 method=sgd batch=100"};
  for (int index = 0; index < COUNT_OF(methods); index++) {
    lockstep_progress end;
    lockstep_model_free(train(&problem, MPI_COMM_WORLD, false, methods[index], &end));
    assert_int_equal(end.stop, LOCKSTEP_STOP_EPOCHS);
    assert_true(end.objective < log(2));
  }
  pool_free(&problem.pool);
}

int main() {
  const struct CMUnitTest tests[] = {cmocka_unit_test(gradients_match_finite_differences),
                                     cmocka_unit_test(a_wide_layer_has_the_same_gradient),
                                     cmocka_unit_test(first_steps_ignore_ranks_threads_and_sparsity),
                                     cmocka_unit_test(raw_columns_need_no_options),
                                     cmocka_unit_test(no_method_claims_convergence)};
  return run_mpi_tests(tests);
}
