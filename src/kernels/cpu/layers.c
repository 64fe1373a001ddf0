/* What a network does between its matrix products. A layer's inputs end in a 1, which meets the biases. */
#include "kernels/cpu/tile.h"

PORTABLE void copy_centred(const stored *restrict row, const double *restrict centre, int64_t begin,
                           int64_t end, real *restrict out) {
  if (centre) {
#pragma omp simd
    for (int64_t j = begin; j < end; j++) out[j] = (real)(row[j] - centre[j]);
    return;
  }
  for (; begin + LANES <= end; begin += LANES) store(out + begin, load_stored(row + begin));
  for (; begin < end; begin++) out[begin] = row[begin];
}

static void gather(const row_block *block, const struct selection *rows, int32_t block_start,
                   const double *centre, int64_t begin, int64_t end, void *inputs) {
  constexpr int LINE = CACHE_LINE / STORED_BYTES;
  constexpr int BYTES_AHEAD = 4096;
  int64_t columns = block->columns;
  int64_t last = least(end, columns);
  int64_t ahead = divide_up(BYTES_AHEAD, greatest(last - begin, 4 * (int64_t)LINE) * STORED_BYTES);
  const stored *values = block->values;
  real *out = inputs;
  for (int32_t position = 0; position < rows->count; position++, out += columns + 1) {
    const stored *row = values + (selected_row(rows, position) - block_start) * columns;
    const stored *coming =
        values +
        (selected_row(rows, (int32_t)least(position + ahead, rows->count - 1)) - block_start) * columns;
    int64_t j = begin;
    for (; j + LINE <= last; j += LINE) {
      __builtin_prefetch(coming + j);
      copy_centred(row, centre, j, j + LINE, out);
    }
    __builtin_prefetch(coming + j);
    __builtin_prefetch(coming + last);
    copy_centred(row, centre, j, last, out);
    if (end > columns) out[columns] = 1;
  }
}

static void add_terms(const void *terms, int64_t count, void *sums) {
  const real *restrict in = terms;
  real *restrict out = sums;
  for (int64_t i = 0; i < count; i++) out[i] += in[i];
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

static void widen_transposed(const void *from, int64_t rows, int64_t columns, bool add, double *restrict to) {
  const real *restrict in = from;
  for (int64_t row = 0; row < rows; row++, in++, to += columns)
    if (add)
      for (int64_t j = 0; j < columns; j++) to[j] += in[j * rows];
    else
      for (int64_t j = 0; j < columns; j++) to[j] = in[j * rows];
}

const struct layer_kernels layer_table = {gather, add_terms,        rectify,          gate,          narrow,
                                          widen,  widen_transposed, skipping_product, skipping_share};
