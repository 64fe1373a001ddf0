/* The CUDA device against plain loops, and its steps against the CPU's. Skipped without a GPU.
 * An argument such as 'sparse*' chooses tests by name, since compute-sanitizer is slow. */
#include "base/random.h"
#include "device/cuda/open.h"
#include "support/fit.h"
#include "support/requests.h"

#include <stdio.h>
#include <string.h>
#include <xxhash.h>

constexpr int SKIPPED = 77;
constexpr int LARGEST_GRAM = 1000;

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
    {2, 1, 0, LOCKSTEP_SQUARED, 0, false, 0},          {1003, 3, 0, LOCKSTEP_POISSON, 0, true, 0},
    {150001, 28, 0, LOCKSTEP_LOGISTIC, 0, false, 0},   {777, 33, 0, LOCKSTEP_HUBER, 0, true, 100},
    {515, 130, 0, LOCKSTEP_SQUARED_HINGE, 0, true, 0}, {301, 512, 0, LOCKSTEP_LOGISTIC, 0, true, 0},
    {2100, 1024, 0, LOCKSTEP_SQUARED, 0, false, 0},    {131, 2001, 0, LOCKSTEP_LOGISTIC, 0, true, 0},
    {67, 4096, 0, LOCKSTEP_POISSON, 0, false, 0},      {33, 8191, 0, LOCKSTEP_LOGISTIC, 0, false, 0},
    {21, 8200, 0, LOCKSTEP_HUBER, 0, true, 0},         {5001, 9, 0, LOCKSTEP_SOFTMAX, 7, true, 3000},
    {999, 784, 0, LOCKSTEP_SOFTMAX, 10, false, 0},     {203, 1300, 0, LOCKSTEP_SOFTMAX, 17, true, 0},
    {1001, 40, 1, LOCKSTEP_SQUARED, 0, true, 0},       {3001, 50, 14, LOCKSTEP_LOGISTIC, 0, true, 1000},
    {2002, 900, 40, LOCKSTEP_POISSON, 0, true, 0},     {14011, 2500, 70, LOCKSTEP_LOGISTIC, 0, false, 0},
    {301, 9000, 400, LOCKSTEP_HUBER, 0, false, 0},     {1500, 190, 12, LOCKSTEP_SOFTMAX, 5, true, 2000},
    {400, 30, 10, LOCKSTEP_SOFTMAX, 19, false, 0},     {600, 300, 7, LOCKSTEP_SQUARED_HINGE, 0, false, 0},
    {150, 70001, 60, LOCKSTEP_LOGISTIC, 0, true, 0}};

/* Of sparse rows, some are empty and some very long, and all others have column 2. */
static struct problem draw(const struct shape *shape) {
  struct problem problem = {.loss = {shape->loss, 0.8, 0.1},
                            .rows = shape->rows,
                            .columns = shape->columns,
                            .outputs = shape->classes,
                            .zeros = shape->nonzeros ? 1 - (double)shape->nonzeros / shape->columns : 0,
                            .weighted = shape->weighted,
                            .offset = shape->weighted && !shape->classes};
  problem_draw(&problem);
  int64_t longest = least(6 * (int64_t)shape->nonzeros, shape->columns);
  for (int64_t row = 0; shape->nonzeros && row < shape->rows; row++) {
    double *x = problem.x + row * shape->columns;
    x[2] = 0.125;
    for (int64_t j = 0; row % 50 == 7 && j < longest; j++)
      x[(row + j) % shape->columns] = j % 3 ? 0.0625 : -0.125;
    if (row % 13 == 4) memset(x, 0, (size_t)shape->columns * sizeof *x);
  }
  return problem;
}

struct devices {
  lockstep_data *data;
  struct device *cpu, *gpu;
  XXH64_hash_t digest; /* of the sums that the GPU has made */
};

static struct devices devices_open(struct problem *problem, const struct shape *shape,
                                   lockstep_precision stored, lockstep_error *error) {
  struct devices devices = {};
  lockstep_options options = options_from(problem, "method=sgd");
  devices.data = problem_data(problem, MPI_COMM_NULL, shape->nonzeros, stored, &options);
  devices.cpu = device_open(&devices.data->comm, &devices.data->shard, &options, error);
  assert_no_error(error);
  devices.gpu =
      gpu_open(*devices.cpu, 0, shape->entry_limit ? shape->entry_limit : GPU_ENTRY_LIMIT, &options, error);
  return devices;
}

static void devices_close(struct devices *devices) {
  device_close(devices->gpu);
  device_close(devices->cpu);
  lockstep_data_free(devices->data);
}

/* ---- Requests ---- */

static void absorb(struct devices *devices, const double *sums, int64_t count) {
  if (sums) devices->digest = XXH3_64bits_withSeed(sums, (size_t)count * sizeof *sums, devices->digest);
}

static void evaluate(void *context, const struct request *request) {
  struct devices *devices = context;
  evaluate_on_device(devices->gpu, request);
  int64_t coefficients = (int64_t)devices->data->shard.schema.columns * request->outputs;
  absorb(devices, request->gradient, coefficients + request->outputs);
  absorb(devices, request->squares, coefficients);
  absorb(devices, request->margins, (int64_t)request->rows.count * request->outputs);
  absorb(devices, (const double *)request->sums, 3);
}

static void gram(void *context, const struct gram_request *request) {
  struct devices *devices = context;
  gram_on_device(devices->gpu, request);
  int64_t size = (request->column_count + (int64_t)1) * request->outputs;
  for (int64_t i = 0; i < size; i++) absorb(devices, request->gram + i * size, i + 1);
}

static XXH64_hash_t check_answers(struct problem *problem, struct devices *devices,
                                  lockstep_precision arithmetic) {
  struct answerer answerer = {evaluate, gram, devices, arithmetic};
  devices->digest = 0;
  check_requests(problem, &answerer);
  if (problem->size <= LARGEST_GRAM) check_grams(problem, &answerer);
  return devices->digest;
}

static struct request full_gradient(struct problem *problem, lockstep_precision arithmetic) {
  return (struct request){.rows = {.count = problem->rows},
                          .loss = problem->loss,
                          .outputs = problem->outputs,
                          .precision = arithmetic,
                          .gradient = problem_numbers(problem, problem->size)};
}

static void check_divergence_shows(struct problem *problem, struct device *gpu,
                                   lockstep_precision arithmetic) {
  struct request request = full_gradient(problem, arithmetic);
  double *parameters = problem_numbers(problem, problem->size);
  parameters[problem->size - 1] = NAN;
  request.parameters = parameters;
  evaluate_on_device(gpu, &request);
  assert_true(isnan(request.gradient[problem->size - 1]));
}

/* ---- Steps ---- */

constexpr int STATE_ARRAYS = 4;

/* Three steps of every rule, each on a list that is overwritten at once. Returns the state that they leave.
 */
static double *take_steps(struct problem *problem, struct device *device, bool held) {
  int64_t size = problem->size;
  int32_t list[37];
  struct update update = drawn_update(problem, 0, size);
  double *state = memset(update.parameters, 0, (size_t)(STATE_ARRAYS * size) * sizeof *state);
  struct request request = full_gradient(problem, LOCKSTEP_F64);
  request.rows = (struct selection){list, 0, COUNT_OF(list)};
  request.parameters = state;
  /* Gentle, so that the steps neither magnify rounding nor zero every coefficient. */
  update.gradient = request.gradient;
  update.gradient_factor = 1.0 / COUNT_OF(list);
  update.length = 0.01;
  update.epsilon = 0.1;
  update.l1 = 1e-3;
  update.absorb = 1e-6;
  lockstep_error error = {};
  if (held) device_hold(device, state, STATE_ARRAYS * size, true, &error);
  if (held) device_hold(device, request.gradient, size, true, &error);
  if (held) device_hold(device, update.scale, size, false, &error);
  for (int step = 0; step < 3 * (RULE_ADAMAX + 1); step++) {
    for (int i = 0; i < COUNT_OF(list); i++)
      list[i] = (int32_t)random_below((uint64_t)step, (uint64_t)i, problem->rows);
    device_evaluate(device, &request, &error);
    update.rule = (enum rule)(step / 3);
    device->operations->update(device, &update, &error);
  }
  device_release(device, &error);
  assert_no_error(&error);
  return state;
}

static void check_steps(struct problem *problem, const struct devices *devices) {
  int64_t count = STATE_ARRAYS * problem->size;
  const double *state = take_steps(problem, devices->gpu, false);
  assert_all_close(state, take_steps(problem, devices->cpu, false), count, 1e-12);
  assert_memory_equal(state, take_steps(problem, devices->gpu, true), (size_t)count * sizeof *state);
}

/* ---- The tests ---- */

static void answers_rightly_and_repeatably(void **shape) {
  struct problem problem = draw(*shape);
  for (lockstep_precision stored = LOCKSTEP_F32; stored <= LOCKSTEP_F64; stored++) {
    lockstep_error error = {};
    struct devices devices = devices_open(&problem, *shape, stored, &error);
    assert_no_error(&error);
    for (lockstep_precision arithmetic = stored; arithmetic <= LOCKSTEP_F64; arithmetic++) {
      describe_case("float%d rows in float%d", 32 * stored, 32 * arithmetic);
      XXH64_hash_t digest = check_answers(&problem, &devices, arithmetic);
      check_divergence_shows(&problem, devices.gpu, arithmetic);
      assert_int_equal(check_answers(&problem, &devices, arithmetic), digest);
    }
    check_steps(&problem, &devices);
    devices_close(&devices);
  }
  pool_free(&problem.pool);
}

/* Powers of two from 2^-20 to 2^20, but 1 for the intercept. */
static double size_of(int64_t index, int64_t count) {
  return index < count ? ldexp(1, (int)(index % 5) * 10 - 20) : 1;
}

/* X' D, brought back to the size that it would have if X and D had not been scaled. */
static double *scaled_product(struct problem *problem, struct device *device, lockstep_precision arithmetic) {
  int32_t outputs = problem->outputs;
  double *multipliers = problem_noise(problem, (int64_t)problem->rows * outputs, 1, 1);
  for (int32_t i = 0; i < problem->rows * outputs; i++) multipliers[i] *= size_of(i % outputs, outputs);
  struct request request = full_gradient(problem, arithmetic);
  request.multipliers = multipliers;
  evaluate_on_device(device, &request);
  for (int64_t i = 0; i < problem->size; i++)
    request.gradient[i] /= size_of(i / outputs, problem->columns) * size_of(i % outputs, outputs);
  return request.gradient;
}

static void fixed_point_keeps_small_columns_and_outputs(void **) {
  for (int32_t classes = 0; classes <= 5; classes += 5) {
    struct shape shape = {1001, 2000, 30, classes ? LOCKSTEP_SOFTMAX : LOCKSTEP_SQUARED, classes, false, 0};
    struct problem problem = draw(&shape);
    for (int32_t i = 0; i < shape.rows * shape.columns; i++)
      problem.x[i] *= size_of(i % shape.columns, shape.columns);
    lockstep_error error = {};
    struct devices devices = devices_open(&problem, &shape, LOCKSTEP_F32, &error);
    assert_no_error(&error);
    const double *truth = scaled_product(&problem, devices.cpu, LOCKSTEP_F64);
    for (lockstep_precision arithmetic = LOCKSTEP_F32; arithmetic <= LOCKSTEP_F64; arithmetic++)
      assert_all_close(scaled_product(&problem, devices.gpu, arithmetic), truth, problem.size,
                       rounding_of(arithmetic));
    devices_close(&devices);
    pool_free(&problem.pool);
  }
}

static void a_shard_that_does_not_fit_is_refused(void **devices) {
  struct device host = *((struct devices *)*devices)->cpu;
  struct shard vast = *host.shard;
  vast.resident.count = vast.rows = vast.schema.columns = 1 << 24;
  host.shard = &vast;
  lockstep_options options = lockstep_default_options();
  lockstep_error error = {};
  assert_null(gpu_open(host, 0, GPU_ENTRY_LIMIT, &options, &error));
  assert_error(&error, LOCKSTEP_INVALID, "does not fit on its GPU");
}

int main(int count, char **arguments) {
  lockstep_error error = {};
  struct problem problem = draw(shapes);
  /* They stay open, so that the tests need not start the driver again. */
  struct devices first = devices_open(&problem, shapes, LOCKSTEP_F32, &error);
  struct CMUnitTest tests[COUNT_OF(shapes) + 2] = {
      cmocka_unit_test_prestate(a_shard_that_does_not_fit_is_refused, &first),
      cmocka_unit_test(fixed_point_keeps_small_columns_and_outputs)};
  char names[COUNT_OF(shapes)][40];
  for (int index = 0; index < COUNT_OF(shapes); index++) {
    const struct shape *shape = shapes + index;
    (void)snprintf(names[index], sizeof names[index], "%s_%dx%d", shape->nonzeros ? "sparse" : "dense",
                   shape->rows, shape->columns);
    tests[index + 2] =
        (struct CMUnitTest){names[index], answers_rightly_and_repeatably, nullptr, nullptr, (void *)shape};
  }
  if (count > 1) cmocka_set_test_filter(arguments[1]);
  bool absent = strstr(error.message, "no GPU") || strstr(error.message, "no CUDA back end");
  if (absent) printf("Skipped: %s\n", error.message);
  int status = absent ? SKIPPED : cmocka_run_group_tests(tests, nullptr, nullptr);
  devices_close(&first);
  pool_free(&problem.pool);
  return status;
}
