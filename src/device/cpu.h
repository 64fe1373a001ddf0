/* The CPU device: OpenMP threads take fixed ranges of rows, and their sums are added in a fixed order. */
#ifndef DEVICE_CPU_H
#define DEVICE_CPU_H

#include "base/touched.h"
#include "device/device.h"

/* Zeroed memory that grows to the largest size asked of it. */
struct buffer {
  struct pool pool;
  void *memory;
  int64_t bytes;
};

void *buffer_reserve(struct buffer *buffer, int64_t bytes, lockstep_error *error);

enum worker_buffer {
  WORKER_GRADIENT, /* packed, and all zeros between requests */
  WORKER_SQUARES,  /* the same */
  WORKER_INTERCEPTS,
  WORKER_SCRATCH,
  WORKER_COEFFICIENTS, /* of the touched columns */
  WORKER_SLOTS,
  WORKER_SUMS,
  WORKER_ROWS, /* a few rows of a Gram matrix's Z */
  WORKER_GRAM,
  WORKER_BUFFERS
};

/* One thread's own. */
struct worker {
  _Alignas(64) struct sweep sweep;
  struct column_set columns;
  struct buffer buffers[WORKER_BUFFERS];
};

struct cpu {
  struct device device;
  struct pool pool;
  struct worker *workers; /* [device.threads] */
  struct buffer coefficients, places;
};

struct device *cpu_open(struct shard *shard, const struct kernels *kernels, int threads,
                        lockstep_error *error);
void cpu_evaluate(struct device *device, const struct request *request, lockstep_error *error);
void cpu_gram(struct device *device, const struct gram_request *request, lockstep_error *error);

#endif
