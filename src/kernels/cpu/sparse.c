/* Products with sparse rows. With several outputs, vectors run along the outputs of each column. */
#include "kernels/cpu/tile.h"

enum { MAX_VECTORS = 4, SPAN = MAX_VECTORS * LANES }; /* outputs held in registers at once */

/* Starts on the coming row that takes this one's place; the hardware follows consecutive rows, and the
 * rest of a long one, by itself. */
PORTABLE void fetch_row(const struct product *product, int row) {
  enum { MOST = 256 };
  const struct tile *next = product->next;
  if (row >= next->count || next->rows[row] == product->tile->rows[row] + product->tile->count) return;
  int64_t length = least(product->next->lengths[row], MOST);
  for (int64_t entry = 0; entry < length + CACHE_LINE / STORED_BYTES - 1;
       entry += CACHE_LINE / STORED_BYTES) {
    __builtin_prefetch(product->next->indices[row] + entry, 0, 2);
    __builtin_prefetch(product->next->values[row] + entry, 0, 2);
  }
}

/* Four entries at a time: these loops are bound by their loads, which this shares. */
typedef real quad __attribute__((vector_size(4 * REAL_BYTES)));
typedef stored stored_quad __attribute__((vector_size(4 * STORED_BYTES), aligned(STORED_BYTES)));
#define load_quad(from) __builtin_convertvector(*(const stored_quad *)(from), quad)

PORTABLE void load_indices(const int32_t *from, uint64_t *at) {
  _Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "the first of a pair is in the low half");
  UNROLLED for (int i = 0; i < 4; i += 2) {
    uint64_t pair = 0;
    memcpy(&pair, from + i, sizeof pair);
    at[i] = (uint32_t)pair;
    at[i + 1] = pair >> 32;
  }
}

PORTABLE real dot(const int32_t *indices, const stored *values, int64_t length, const real *w) {
  quad sums = {0};
  int64_t entry = 0;
  for (; entry + 4 <= length; entry += 4) {
    uint64_t at[4];
    load_indices(indices + entry, at);
    sums += load_quad(values + entry) * (quad){w[at[0]], w[at[1]], w[at[2]], w[at[3]]};
  }
  real rest = 0;
  for (int64_t left = length % 4; left > 0; left--, entry++) rest += values[entry] * w[indices[entry]];
  return (sums[0] + sums[2]) + (sums[1] + sums[3]) + rest;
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

/* A row names no column twice, so four loads may go ahead of their stores. */
PORTABLE void scatter(const int32_t *restrict indices, const stored *restrict values, int64_t length,
                      real derivative, real *restrict g, bool squared) {
  int64_t entry = 0;
  for (; entry + 4 <= length; entry += 4) {
    uint64_t at[4];
    real sums[4];
    load_indices(indices + entry, at);
    UNROLLED for (int i = 0; i < 4; i++) {
      real x = values[entry + i];
      sums[i] = g[at[i]] + derivative * (squared ? x * x : x);
    }
    UNROLLED for (int i = 0; i < 4; i++) g[at[i]] = sums[i];
  }
  for (int64_t left = length % 4; left > 0; left--, entry++) {
    real x = values[entry];
    g[indices[entry]] += derivative * (squared ? x * x : x);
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
