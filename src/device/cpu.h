/* The CPU device: OpenMP threads take fixed ranges of rows, and their sums are added in a fixed order. */
#ifndef DEVICE_CPU_H
#define DEVICE_CPU_H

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
  WORKER_SPANS,
  WORKER_NUMBERING,
  WORKER_SLOTS,
  WORKER_UNSORTED,
  WORKER_LIST,
  WORKER_ROWS, /* a few rows of a Gram matrix's Z */
  WORKER_GRAM,
  WORKER_BUFFERS
};

/* One thread's own. */
struct worker {
  alignas(64) struct sweep sweep;
  struct buffer buffers[WORKER_BUFFERS];
  struct column_list *list; /* from its last sweep of touched columns */
  struct pool later_lists;  /* of a request that spans blocks */
};

static inline void *worker_reserve(struct worker *worker, enum worker_buffer which, int64_t bytes,
                                   lockstep_error *error) {
  struct buffer *buffer = &worker->buffers[which];
  return buffer->memory && bytes <= buffer->bytes ? buffer->memory : buffer_reserve(buffer, bytes, error);
}

/* Runs the worker's sweep and lists its gradient; null on failure. With `again`, its earlier lists are kept.
 */
struct column_list *sweep_touched(struct worker *worker, const struct row_kernels *kernels,
                                  struct coefficient_copy copy, bool again, lockstep_error *error);

/* The list of one row of the sweep's block, with the sweep's gradient set to its values; null on failure. */
struct column_list *list_single_row(struct worker *worker, int32_t row, lockstep_error *error);

struct cpu {
  struct device device;
  struct pool pool;
  struct worker *workers; /* [device.threads] */
  struct buffer coefficients, places;
  uint8_t *classes;   /* [rows]: a copy of the labels, made on first use */
  bool single;        /* the last request was a step on one row, which packs nothing */
  int column_threads; /* that shared the last gradient's columns; 0 before any */
};

struct device *cpu_open(struct device host, lockstep_error *error);
void cpu_evaluate(struct device *device, const struct request *request, lockstep_error *error);
void cpu_gram(struct device *device, const struct gram_request *request, lockstep_error *error);

#endif
