/* usage: time_gradient DATA.h5 OUT
 * Prints the median seconds of a full loss and gradient on the GPU: with the parameters and results there,
 * and then with both on the host. OUT receives the parameters and the gradient's sum, as raw doubles. */
#include "base/clock.h"
#include "base/random.h"
#include "device/device.h"

#include <stdio.h>
#include <stdlib.h>

constexpr int ROUNDS = 7;
constexpr int REPEATS = 20;

static int ascending(const void *a, const void *b) {
  return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

/* A held round ends with a request over no rows, whose answer waits for all before it. */
static double median_seconds(struct device *device, struct request request, bool held,
                             lockstep_error *error) {
  int64_t count = (device->shard->schema.columns + (int64_t)1) * request.outputs;
  struct sums none;
  struct request fence = {.loss = request.loss,
                          .outputs = request.outputs,
                          .precision = request.precision,
                          .parameters = request.parameters,
                          .sums = &none};
  if (held) {
    device_hold(device, request.parameters, count, false, error);
    device_hold(device, request.gradient, count, true, error);
    device_hold(device, &request.sums->loss, sizeof *request.sums / sizeof(double), true, error);
  }
  double times[ROUNDS];
  for (int round = 0; round < ROUNDS; round++) {
    double start = clock_now();
    for (int repeat = 0; repeat < REPEATS; repeat++) device_evaluate(device, &request, error);
    if (held) device_evaluate(device, &fence, error);
    times[round] = (clock_now() - start) / REPEATS;
  }
  device_release(device, error);
  qsort(times, ROUNDS, sizeof *times, ascending);
  return times[ROUNDS / 2];
}

static void measure(struct device *device, const char *path, lockstep_error *error) {
  const struct shard *shard = device->shard;
  int32_t outputs = schema_outputs(&shard->schema);
  int64_t count = (shard->schema.columns + (int64_t)1) * outputs;
  struct pool pool = {};
  double *arrays = pool_array(&pool, double, 2 * count, error);
  if (!arrays) return;
  for (int64_t i = 0; i < count - outputs; i++) arrays[i] = 0.05 * random_normal(1, (uint64_t)i);
  struct sums sums;
  struct request request = {.rows = {nullptr, 0, shard->rows},
                            .loss = {shard->schema.loss, 1, 0},
                            .outputs = outputs,
                            .precision = shard->precision,
                            .parameters = arrays,
                            .gradient = arrays + count,
                            .sums = &sums};
  double held = median_seconds(device, request, true, error);
  printf("%.9f %.9f\n", held, median_seconds(device, request, false, error));
  FILE *file = fopen(path, "wb");
  bool written = file && fwrite(arrays, sizeof *arrays, (size_t)(2 * count), file) == (size_t)(2 * count);
  if ((file && fclose(file)) || !written) (void)fail(error, "cannot write %s", path);
  pool_free(&pool);
}

int main(int count, char **arguments) {
  if (count != 3) return LOCKSTEP_INVALID;
  lockstep_options options = lockstep_default_options();
  options.device = LOCKSTEP_CUDA;
  options.method = LOCKSTEP_GD;
  lockstep_error error;
  lockstep_data *data = nullptr;
  if (!lockstep_data_open(MPI_COMM_NULL, (const char *const *)arguments + 1, 1, &options, nullptr, &data,
                          &error)) {
    struct device *device = device_open(&data->comm, &data->shard, &options, &error);
    if (device) measure(device, arguments[2], &error);
    device_close(device);
  }
  lockstep_data_free(data);
  if (failed(&error)) (void)fprintf(stderr, "%s\n", error.message);
  return (int)error.status;
}
