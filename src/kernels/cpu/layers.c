/* What a network does between its matrix products. A layer's inputs end in a 1, which meets the biases. */
#include "kernels/cpu/tile.h"

static void gather(const row_block *block, const struct selection *rows, int32_t block_start,
                   const double *restrict centre, void *inputs) {
  enum { AHEAD = 2 };
  int64_t columns = block->columns;
  const stored *values = block->values;
  real *restrict out = inputs;
  for (int32_t position = 0; position < rows->count; position++, out += columns + 1) {
    const stored *restrict row = values + (selected_row(rows, position) - block_start) * columns;
    const stored *coming =
        values +
        (selected_row(rows, (int32_t)least(position + AHEAD, rows->count - 1)) - block_start) * columns;
    for (int64_t j = 0; j < columns; j += CACHE_LINE / STORED_BYTES) __builtin_prefetch(coming + j, 0, 2);
    if (centre)
      for (int64_t j = 0; j < columns; j++) out[j] = (real)(row[j] - centre[j]);
    else
      for (int64_t j = 0; j < columns; j++) out[j] = row[j];
    out[columns] = 1;
  }
}

/* NaN stays NaN, so that divergence shows. */
static void rectify(const void *sums, int64_t rows, int64_t width, void *inputs) {
  const real *restrict in = sums;
  real *restrict out = inputs;
  for (int64_t row = 0; row < rows; row++, in += width, out += width + 1) {
    for (int64_t j = 0; j < width; j++) out[j] = in[j] < 0 ? 0 : in[j];
    out[width] = 1;
  }
}

static void gate(const void *inputs, int64_t rows, int64_t width, void *derivatives) {
  const real *restrict in = inputs;
  real *restrict out = derivatives;
  for (int64_t row = 0; row < rows; row++, in += width + 1, out += width)
    for (int64_t j = 0; j < width; j++) out[j] = in[j] > 0 ? out[j] : 0;
}

/* The weights of a dead unit decay towards the subnormal numbers, which are slow. */
static void narrow(const double *restrict from, int64_t count, void *to) {
  real *restrict out = to;
  for (int64_t i = 0; i < count; i++) {
    real value = (real)from[i];
    out[i] = BY_PRECISION(fabsf(value) < 1e-25F ? 0 : value, value);
  }
}

static void widen(const void *from, int64_t count, bool add, double *restrict to) {
  const real *restrict in = from;
  if (add)
    for (int64_t i = 0; i < count; i++) to[i] += in[i];
  else
    for (int64_t i = 0; i < count; i++) to[i] = in[i];
}

const struct layer_kernels layer_table = {gather, rectify, gate, narrow, widen};
