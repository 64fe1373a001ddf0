/* Saved models, predictions and metrics, against plain loops over all the rows. */
#include "support/fixture.h"
#include "support/models.h"
#include "support/test.h"

#include "base/random.h"
#include "objective/ranking.h"

constexpr int ROWS = 301;
constexpr int COLUMNS = 5;
constexpr int MOST_OUTPUTS = 3;
constexpr int MOST_UNITS = 8;

static double values[ROWS][COLUMNS], labels[ROWS], weights[ROWS], offsets[ROWS];
static double class_values[] = {-1, 10, 20};

/* Rank 1, if there is one, has no rows. */
static int first_row(int of) {
  int ranks = world_size();
  return of == ranks ? ROWS : of == 0 ? 0 : (int)share_start(ROWS, ranks - 1, of < 2 ? 1 : of - 1);
}

static void draw_rows(const struct schema *schema) {
  for (uint64_t row = 0; row < ROWS; row++) {
    /* Rows repeat, so that scores tie. */
    for (uint64_t column = 0; column < COLUMNS; column++)
      values[row][column] = random_normal(row % 200, column);
    offsets[row] = random_normal(row % 200, COLUMNS) / 4;
    weights[row] = (double)random_below(1, row, 4) / 2;
    labels[row] = schema->class_count ? class_values[random_below(2, row, schema->class_count)]
                                      : (double)random_below(2, row, 6);
  }
}

struct expected {
  double margins[MOST_UNITS], probabilities[MOST_OUTPUTS], label, mean, loss;
};

static void plain_margins(const lockstep_model *model, int row, double margins[MOST_UNITS]) {
  lockstep_model_facts facts = lockstep_model_describe(model);
  double inputs[MOST_UNITS];
  for (int column = 0; column < COLUMNS; column++) inputs[column] = values[row][column];
  for (int layer = 0; layer < facts.layers; layer++) {
    const double *parameters = lockstep_model_layer(model, layer);
    int width = facts.widths[layer + 1];
    for (int k = 0; k < width; k++) {
      margins[k] =
          parameters[facts.widths[layer] * width + k] + (layer == facts.layers - 1 ? offsets[row] : 0);
      for (int j = 0; j < facts.widths[layer]; j++) margins[k] += inputs[j] * parameters[j * width + k];
    }
    for (int k = 0; k < width; k++) inputs[k] = fmax(margins[k], 0);
  }
}

static struct expected plain_row(const lockstep_model *model, int row) {
  struct expected truth = {};
  plain_margins(model, row, truth.margins);
  lockstep_loss loss = model->schema.loss;
  double z = truth.margins[0];
  double y = labels[row];
  double sum = 0;
  double best = 0;
  for (int k = 0; k < model->schema.class_count; k++)
    sum += truth.probabilities[k] = exp(loss == LOCKSTEP_SOFTMAX ? truth.margins[k] : k * z);
  for (int k = 0; k < model->schema.class_count; k++) {
    truth.probabilities[k] /= sum;
    if (truth.probabilities[k] > best) truth.label = class_values[k];
    best = fmax(best, truth.probabilities[k]);
    if (class_values[k] == y) truth.loss = -log(truth.probabilities[k]);
  }
  truth.mean = loss == LOCKSTEP_POISSON ? exp(z) : z;
  if (loss == LOCKSTEP_SQUARED_HINGE) truth.loss = pow(fmax(0, 1 - (y > 0 ? z : -z)), 2);
  if (loss == LOCKSTEP_SQUARED || loss == LOCKSTEP_HUBER) truth.loss = (y - z) * (y - z) / 2;
  if (loss == LOCKSTEP_HUBER && fabs(y - z) > model->delta)
    truth.loss = model->delta * (fabs(y - z) - model->delta / 2);
  if (loss == LOCKSTEP_POISSON) truth.loss = exp(z) - y * z + (y > 0 ? y * log(y) : 0) - y;
  return truth;
}

static double area_by_pairs(const double *scores) {
  double won = 0;
  double pairs = 0;
  for (int high = 0; high < ROWS; high++)
    for (int low = 0; low < ROWS; low++) {
      double weight = labels[high] > labels[low] ? weights[high] * weights[low] : 0;
      won += weight * (scores[high] == scores[low] ? 0.5 : scores[high] > scores[low]);
      pairs += weight;
    }
  return won / pairs;
}

static void assert_figure(double value, bool applies, double truth) {
  if (applies)
    assert_close(value, truth, 1e-12);
  else
    assert_true(isnan(value));
}

static void check_metrics(const lockstep_model *model, const lockstep_metrics *metrics) {
  double weight = 0, loss = 0, correct = 0, error = 0, sum = 0, squares = 0;
  double scores[ROWS];
  for (int row = 0; row < ROWS; row++) {
    struct expected truth = plain_row(model, row);
    scores[row] = truth.probabilities[1];
    weight += weights[row];
    loss += weights[row] * truth.loss;
    correct += weights[row] * (truth.label == labels[row]);
    error += weights[row] * pow(truth.mean - labels[row], 2);
    sum += weights[row] * labels[row];
    squares += weights[row] * labels[row] * labels[row];
  }
  const struct schema *schema = &model->schema;
  assert_int_equal(metrics->rows, ROWS);
  assert_figure(metrics->loss, true, loss / weight);
  assert_figure(metrics->log_loss, schema->loss == LOCKSTEP_LOGISTIC || schema->loss == LOCKSTEP_SOFTMAX,
                loss / weight);
  assert_figure(metrics->deviance, schema->loss == LOCKSTEP_POISSON, 2 * loss / weight);
  assert_figure(metrics->accuracy, schema->class_count, correct / weight);
  assert_figure(metrics->auc, schema->class_count == 2, area_by_pairs(scores));
  assert_figure(metrics->rmse, !schema->class_count, sqrt(error / weight));
  assert_figure(metrics->r2, !schema->class_count, 1 - error / (squares - sum * sum / weight));
}

static void check_predictions(const lockstep_model *model, bool labelled) {
  lockstep_error error = {};
  lockstep_options options = lockstep_default_options();
  int first = first_row(world_rank());
  lockstep_rows rows = {.count = first_row(world_rank() + 1) - first,
                        .columns = COLUMNS,
                        .precision = LOCKSTEP_F64,
                        .values = values + first,
                        .labels = labelled ? labels + first : nullptr,
                        .weights = weights + first,
                        .offsets = offsets + first};
  lockstep_data *data = nullptr;
  lockstep_data_wrap(MPI_COMM_WORLD, &rows, &options, model, &data, &error);
  assert_no_error(&error);
  assert_int_equal(lockstep_data_rows(data, nullptr), rows.count);
  for (lockstep_prediction kind = LOCKSTEP_PREDICT_LABELS; kind <= LOCKSTEP_PREDICT_MARGINS; kind++) {
    double predicted[ROWS * MOST_OUTPUTS];
    lockstep_metrics metrics;
    lockstep_predict(data, model, kind, &options, predicted, &metrics, &error);
    int width = lockstep_prediction_width(model, kind);
    assert_error(&error, width ? LOCKSTEP_OK : LOCKSTEP_INVALID, width ? "" : "gives no");
    for (int index = 0; index < rows.count * width; index++) {
      struct expected truth = plain_row(model, first + index / width);
      const double *expected[] = {nullptr, &truth.label, truth.probabilities, &truth.mean, truth.margins};
      assert_close(predicted[index], expected[kind][index % width], 1e-13);
    }
    if (width && labelled) check_metrics(model, &metrics);
    if (width && !labelled) assert_true(!metrics.labelled && isnan(metrics.loss));
  }
  lockstep_data_free(data);
}

static lockstep_model *through_a_file(const struct schema *schema, const int *hidden) {
  lockstep_error error = {};
  lockstep_model *made = seeded_model(schema, hidden);
  if (world_rank() == 0) assert_int_equal(lockstep_model_save(made, "model.h5", true, &error), LOCKSTEP_OK);
  lockstep_model *loaded = nullptr;
  lockstep_model_load(MPI_COMM_WORLD, "model.h5", &loaded, &error);
  assert_no_error(&error);
  assert_same_model(made, loaded);
  lockstep_model_free(made);
  return loaded;
}

static void every_loss_predicts(void **) {
  const struct {
    lockstep_loss loss;
    int32_t classes;
  } cases[] = {{LOCKSTEP_LOGISTIC, 2},      {LOCKSTEP_SOFTMAX, 2}, {LOCKSTEP_SOFTMAX, 3},
               {LOCKSTEP_SQUARED_HINGE, 2}, {LOCKSTEP_SQUARED, 0}, {LOCKSTEP_HUBER, 0},
               {LOCKSTEP_POISSON, 0}};
  const int shapes[][3] = {{0}, {4, 0}, {8, 3, 0}};
  for (int index = 0; index < COUNT_OF(cases); index++) {
    struct schema schema = {.loss = cases[index].loss,
                            .columns = COLUMNS,
                            .class_count = cases[index].classes,
                            .class_values = cases[index].classes ? class_values : nullptr};
    draw_rows(&schema);
    for (int shape = 0; shape < COUNT_OF(shapes); shape++) {
      lockstep_model *model = through_a_file(&schema, shapes[shape]);
      check_predictions(model, true);
      check_predictions(model, false);
      lockstep_model_free(model);
    }
  }
}

static void a_bad_value_is_named(void **) {
  struct schema schema = {.loss = LOCKSTEP_POISSON, .columns = COLUMNS};
  draw_rows(&schema);
  lockstep_model *model = seeded_model(&schema, (int[]){0});
  model->parameters[3] = 0;
  model->parameters[4] = 1e10;
  lockstep_options options = lockstep_default_options();
  lockstep_rows rows = {
      .count = ROWS, .columns = COLUMNS, .precision = LOCKSTEP_F64, .values = values, .offsets = offsets};
  lockstep_error error;
  double margins[ROWS];
  assert_int_equal(lockstep_predict_rows(model, &rows, LOCKSTEP_PREDICT_MARGINS, &options, margins, &error),
                   LOCKSTEP_OK);
  for (int row = 0; row < ROWS; row++) assert_close(margins[row], plain_row(model, row).margins[0], 1e-13);
  values[300][4] = 1e300;
  lockstep_predict_rows(model, &rows, LOCKSTEP_PREDICT_MEANS, &options, margins, &error);
  assert_error(&error, LOCKSTEP_INVALID, "row 300 (counted from 0) has values so large");
  values[200][3] = -INFINITY;
  lockstep_predict_rows(model, &rows, LOCKSTEP_PREDICT_MEANS, &options, margins, &error);
  assert_error(&error, LOCKSTEP_INVALID, "row 200, column 3");
  lockstep_model_free(model);
}

static void an_index_out_of_range_is_named(void **) {
  int64_t starts[ROWS + 1] = {};
  int32_t indices[ROWS];
  lockstep_rows rows = {ROWS, COLUMNS, LOCKSTEP_F64, .values = values, .starts = starts, .indices = indices};
  lockstep_options options = lockstep_default_options();
  const int32_t strays[] = {COLUMNS, -1, INT32_MAX};
  for (int turn = 0; turn < 2 * COUNT_OF(strays); turn++) {
    struct schema schema = {.loss = turn % 2 ? LOCKSTEP_SOFTMAX : LOCKSTEP_LOGISTIC,
                            .columns = COLUMNS,
                            .class_count = 2 + turn % 2,
                            .class_values = class_values};
    lockstep_model *model = seeded_model(&schema, (int[]){0});
    for (int row = 0; row < ROWS; row++) {
      starts[row + 1] = row + 1;
      indices[row] = row == 200 ? strays[turn / 2] : row % COLUMNS;
    }
    lockstep_error error;
    double classes[ROWS];
    lockstep_predict_rows(model, &rows, LOCKSTEP_PREDICT_LABELS, &options, classes, &error);
    assert_error(&error, LOCKSTEP_INVALID, "row 200 has the column index");
    lockstep_model_free(model);
  }
}

/* Such a file is streamed, and not checked until a margin is spoilt. */
static void a_large_file_names_its_index_out_of_range(void **) {
  struct pool pool = {};
  struct schema schema = {.loss = LOCKSTEP_SQUARED, .columns = COLUMNS};
  lockstep_model_free(through_a_file(&schema, (int[]){0}));
  if (world_rank() == 0) {
    truth_write("large.h5", truth_draw(&pool, 1, 50000, COLUMNS, 0.9), FORM_CSR);
    hid_t file = H5Fopen("large.h5", H5F_ACC_RDWR, H5P_DEFAULT);
    hid_t array = H5Dopen2(file, "X/indices", H5P_DEFAULT);
    int32_t *indices = pool_array(&pool, int32_t, 50000 * (int64_t)COLUMNS, &(lockstep_error){});
    H5Dread(array, H5T_NATIVE_INT32, H5S_ALL, H5S_ALL, H5P_DEFAULT, indices);
    indices[100000] = 123456789;
    H5Dwrite(array, H5T_NATIVE_INT32, H5S_ALL, H5S_ALL, H5P_DEFAULT, indices);
    H5Dclose(array);
    H5Fclose(file);
  }
  MPI_Barrier(MPI_COMM_WORLD);
  lockstep_options options = lockstep_default_options();
  options.memory = 1 << 20;
  lockstep_error error;
  lockstep_predict_files(MPI_COMM_WORLD, "model.h5", (const char *[]){"large.h5"}, 1, LOCKSTEP_PREDICT_AUTO,
                         &options, stdout, &(lockstep_metrics){}, &error);
  assert_error(&error, LOCKSTEP_INVALID, "the column index 123456789");
  pool_free(&pool);
}

static void names_reach_every_rank(void **) {
  struct schema schema = {.loss = LOCKSTEP_LOGISTIC,
                          .columns = 2,
                          .names = (char *[]){"", "b"},
                          .class_count = 2,
                          .class_names = (char *[]){"no", "yes"},
                          .recipe = "{}"};
  lockstep_model_free(through_a_file(&schema, (int[]){9, 3, 0}));
  lockstep_error error = {};
  lockstep_model *model = nullptr;
  lockstep_model_load(MPI_COMM_WORLD, "absent.h5", &model, &error);
  assert_error(&error, LOCKSTEP_INVALID, "absent.h5");
  assert_null(model);
}

static double limited_area(MPI_Comm parent, const double *scores, int64_t limit) {
  lockstep_error error = {};
  struct comm comm;
  struct pool pool = {};
  struct ranking ranking;
  assert_true(comm_open(&comm, parent, &error) && ranking_create(&ranking, limit, 2, &pool, &error));
  for (int row = comm.rank; row < ROWS; row += comm.size)
    ranking_add(&ranking, scores + row, labels + row, weights + row, 1);
  double area = ranking_area(&ranking, &comm);
  pool_free(&pool);
  comm_close(&comm);
  return area;
}

static void a_bounded_area_ignores_the_ranks(void **) {
  draw_rows(&(struct schema){.class_count = 2});
  double scores[ROWS];
  for (int row = 0; row < ROWS; row++) {
    scores[row] = 1e6 + values[row][0] + (labels[row] > 0);
    weights[row]++;
  }
  for (int64_t limit = 16; limit < 2 * (int64_t)ROWS; limit *= 2) {
    double area = limited_area(MPI_COMM_WORLD, scores, limit);
    assert_close(area, limited_area(MPI_COMM_NULL, scores, limit), 1e-15);
    assert_close(area, area_by_pairs(scores), limit >= ROWS ? 1e-15 : 0.5 / (double)limit);
  }
}

int main() {
  const struct CMUnitTest tests[] = {cmocka_unit_test(every_loss_predicts),
                                     cmocka_unit_test(names_reach_every_rank),
                                     cmocka_unit_test(a_bad_value_is_named),
                                     cmocka_unit_test(an_index_out_of_range_is_named),
                                     cmocka_unit_test(a_large_file_names_its_index_out_of_range),
                                     cmocka_unit_test(a_bounded_area_ignores_the_ranks)};
  return run_mpi_tests(tests);
}
