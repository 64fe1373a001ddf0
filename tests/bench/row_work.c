/* Makes each row of a simulated rank stand for many. Whenever the device works on rows, the simulator charges
 * the rank ROW_SECONDS more for each. All else costs the processor time that it really takes. */
#include "device/device.h"

#include <stdlib.h>

void smpi_execute_benched(double seconds);
struct device *__real_device_open(struct comm *comm, struct shard *shard, const lockstep_options *options,
                                  lockstep_error *error);

static struct device_operations plain, charged;
static double row_seconds;

static void evaluate(struct device *device, const struct request *request, lockstep_error *error) {
  plain.evaluate(device, request, error);
  smpi_execute_benched(row_seconds * request->rows.count);
}

static void gram(struct device *device, const struct gram_request *request, lockstep_error *error) {
  plain.gram(device, request, error);
  smpi_execute_benched(row_seconds * request->rows.count);
}

struct device *__wrap_device_open(struct comm *comm, struct shard *shard, const lockstep_options *options,
                                  lockstep_error *error) {
  struct device *device = __real_device_open(comm, shard, options, error);
  if (!device) return nullptr;
  const char *price = getenv("ROW_SECONDS");
  row_seconds = price ? strtod(price, nullptr) : 0;
  plain = charged = *device->operations;
  charged.evaluate = evaluate;
  charged.gram = gram;
  device->operations = &charged;
  return device;
}
