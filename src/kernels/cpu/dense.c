/* Products with dense rows. Vectors run along the columns, and a patch of 4 rows (or 2 to 4 vectors) by
 * several outputs stays in registers, so one output runs at the speed of memory and many at that of the
 * multipliers.
 */
#include "kernels/cpu/tile.h"

constexpr int STRIP = 4; /* vectors in a strip of columns */
constexpr int STRIP_COLUMNS = STRIP * LANES;
constexpr int STRIP_BYTES = STRIP_COLUMNS * STORED_BYTES;
constexpr int LEAD_BYTES = 512;                    /* by which fetching runs ahead in a long row */
constexpr int MAX_GROUP = REGISTERS == 32 ? 5 : 3; /* outputs in a patch of margins */
constexpr int GRADIENT_GROUP = 6;                  /* and of the gradient */

/* Outputs are cut into nearly equal groups, as a group of one would waste the loads. */
static inline int group_size(int32_t outputs_left, int most) {
  return (int)divide_up(outputs_left, divide_up(outputs_left, most));
}

PORTABLE void fetch(const stored *row, int64_t offset, int bytes) {
  UNROLLED for (int line = 0; line < bytes; line += CACHE_LINE)
      __builtin_prefetch((const char *)row + offset + line, 0, 2);
}

PORTABLE void multiply_rows(lanes sums[MAX_GROUP][ROW_GROUP], const stored *const *rows, int64_t column,
                            int width, const real *coefficients, int64_t stride, int group) {
  lanes w[MAX_GROUP];
  UNROLLED for (int k = 0; k < group; k++) w[k] = load(coefficients + k * stride + column);
  UNROLLED for (int r = 0; r < ROW_GROUP; r++) {
    lanes x = width == LANES ? load_stored(rows[r] + column) : load_first_stored(rows[r] + column, width);
    UNROLLED for (int k = 0; k < group; k++) sums[k][r] += x * w[k];
  }
}

/* The last few columns. */
PORTABLE void finish_rows(lanes sums[MAX_GROUP][ROW_GROUP], const stored *const *rows, int64_t column,
                          int64_t columns, const real *coefficients, int group) {
  int64_t stride = round_up(columns, MAX_LANES);
  for (; column + LANES <= columns; column += LANES)
    multiply_rows(sums, rows, column, LANES, coefficients, stride, group);
  if (column < columns)
    multiply_rows(sums, rows, column, (int)(columns - column) % LANES, coefficients, stride, group);
}

/* `fetched` is how many bytes of each coming row to fetch for each strip: 0, half a strip or all of it. */
PORTABLE void margin_patch(const struct product *product, int row, int32_t output, const real *coefficients,
                           int group, int fetched) {
  int64_t columns = product->packing.columns;
  int64_t stride = round_up(columns, MAX_LANES);
  const stored *rows[ROW_GROUP];
  const stored *const *coming = product->next->values + row;
  lanes sums[MAX_GROUP][ROW_GROUP];
  UNROLLED for (int r = 0; r < ROW_GROUP; r++) {
    rows[r] = product->tile->values[row + r];
    UNROLLED for (int k = 0; k < group; k++) sums[k][r] = splat(0);
  }
  coefficients += output * stride;
  int64_t column = 0;
  int64_t offset = 0;
  for (; column + STRIP_COLUMNS <= columns; column += STRIP_COLUMNS, offset += fetched) {
    UNROLLED for (int r = 0; r < ROW_GROUP; r++) fetch(coming[r], offset, fetched);
    UNROLLED for (int64_t v = 0; v < STRIP; v++)
        multiply_rows(sums, rows, column + v * LANES, LANES, coefficients, stride, group);
  }
  UNROLLED for (int r = 0; fetched && r < ROW_GROUP; r++) {
    fetch(coming[r], offset, fetched);
    fetch(coming[r], columns * STORED_BYTES - 1, 1);
  }
  finish_rows(sums, rows, column, columns, coefficients, group);
  UNROLLED for (int64_t k = 0; k < group; k++) sum_four(sums[k][0], sums[k][1], sums[k][2], sums[k][3],
                                                        product->entries + (output + k) * TILE_ROWS + row);
}

PORTABLE void margin_group(const struct product *product, int32_t output, const real *coefficients,
                           int group) {
  for (int row = 0; row < product->tile->count; row += ROW_GROUP) {
    if (output > 0)
      margin_patch(product, row, output, coefficients, group, 0);
    else if (product->both_products)
      margin_patch(product, row, output, coefficients, group, STRIP_BYTES / 2);
    else
      margin_patch(product, row, output, coefficients, group, STRIP_BYTES);
  }
}

/* A whole tile of long rows. Fetching a little ahead in each row, and then into the row that follows it, is
 * faster than fetching a tile ahead, which would push this one out of the nearest cache. */
static void long_margins(const struct product *product, const real *coefficients) {
  constexpr int LINE_COLUMNS = CACHE_LINE / STORED_BYTES;
  constexpr int LEAD = LEAD_BYTES / STORED_BYTES;
  int64_t columns = product->packing.columns;
  const stored *const *rows = product->tile->values;
  lanes sums[2][MAX_GROUP][ROW_GROUP] = {};
  int64_t column = 0;
  for (; column + LINE_COLUMNS <= columns; column += LINE_COLUMNS) {
    if (column + LEAD < columns + LINE_COLUMNS) {
      UNROLLED for (int r = 0; r < LONG_GROUP; r++) __builtin_prefetch(rows[r] + column + LEAD);
    } else {
      UNROLLED for (int r = 0; r < LONG_GROUP; r++)
          __builtin_prefetch(product->next->values[r] + column + LEAD - columns - LINE_COLUMNS);
    }
    UNROLLED for (int64_t v = 0; v < LINE_COLUMNS; v += LANES) {
      multiply_rows(sums[0], rows, column + v, LANES, coefficients, 0, 1);
      multiply_rows(sums[1], rows + ROW_GROUP, column + v, LANES, coefficients, 0, 1);
    }
  }
  UNROLLED for (int64_t half = 0; half < 2; half++) {
    finish_rows(sums[half], rows + half * ROW_GROUP, column, columns, coefficients, 1);
    const lanes *own = sums[half][0];
    sum_four(own[0], own[1], own[2], own[3], product->entries + half * ROW_GROUP);
  }
}

void dense_margins(const struct product *product, const real *coefficients) {
  if (rows_are_long(product->packing) && product->tile->count > ROW_GROUP) {
    long_margins(product, coefficients);
    return;
  }
  for (int32_t output = 0, group = 0; output < product->packing.outputs; output += group) {
    group = group_size(product->packing.outputs - output, MAX_GROUP);
    UNROLLED for (int size = 1; size <= MAX_GROUP; size++) {
      if (size == group) margin_group(product, output, coefficients, size);
    }
  }
}

/* The shape of a gradient patch; every field but last_width is a constant after inlining. */
struct patch {
  int group, vectors;
  int last_width; /* columns in the last vector */
  bool squared;
};

/* The gradient goes on fetching the coming rows from where the margins left off. */
PORTABLE int64_t coming_offset(const struct product *product, int64_t column) {
  if (!product->both_products) return column * STORED_BYTES;
  if (rows_are_long(product->packing)) return LEAD_BYTES - 2 * CACHE_LINE + column * STORED_BYTES / 4;
  return (column + product->packing.columns) * STORED_BYTES / 2;
}

PORTABLE void gradient_patch(const struct product *product, int64_t column, int32_t output, real *gradient,
                             struct patch patch) {
  int64_t stride = round_up(product->packing.columns, MAX_LANES);
  int64_t offset = coming_offset(product, column);
  const real *derivatives = product->entries + (int64_t)output * TILE_ROWS;
  lanes sums[GRADIENT_GROUP][STRIP];
  UNROLLED for (int k = 0; k < patch.group; k++) {
    UNROLLED for (int v = 0; v < patch.vectors; v++) sums[k][v] = splat(0);
  }
  for (int row = 0; row < product->tile->count; row++) {
    const stored *values = product->tile->values[row] + column;
    if (output == 0) fetch(product->next->values[row], offset, STRIP_BYTES / 2);
    lanes x[STRIP];
    UNROLLED for (int64_t v = 0; v < patch.vectors; v++) {
      x[v] = v < patch.vectors - 1 || patch.last_width == LANES
                 ? load_stored(values + v * LANES)
                 : load_first_stored(values + v * LANES, patch.last_width);
      if (patch.squared) x[v] *= x[v];
    }
    UNROLLED for (int k = 0; k < patch.group; k++) {
      lanes d = splat(derivatives[k * TILE_ROWS + row]);
      UNROLLED for (int v = 0; v < patch.vectors; v++) sums[k][v] += d * x[v];
    }
  }
  UNROLLED for (int k = 0; k < patch.group; k++) {
    real *target = gradient + (output + k) * stride + column;
    UNROLLED for (int64_t v = 0; v < patch.vectors; v++)
        store(target + v * LANES, load(target + v * LANES) + sums[k][v]);
  }
}

PORTABLE void gradient_group(const struct product *product, int32_t output, real *gradient, int group,
                             bool squared) {
  int64_t columns = product->packing.columns;
  int64_t column = 0;
  int width = (int)least(STRIP, (REGISTERS - 2) / (group + 1)); /* sums and x stay in registers */
  for (; column + width * LANES <= columns; column += width * LANES)
    gradient_patch(product, column, output, gradient, (struct patch){group, width, LANES, squared});
  int left = (int)(columns - column);
  UNROLLED for (int vectors = 1; vectors <= width; vectors++) {
    if (vectors == divide_up(left, LANES))
      gradient_patch(product, column, output, gradient,
                     (struct patch){group, vectors, left - (vectors - 1) * LANES, squared});
  }
}

void dense_gradient(const struct product *product, real *gradient) {
  for (int32_t output = 0, group = 0; output < product->packing.outputs; output += group) {
    group = group_size(product->packing.outputs - output, GRADIENT_GROUP);
    UNROLLED for (int size = 1; size <= GRADIENT_GROUP; size++) {
      if (size == group) gradient_group(product, output, gradient, size, false);
    }
  }
}

void dense_squares(const struct product *product, real *squares) {
  for (int32_t output = 0; output < product->packing.outputs; output++)
    gradient_group(product, output, squares, 1, true);
}
