/* A device runs kernels over one rank's rows, block by block. It never communicates, and nothing else touches
 * the rows of a linear model, so every method streams and runs on every device. */
#ifndef DEVICE_DEVICE_H
#define DEVICE_DEVICE_H

#include "data/shard.h"
#include "kernels/kernels.h"

struct device;

/* All arrays are the caller's, in host memory. An operation that fails sets the error and leaves its outputs
 * undefined; once the error is set, operations do nothing. The caller agrees on it at its next exchange. */
struct device_operations {
  void (*evaluate)(struct device *device, const struct request *request, lockstep_error *error);
  void (*gram)(struct device *device, const struct gram_request *request, lockstep_error *error);
  void (*update)(struct device *device, const struct update *update, lockstep_error *error);
  /* Optional. From `hold` until `release` the caller leaves the array alone, so a device with its own memory
   * may keep it there, and may queue operations all of whose outputs are held. `release` ends every hold. */
  void (*hold)(struct device *device, const void *array, int64_t bytes, bool written, lockstep_error *error);
  void (*release)(struct device *device, lockstep_error *error);
  /* Comes with `hold`. It also centres and projects, which the caller cannot do to arrays that are held. */
  void (*update_in_frame)(struct device *device, const struct update *update, struct frame frame,
                          lockstep_error *error);
  void (*close)(struct device *device);
};

struct device {
  const struct device_operations *operations;
  struct shard *shard;           /* borrowed; null if the device only runs updates */
  const struct kernels *kernels; /* the host's: the same set on every rank */
  int threads;
  bool lazy;        /* it answers requests for touched columns */
  int most_threads; /* of any rank */
};

/* Collective. The device that the options name. Null on every rank if any fails. */
struct device *device_open(struct comm *comm, struct shard *shard, const lockstep_options *options,
                           lockstep_error *error);

static inline void device_close(struct device *device) {
  if (device) device->operations->close(device);
}

static inline void device_evaluate(struct device *device, const struct request *request,
                                   lockstep_error *error) {
  device->operations->evaluate(device, request, error);
}

static inline void device_hold(struct device *device, const double *array, int64_t count, bool written,
                               lockstep_error *error) {
  if (array && device->operations->hold)
    device->operations->hold(device, array, count * (int64_t)sizeof *array, written, error);
}

static inline void device_release(struct device *device, lockstep_error *error) {
  if (device->operations->release) device->operations->release(device, error);
}

/* It has its own memory, and reads rows there far faster than the host can list them or answer. */
static inline bool device_is_apart(const struct device *device) { return device->operations->hold; }

/* Below one value in eight, multiplying a row's non-zeros pair by pair beats BLAS on the filled-in row. */
static inline bool gram_by_pairs(const struct shard *shard) {
  return 8 * (double)shard->total_values < (double)shard->total_rows * shard->schema.columns;
}

/* Moves a Gram matrix of (x, 1) to that of (x - centre, 1). */
void gram_recentre(const struct gram_request *request, int64_t size);

/* The next run of a selection's positions that lie in one block. Start from a zeroed struct. */
struct stretch {
  const row_block *block;
  int32_t block_start;
  int32_t begin, end;
};

/* False after the last, and on failure. */
bool next_stretch(struct shard *shard, const struct selection *rows, struct stretch *stretch,
                  lockstep_error *error);

#endif
