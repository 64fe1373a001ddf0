/* The CUDA device against the CPU's, which has tests of its own. Skipped without a GPU. */
#include "base/random.h"
#include "device/cpu.h"
#include "device/cuda/open.h"
#include "support/test.h"

#include <stdio.h>
#include <string.h>

enum { SKIPPED = 77, CHOSEN_FOLDS = 0x15, MOST_OUTPUTS = 19 };

struct shape {
  int32_t rows, columns;
  int32_t nonzeros; /* in a typical row; 0: dense */
  lockstep_loss loss;
  int32_t classes;
  bool weighted; /* and offset */
  int64_t entry_limit;
};

/* Widths on either side of each change of kernel or team, and requests that are cut into several passes. */
static const struct shape shapes[] = {
    {1, 1, 0, LOCKSTEP_SQUARED, 0, false, 0},          {1003, 3, 0, LOCKSTEP_POISSON, 0, true, 0},
    {150001, 28, 0, LOCKSTEP_LOGISTIC, 2, false, 0},   {777, 33, 0, LOCKSTEP_HUBER, 0, true, 100},
    {515, 130, 0, LOCKSTEP_SQUARED_HINGE, 2, true, 0}, {301, 512, 0, LOCKSTEP_LOGISTIC, 2, true, 0},
    {2100, 1024, 0, LOCKSTEP_SQUARED, 0, false, 0},    {131, 2001, 0, LOCKSTEP_LOGISTIC, 2, true, 0},
    {67, 4096, 0, LOCKSTEP_POISSON, 0, false, 0},      {33, 8191, 0, LOCKSTEP_LOGISTIC, 2, false, 0},
    {21, 8200, 0, LOCKSTEP_HUBER, 0, true, 0},         {5001, 9, 0, LOCKSTEP_SOFTMAX, 7, true, 3000},
    {999, 784, 0, LOCKSTEP_SOFTMAX, 10, false, 0},     {203, 1300, 0, LOCKSTEP_SOFTMAX, 17, true, 0},
    {1001, 40, 1, LOCKSTEP_SQUARED, 0, true, 0},       {3001, 50, 14, LOCKSTEP_LOGISTIC, 2, true, 1000},
    {2002, 900, 40, LOCKSTEP_POISSON, 0, true, 0},     {30011, 70001, 60, LOCKSTEP_LOGISTIC, 2, false, 0},
    {301, 9000, 400, LOCKSTEP_HUBER, 0, false, 0},     {1500, 700, 20, LOCKSTEP_SOFTMAX, 5, true, 2000},
    {400, 30, 10, LOCKSTEP_SOFTMAX, 3, false, 0},      {600, 300, 7, LOCKSTEP_SQUARED_HINGE, 2, false, 0}};

struct problem {
  struct pool pool;
  lockstep_error error;
  struct shape shape;
  uint64_t draws;
  double *scales; /* [columns + 1]: columns differ by up to a million times */
  lockstep_rows rows;
  lockstep_data *data;
  struct device *cpu, *gpu;
  int32_t outputs;
  lockstep_precision arithmetic;
  int mismatches;
};

static double normal(struct problem *p) { return random_normal(1, p->draws++); }
static int32_t below(struct problem *p, int64_t count) { return (int32_t)random_below(2, p->draws++, count); }
static double *doubles(struct problem *p, int64_t count) {
  return pool_array(&p->pool, double, count, &p->error);
}

static double *normals(struct problem *p, int64_t count) {
  double *values = doubles(p, count);
  for (int64_t i = 0; i < count; i++) values[i] = normal(p);
  return values;
}

static double *copy_of(struct problem *p, const double *values, int64_t count) {
  return values ? memcpy(doubles(p, count), values, (size_t)count * sizeof *values) : NULL;
}

/* Sparse rows are empty, short or long, their columns are in no order, and every row with any has column 2.
 */
static void draw_values(struct problem *p, lockstep_precision precision) {
  struct shape shape = p->shape;
  int64_t longest = shape.nonzeros ? least(6 * shape.nonzeros, shape.columns) : shape.columns;
  void *values = doubles(p, shape.rows * longest);
  int32_t *indices = pool_array(&p->pool, int32_t, shape.rows * longest, &p->error);
  int64_t *starts = pool_array(&p->pool, int64_t, shape.rows + 1, &p->error);
  for (int32_t row = 0; row < shape.rows; row++) {
    int64_t length = !shape.nonzeros || row % 50 == 7 ? longest : below(p, 2 * shape.nonzeros + 1);
    int32_t skip = shape.nonzeros && length ? below(p, shape.columns - length + 1) : 0;
    for (int64_t i = 0, at = starts[row]; i < length; i++, at++) {
      indices[at] = (int32_t)(!shape.nonzeros ? i : (2 + (i ? skip + length - i : 0)) % shape.columns);
      double value = p->scales[indices[at]] * (0.3 + normal(p));
      if (precision == LOCKSTEP_F32)
        ((float *)values)[at] = (float)value;
      else
        ((double *)values)[at] = value;
    }
    starts[row + 1] = starts[row] + length;
  }
  p->rows = (lockstep_rows){
      .count = shape.rows, .columns = shape.columns, .precision = precision, .values = values};
  if (shape.nonzeros) p->rows.starts = starts, p->rows.indices = indices;
}

static void draw_labels(struct problem *p) {
  struct shape shape = p->shape;
  double *labels = doubles(p, shape.rows);
  double *weights = doubles(p, shape.rows);
  for (int32_t row = 0; row < shape.rows; row++) {
    labels[row] = shape.classes                    ? row % shape.classes
                  : shape.loss == LOCKSTEP_POISSON ? below(p, 5)
                                                   : normal(p);
    weights[row] = row % 11 == 10 ? 0 : 1 + below(p, 4);
  }
  p->rows.labels = labels;
  if (shape.weighted) p->rows.weights = weights;
  if (shape.weighted && shape.loss != LOCKSTEP_SOFTMAX) p->rows.offsets = normals(p, shape.rows);
}

static struct device *open_gpu(struct problem *p, struct shard *shard, const lockstep_options *options) {
  struct device host = *p->cpu;
  host.shard = shard;
  return gpu_open(host, 0, p->shape.entry_limit ? p->shape.entry_limit : GPU_ENTRY_LIMIT, options, &p->error);
}

static void problem_open(struct problem *p, struct shape shape, lockstep_precision precision) {
  *p = (struct problem){.shape = shape, .outputs = shape.loss == LOCKSTEP_SOFTMAX ? shape.classes : 1};
  p->scales = doubles(p, shape.columns + 1);
  for (int32_t j = 0; j <= shape.columns; j++)
    p->scales[j] = j < shape.columns ? pow(10, below(p, 7) - 3) : 1;
  draw_values(p, precision);
  draw_labels(p);
  lockstep_options options = lockstep_default_options();
  options.loss = shape.loss;
  options.method = LOCKSTEP_SGD;
  lockstep_data_wrap(MPI_COMM_NULL, &p->rows, &options, NULL, &p->data, &p->error);
  assert_no_error(&p->error);
  p->cpu = device_open(&p->data->comm, &p->data->shard, &options, &p->error);
  assert_no_error(&p->error);
  p->gpu = open_gpu(p, &p->data->shard, &options);
}

static void problem_close(struct problem *p) {
  device_close(p->gpu);
  device_close(p->cpu);
  lockstep_data_free(p->data);
  pool_free(&p->pool);
}

/* One output array, as the CPU made it and as the GPU did, twice. */
struct answers {
  int64_t count;
  double *of[3];
};

/* They start from the given values, or from NaN, which shows an element that nothing wrote. */
static struct answers answers_from(struct problem *p, const double *start, int64_t count) {
  struct answers answers = {count, {0}};
  for (int run = 0; run < 3; run++) {
    answers.of[run] = doubles(p, count);
    for (int64_t i = 0; i < count; i++) answers.of[run][i] = start ? start[i] : NAN;
  }
  return answers;
}

/* Brings sums by column to a common scale, so that small columns are checked as closely as large ones. */
static struct answers unscaled(const struct problem *p, struct answers answers, int32_t outputs, int power) {
  for (int run = 0; run < 3; run++)
    for (int64_t i = 0; i < answers.count; i++) answers.of[run][i] /= pow(p->scales[i / outputs], power);
  return answers;
}

static void compare(struct problem *p, const char *name, struct answers answers) {
  assert_no_error(&p->error);
  double size = 1;
  for (int64_t i = 0; i < answers.count; i++) size = fmax(size, fabs(answers.of[0][i]));
  double tolerance = size * (p->arithmetic == LOCKSTEP_F32 ? 5e-5 : 1e-12);
  int64_t i = 0;
  while (i < answers.count && fabs(answers.of[1][i] - answers.of[0][i]) <= tolerance &&
         answers.of[1][i] == answers.of[2][i])
    i++;
  if (i == answers.count) return;
  p->mismatches++;
  print_error("%d x %d, float%d in float%d: %s[%ld] is %.17g on the CPU, but %.17g and %.17g on the GPU\n",
              p->shape.rows, p->shape.columns, 32 * p->rows.precision, 32 * p->arithmetic, name, (long)i,
              answers.of[0][i], answers.of[1][i], answers.of[2][i]);
}

static double *draw_parameters(struct problem *p, int32_t outputs) {
  double *parameters = normals(p, (p->shape.columns + 1) * outputs);
  double length = sqrt(p->shape.nonzeros ? 3 * p->shape.nonzeros : p->shape.columns);
  for (int32_t i = 0; i < p->shape.columns * outputs; i++) parameters[i] /= p->scales[i / outputs] * length;
  return parameters;
}

/* Distinct rows in no order. */
static struct selection draw_list(struct problem *p, int32_t count) {
  int32_t *list = pool_array(&p->pool, int32_t, p->shape.rows, &p->error);
  for (int32_t row = 0; row < p->shape.rows; row++) {
    int32_t place = below(p, row + 1);
    list[row] = list[place];
    list[place] = row;
  }
  return (struct selection){list, 0, count};
}

static struct request plain_request(struct problem *p, struct selection rows) {
  return (struct request){.rows = rows,
                          .loss = {p->shape.loss, 0.8, 0.1},
                          .outputs = p->outputs,
                          .precision = p->arithmetic,
                          .parameters = draw_parameters(p, p->outputs)};
}

enum wanted {
  GRADIENT = 1,
  SQUARES = 2,
  SUMS = 4,
  MARGINS = 8,
  CURVATURES = 16,
  DERIVATIVES = 32,
  SWAP = 64
};

static void check_request(struct problem *p, struct request request, int wanted) {
  int64_t outputs = request.outputs;
  bool coupled = wanted & CURVATURES && request.loss.kind == LOCKSTEP_SOFTMAX;
  struct answers gradient = answers_from(p, NULL, wanted & GRADIENT ? (p->shape.columns + 1) * outputs : 0);
  struct answers squares = answers_from(p, NULL, wanted & SQUARES ? p->shape.columns * outputs : 0);
  struct answers margins = answers_from(p, NULL, wanted & MARGINS ? request.rows.count * outputs : 0);
  struct answers curvatures = answers_from(p, NULL, wanted & CURVATURES ? request.rows.count * outputs : 0);
  struct answers couplings = answers_from(p, NULL, coupled ? request.rows.count * outputs : 0);
  int64_t table_count = wanted & DERIVATIVES ? p->shape.rows * outputs : 0;
  struct answers table = answers_from(p, normals(p, table_count), table_count);
  struct answers sums = answers_from(p, NULL, wanted & SUMS ? 3 : 0);
  for (int run = 0; run < 3; run++) {
    request.gradient = wanted & GRADIENT ? gradient.of[run] : NULL;
    request.squares = wanted & SQUARES ? squares.of[run] : NULL;
    request.margins = wanted & MARGINS ? margins.of[run] : NULL;
    request.curvatures = wanted & CURVATURES ? curvatures.of[run] : NULL;
    request.couplings = coupled ? couplings.of[run] : NULL;
    request.derivatives = wanted & DERIVATIVES ? table.of[run] : NULL;
    request.sums = wanted & SUMS ? (struct sums *)sums.of[run] : NULL;
    if (wanted & SWAP) request.baseline = request.derivatives;
    device_evaluate(run ? p->gpu : p->cpu, &request, &p->error);
  }
  compare(p, "margins", margins);
  compare(p, "curvatures", curvatures);
  compare(p, "couplings", couplings);
  compare(p, "derivatives", table);
  compare(p, "sums", sums);
  compare(p, "gradient", unscaled(p, gradient, request.outputs, 1));
  compare(p, "squares", unscaled(p, squares, request.outputs, 2));
}

static void check_losses(struct problem *p) {
  int32_t rows = p->shape.rows;
  struct selection all = {NULL, 0, rows};
  struct selection range = {NULL, rows / 3, rows / 2};
  struct selection list = draw_list(p, rows / 5 + 1);
  check_request(p, plain_request(p, all), GRADIENT | SUMS);
  check_request(p, plain_request(p, all), SUMS);
  check_request(p, plain_request(p, list), GRADIENT);
  check_request(p, plain_request(p, (struct selection){list.list, 0, 0}), GRADIENT | SQUARES | SUMS);
  check_request(p, plain_request(p, range), GRADIENT | SQUARES | SUMS | MARGINS | CURVATURES | DERIVATIVES);
  check_request(p, plain_request(p, list), GRADIENT | DERIVATIVES | SWAP);

  uint8_t *folds = pool_array(&p->pool, uint8_t, rows, &p->error);
  for (int32_t row = 0; row < rows; row++) folds[row] = (uint8_t)below(p, 5);
  for (int listed = 0; listed < 2; listed++) {
    struct request request = plain_request(p, listed ? list : range);
    request.mask = (struct fold_mask){folds, CHOSEN_FOLDS};
    request.baseline = normals(p, rows * p->outputs);
    check_request(p, request, GRADIENT | SUMS | CURVATURES);
  }
}

/* X W and X' D for any number of outputs, whose multipliers differ widely in size. */
static void check_products(struct problem *p) {
  for (int32_t outputs = 1; outputs <= MOST_OUTPUTS; outputs += MOST_OUTPUTS - 1) {
    struct request request = {.rows = draw_list(p, (int32_t)least(p->shape.rows, 5000)),
                              .outputs = outputs,
                              .precision = p->arithmetic};
    request.parameters = draw_parameters(p, outputs);
    check_request(p, request, MARGINS);
    request.parameters = NULL;
    double *multipliers = normals(p, request.rows.count * outputs);
    for (int32_t i = 0; i < request.rows.count * outputs; i++) multipliers[i] *= i % outputs ? 1e-6 : 1e6;
    request.multipliers = multipliers;
    check_request(p, request, GRADIENT | SQUARES);
  }
}

static void check_gram(struct problem *p) {
  int32_t outputs = (int32_t)least(p->outputs, 3);
  int32_t count = (int32_t)least(p->shape.columns, 150);
  int32_t *columns = pool_array(&p->pool, int32_t, count, &p->error);
  double *centre = normals(p, count);
  double *scales = doubles(p, count + 1);
  for (int32_t place = 0; place < count; place++) {
    columns[place] = place < count / 2 ? place : p->shape.columns - count + place;
    centre[place] *= scales[place] = p->scales[columns[place]];
  }
  scales[count] = 1;
  struct gram_request request = {.rows = draw_list(p, p->shape.rows * 2 / 3),
                                 .multipliers = normals(p, p->shape.rows * outputs),
                                 .outputs = outputs,
                                 .columns = count < p->shape.columns ? columns : NULL,
                                 .column_count = count,
                                 .centre = centre,
                                 .precision = p->arithmetic};
  int64_t size = (count + 1) * outputs;
  struct answers gram = answers_from(p, NULL, size * size);
  for (int run = 0; run < 3; run++) {
    struct device *device = run ? p->gpu : p->cpu;
    request.gram = gram.of[run];
    device->operations->gram(device, &request, &p->error);
    for (int64_t i = 0; i < size; i++)
      for (int64_t j = 0; j < size; j++)
        request.gram[i * size + j] =
            j > i ? 0 : request.gram[i * size + j] / scales[i / outputs] / scales[j / outputs];
  }
  compare(p, "gram", gram);
}

/* Steps of every rule, each on a list that is overwritten at once. The last run holds its arrays. */
static void check_steps(struct problem *p) {
  enum { ARRAYS = 5, STEPS = 3 * (RULE_ADAMAX + 1) };
  if (p->arithmetic == LOCKSTEP_F32) return; /* Adam's steps magnify the rounding of a tiny gradient */
  int64_t count = (p->shape.columns + 1) * p->outputs;
  int32_t batch = (int32_t)least(p->shape.rows, 37);
  struct answers state = answers_from(p, doubles(p, ARRAYS * count), ARRAYS * count);
  double *scale = doubles(p, count);
  for (int64_t i = 0; i < count; i++) scale[i] = fmin(1, 1 / p->scales[i / p->outputs]);
  int32_t *list = pool_array(&p->pool, int32_t, batch, &p->error);
  for (int run = 0; run < 3; run++) {
    struct device *device = run ? p->gpu : p->cpu;
    double *arrays = state.of[run];
    struct request request = plain_request(p, (struct selection){list, 0, batch});
    request.parameters = arrays;
    request.gradient = arrays + count;
    struct update update = {.count = count,
                            .parameters = arrays,
                            .gradient = request.gradient,
                            .penalty = scale,
                            .scale = scale,
                            .first = arrays + 2 * count,
                            .second = arrays + 3 * count,
                            .total = arrays + 4 * count,
                            .length = 1e-4,
                            .gradient_factor = 1.0 / batch,
                            .l2 = 0.1,
                            .l1 = 1e-3,
                            .beta1 = 0.9,
                            .beta2 = 0.99,
                            .epsilon = 0.1,
                            .weight_decay = 0.01,
                            .first_correction = 1.1,
                            .second_correction = 1.2,
                            .lookahead = 1,
                            .absorb = 1e-6};
    if (run == 2) device_hold(device, arrays, state.count, true, &p->error);
    if (run == 2) device_hold(device, scale, count, false, &p->error);
    for (int step = 0; step < STEPS; step++) {
      for (int32_t i = 0; i < batch; i++)
        list[i] = (int32_t)random_below(3, (uint64_t)((int64_t)step * batch + i), p->shape.rows);
      device_evaluate(device, &request, &p->error);
      update.rule = (enum rule)(step / 3);
      device->operations->update(device, &update, &p->error);
    }
    device_release(device, &p->error);
    memset(request.gradient, 0,
           (size_t)count * sizeof(double)); /* it would set the scale of the comparison */
  }
  compare(p, "state", state);
}

static void check_divergence_shows(struct problem *p) {
  struct request request = plain_request(p, (struct selection){NULL, 0, p->shape.rows});
  int64_t count = (p->shape.columns + 1) * p->outputs;
  double *parameters = copy_of(p, request.parameters, count);
  parameters[count - 1] = NAN;
  struct request spoiled = request;
  spoiled.parameters = parameters;
  spoiled.gradient = doubles(p, count);
  device_evaluate(p->gpu, &spoiled, &p->error);
  assert_true(isnan(spoiled.gradient[count - 1]));
  check_request(p, request, GRADIENT);
}

static void matches_the_cpu(void **shape) {
  for (lockstep_precision stored = LOCKSTEP_F32; stored <= LOCKSTEP_F64; stored++) {
    struct problem p;
    problem_open(&p, *(const struct shape *)*shape, stored);
    assert_no_error(&p.error);
    for (p.arithmetic = stored; p.arithmetic <= LOCKSTEP_F64; p.arithmetic++) {
      check_losses(&p);
      check_products(&p);
      check_gram(&p);
      check_steps(&p);
      check_divergence_shows(&p);
    }
    int mismatches = p.mismatches;
    problem_close(&p);
    assert_int_equal(mismatches, 0);
  }
}

static void a_shard_that_does_not_fit_is_refused(void **state) {
  (void)state;
  struct problem p;
  problem_open(&p, shapes[0], LOCKSTEP_F32);
  struct shard vast = p.data->shard;
  vast.resident.count = vast.rows = vast.schema.columns = 1 << 24;
  lockstep_options options = lockstep_default_options();
  assert_null(open_gpu(&p, &vast, &options));
  assert_error(&p.error, LOCKSTEP_INVALID, "does not fit on its GPU");
  problem_close(&p);
}

int main(void) {
  struct CMUnitTest tests[COUNT_OF(shapes) + 1] = {cmocka_unit_test(a_shard_that_does_not_fit_is_refused)};
  for (int index = 0; index < COUNT_OF(shapes); index++)
    tests[index + 1] = (struct CMUnitTest)cmocka_unit_test_prestate(matches_the_cpu, (void *)&shapes[index]);
  struct problem first; /* it stays open, so that the others need not start the driver again */
  problem_open(&first, shapes[0], LOCKSTEP_F32);
  bool absent = strstr(first.error.message, "no GPU") || strstr(first.error.message, "no CUDA back end");
  if (absent) printf("Skipped: %s\n", first.error.message);
  int status = absent ? SKIPPED : cmocka_run_group_tests(tests, NULL, NULL);
  problem_close(&first);
  return status;
}
