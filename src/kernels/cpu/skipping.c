/* A matrix product that skips the zeros of its left factor. Half or more of a ReLU layer's values and
 * derivatives are zeros, as are many rows' values, and BLAS would multiply them all.
 *
 * A panel of the right factor stays in the first-level cache. Each row of the left marks its non-zeros in one
 * word, and adds those rows of the panel to a strip of the product that is held in registers. */
#include "kernels/cpu/tile.h"

constexpr int DEPTH = VECTOR_BYTES == 64 ? 32 : 64; /* rows of a panel, which then takes at most 20 KB */
constexpr int STRIP = 10;                           /* the most vectors in a strip */
constexpr int HEIGHT = 256;                         /* the most rows of the left factor that share a panel */

struct block {
  struct factor left; /* [height][depth] */
  int height, depth;
  uint64_t marks[HEIGHT];
  bool first; /* so the product holds nothing yet */
};

static struct factor corner(struct factor whole, int64_t row, int64_t column) {
  whole.values = (const real *)whole.values + row * whole.row_stride + column * whole.column_stride;
  return whole;
}

static const real *entry(struct factor whole, int64_t row, int64_t column) {
  return corner(whole, row, column).values;
}

PORTABLE lanes load_some(const real *from, int64_t count) {
  return count >= LANES ? load(from) : load_first(from, (int)count);
}

static void mark_along_rows(struct block *block) {
  for (int row = 0; row < block->height; row++) {
    const real *values = entry(block->left, row, 0);
    uint64_t marks = 0;
    if (block->depth == DEPTH) {
      UNROLLED for (int k = 0; k < DEPTH; k += LANES) marks |= lane_bits(load(values + k) != 0) << k;
    } else {
      for (int k = 0; k < block->depth; k += LANES)
        marks |= lane_bits(load_some(values + k, block->depth - k) != 0) << k;
    }
    block->marks[row] = marks;
  }
}

/* Each lane gathers the marks of one row, 16 at a time. */
static void mark_across_rows(struct block *block) {
  memset(block->marks, 0, sizeof block->marks);
  for (int first = 0; first < block->depth; first += 16)
    for (int row = 0; row < block->height; row += LANES) {
      lane_mask marks = {};
      for (int64_t k = least(first + 16, block->depth) - 1; k >= first; k--)
        marks += marks - (load_some(entry(block->left, row, k), block->height - row) != 0);
      for (int lane = 0; lane < LANES; lane++) block->marks[row + lane] |= (uint64_t)marks[lane] << first;
    }
}

/* Vector v of a strip, whose last has only `last` columns. */
PORTABLE lanes load_of_strip(const real *strip, int64_t v, int vectors, int last) {
  return load_some(strip + v * LANES, v < vectors - 1 ? LANES : last);
}

PORTABLE void fill_panel(struct factor right, int depth, int vectors, int last, lanes *panel) {
  if (right.column_stride == 1) {
    for (int64_t k = 0; k < depth; k++) {
      UNROLLED for (int v = 0; v < vectors; v++) panel[k * vectors + v] =
          load_of_strip(entry(right, k, 0), v, vectors, last);
    }
    return;
  }
  for (int64_t k = 1; k <= depth; k++) panel[k * vectors - 1] = splat(0);
  for (int64_t column = 0; column < (vectors - 1) * LANES + last; column++)
    for (int64_t k = 0; k < depth; k++) ((real *)(panel + k * vectors))[column] = *entry(right, k, column);
}

PORTABLE void multiply_strip(const struct block *block, struct factor right, int vectors, int last,
                             real *product, int64_t stride) {
  lanes panel[DEPTH * STRIP];
  int64_t step = block->left.column_stride;
  fill_panel(right, block->depth, vectors, last, panel);
  for (int64_t row = 0; row < block->height; row++, product += stride) {
    const real *left = entry(block->left, row, 0);
    lanes sums[STRIP];
    UNROLLED for (int64_t v = 0; v < vectors; v++) sums[v] =
        block->first ? splat(0) : load_of_strip(product, v, vectors, last);
    for (uint64_t marks = block->marks[row]; marks; marks &= marks - 1) {
      int64_t k = __builtin_ctzll(marks);
      const lanes *terms = panel + k * vectors;
      __asm__("" : "+r"(terms)); /* one address with small offsets, not an index in each load */
      lanes value = splat(left[k * step]);
      UNROLLED for (int v = 0; v < vectors; v++) sums[v] += value * terms[v];
    }
    UNROLLED for (int64_t v = 0; v < vectors - 1; v++) store(product + v * LANES, sums[v]);
    store_first(product + (int64_t)(vectors - 1) * LANES, sums[vectors - 1], last);
  }
}

/* Strips are of nearly equal widths, as a narrow one waits on each of its sums. */
static void multiply_block(const struct block *block, struct factor right, int64_t columns, real *product) {
  for (int64_t column = 0, vectors = 0; column < columns; column += vectors * LANES) {
    int64_t left = divide_up(columns - column, LANES);
    vectors = divide_up(left, divide_up(left, STRIP));
    int last = (int)least(columns - column - (vectors - 1) * LANES, LANES);
    UNROLLED for (int size = 1; size <= STRIP; size++) {
      if (size == vectors)
        multiply_strip(block, corner(right, 0, column), size, last, product + column, columns);
    }
  }
}

void skipping_product(const struct factors *factors, void *product) {
  int64_t height = divide_up(factors->rows, divide_up(factors->rows, HEIGHT));
  for (int64_t row = 0; row < factors->rows; row += height)
    for (int64_t k = 0; k < factors->depth; k += DEPTH) {
      struct block block = {.left = corner(factors->left, row, k),
                            .height = (int)least(height, factors->rows - row),
                            .depth = (int)least(DEPTH, factors->depth - k),
                            .first = k == 0};
      (block.left.column_stride == 1 ? mark_along_rows : mark_across_rows)(&block);
      multiply_block(&block, corner(factors->right, k, 0), factors->columns,
                     (real *)product + row * factors->columns);
    }
}

double skipping_share(const struct factors *factors) {
  constexpr int SAMPLES = 127;
  constexpr int SHORTEST_STRIP = 8;
  constexpr int STRIP_OVERHEAD = 4;
  int64_t vectors = divide_up(factors->columns, LANES);
  int64_t strips = divide_up(vectors, STRIP);
  double width =
      (double)(greatest(vectors, SHORTEST_STRIP * strips) + strips) * LANES / (double)factors->columns;
  double overhead = STRIP_OVERHEAD / (double)least(factors->depth, DEPTH);
  if (width * overhead > 0.4) return 1;
  int64_t nonzeros = 0;
  /* Two irrational strides spread the samples evenly, whatever the shape. */
  for (uint32_t i = 0; i < SAMPLES; i++) {
    int64_t row = (int64_t)(uint32_t)(i * 3242174889U) * factors->rows >> 32;
    int64_t k = (int64_t)(uint32_t)(i * 2447445414U) * factors->depth >> 32;
    nonzeros += *entry(factors->left, row, k) != 0;
  }
  return width * ((double)nonzeros / SAMPLES + overhead);
}
