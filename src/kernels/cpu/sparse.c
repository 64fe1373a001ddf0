/* Products with sparse rows. With several outputs, vectors run along the outputs of each column. */
#include "kernels/cpu/tile.h"

enum { MAX_VECTORS = 4, SPAN = MAX_VECTORS * LANES }; /* outputs held in registers at once */

/* Starts on the coming row that takes this one's place; the hardware follows a longer row by itself. */
PORTABLE void fetch_row(const struct product *product, int row) {
  enum { MOST = 256 };
  if (row >= product->next->count) return;
  int64_t length = least(product->next->lengths[row], MOST);
  for (int64_t entry = 0; entry < length + CACHE_LINE / STORED_BYTES - 1;
       entry += CACHE_LINE / STORED_BYTES) {
    __builtin_prefetch(product->next->indices[row] + entry, 0, 2);
    __builtin_prefetch(product->next->values[row] + entry, 0, 2);
  }
}

PORTABLE real dot(const int32_t *indices, const stored *values, int32_t length, const real *coefficients) {
  real sums[4] = {0};
  int32_t entry = 0;
  for (; entry + 4 <= length; entry += 4) {
    UNROLLED for (int i = 0; i < 4; i++) sums[i] += values[entry + i] * coefficients[indices[entry + i]];
  }
  for (; entry < length; entry++) sums[0] += values[entry] * coefficients[indices[entry]];
  return (sums[0] + sums[1]) + (sums[2] + sums[3]);
}

PORTABLE void margin_span(const struct product *product, int row, int32_t output, const real *coefficients,
                          int vectors) {
  int64_t outputs = product->packing.outputs;
  const struct tile *tile = product->tile;
  lanes sums[MAX_VECTORS];
  UNROLLED for (int v = 0; v < vectors; v++) sums[v] = splat(0);
  for (int32_t entry = 0; entry < tile->lengths[row]; entry++) {
    const real *column = coefficients + tile->indices[row][entry] * outputs + output;
    lanes x = splat(tile->values[row][entry]);
    UNROLLED for (int64_t v = 0; v < vectors; v++) sums[v] += x * load(column + v * LANES);
  }
  /* Lanes past the last output read the next column's coefficients, and are dropped here. */
  UNROLLED for (int64_t v = 0; v < vectors; v++) store(product->spare + output + v * LANES, sums[v]);
}

void sparse_margins(const struct product *product, const real *coefficients) {
  const struct tile *tile = product->tile;
  int32_t outputs = product->packing.outputs;
  for (int row = 0; row < tile->count; row++) {
    fetch_row(product, row);
    if (outputs == 1) {
      product->entries[row] = dot(tile->indices[row], tile->values[row], tile->lengths[row], coefficients);
      continue;
    }
    for (int32_t output = 0; output < outputs; output += SPAN) {
      int64_t needed = divide_up(least(outputs - output, SPAN), LANES);
      UNROLLED for (int vectors = 1; vectors <= MAX_VECTORS; vectors++) {
        if (vectors == needed) margin_span(product, row, output, coefficients, vectors);
      }
    }
    for (int64_t k = 0; k < outputs; k++) product->entries[k * TILE_ROWS + row] = product->spare[k];
  }
}

PORTABLE void scatter(const int32_t *restrict indices, const stored *restrict values, int32_t length,
                      real derivative, real *restrict gradient, bool squared) {
#pragma GCC unroll 4
  for (int32_t entry = 0; entry < length; entry++) {
    real x = values[entry];
    gradient[indices[entry]] += derivative * (squared ? x * x : x);
  }
}

/* Lanes past the last output add zeros to the next column. */
PORTABLE void gradient_span(const struct product *product, int row, int32_t output, real *gradient,
                            int vectors, bool squared) {
  int64_t outputs = product->packing.outputs;
  const int32_t *indices = product->tile->indices[row];
  const stored *values = product->tile->values[row];
  int32_t length = product->tile->lengths[row];
  lanes d[MAX_VECTORS];
  UNROLLED for (int64_t v = 0; v < vectors; v++) d[v] = load(product->spare + output + v * LANES);
  for (int32_t entry = 0; entry < length; entry++) {
    real *column = gradient + indices[entry] * outputs + output;
    lanes x = splat(values[entry]);
    if (squared) x *= x;
    UNROLLED for (int64_t v = 0; v < vectors; v++)
        store(column + v * LANES, load(column + v * LANES) + x * d[v]);
  }
}

PORTABLE void add_rows(const struct product *product, real *gradient, bool squared) {
  const struct tile *tile = product->tile;
  int32_t outputs = product->packing.outputs;
  store(product->spare + outputs, splat(0));
  for (int row = 0; row < tile->count; row++) {
    if (!product->both_products && !squared) fetch_row(product, row);
    if (outputs == 1) {
      if (product->entries[row] != 0)
        scatter(tile->indices[row], tile->values[row], tile->lengths[row], product->entries[row], gradient,
                squared);
      continue;
    }
    for (int64_t k = 0; k < outputs; k++) product->spare[k] = product->entries[k * TILE_ROWS + row];
    for (int32_t output = 0; output < outputs; output += SPAN) {
      int64_t needed = divide_up(least(outputs - output, SPAN), LANES);
      UNROLLED for (int vectors = 1; vectors <= MAX_VECTORS; vectors++) {
        if (vectors == needed) gradient_span(product, row, output, gradient, vectors, squared);
      }
    }
  }
}

void sparse_gradient(const struct product *product, real *gradient) { add_rows(product, gradient, false); }
void sparse_squares(const struct product *product, real *squares) { add_rows(product, squares, true); }
