/* Products with sparse rows. With several outputs, vectors run along the outputs of each column. */
#include "kernels/cpu/tile.h"

constexpr int MAX_VECTORS = 4;
constexpr int SPAN = MAX_VECTORS * LANES; /* outputs held in registers at once */
constexpr int PACE_BITS = 16;

/* Writes a few lines too many, which spares short rows a mispredicted branch. */
PORTABLE int64_t queue_lines(const char **lines, const void *array, int64_t bytes) {
  int64_t count = divide_up((int64_t)((uintptr_t)array % CACHE_LINE) + bytes, CACHE_LINE);
  int64_t line = 0;
  do {
    UNROLLED for (int i = 0; i < QUEUE_BURST; i++, line++) lines[line] =
        (const char *)array + line * CACHE_LINE;
  } while (line < count);
  return count;
}

/* The products take a line for every four entries, or with several outputs for every entry. What they have no
 * turns for is fetched at once. */
static void plan_fetching(const struct product *product) {
  const struct tile *next = product->next;
  struct fetch_queue *queue = product->queue;
  int64_t count = 0;
  for (int row = 0; row < next->count; row++) {
    int64_t length = least(next->lengths[row], FETCHED_ENTRIES);
    if (!next->renumbered) count += queue_lines(queue->lines + count, next->indices[row], 4 * length);
    count += queue_lines(queue->lines + count, next->values[row], STORED_BYTES * length);
  }
  queue->lines[count] = (const char *)queue;
  int64_t turns = 0;
  int shift = product->packing.outputs == 1 ? 2 : 0;
  for (int row = 0; row < product->tile->count; row++) turns += product->tile->lengths[row] >> shift;
  turns *= divide_up(product->packing.outputs, SPAN) << product->both_products;
  int64_t excess = greatest(count - turns, 0);
  for (int64_t line = 0; line < excess; line++) __builtin_prefetch(queue->lines[line]);
  queue->count = count;
  queue->place = excess << PACE_BITS;
  queue->pace = (count - excess) * (1 << PACE_BITS) / greatest(turns, 1);
}

/* What a product fetches as it goes. The kind is a constant after inlining. */
struct fetcher {
  enum { FETCH_NOTHING, FETCH_STREAM, FETCH_QUEUE } kind;
  const char *const *lines;
  int64_t place, pace;
};

PORTABLE struct fetcher queue_fetcher(const struct fetch_queue *queue) {
  return (struct fetcher){FETCH_QUEUE, queue->lines, queue->place, queue->pace};
}

PORTABLE void fetch(struct fetcher *fetcher, const int32_t *index, const stored *value) {
  constexpr int AHEAD = 512;
  if (fetcher->kind == FETCH_STREAM) {
    __builtin_prefetch(index +
                       4 * (ptrdiff_t)AHEAD); /* past the next tile, whose indices may be checked first */
    __builtin_prefetch(value + AHEAD);
  } else if (fetcher->kind == FETCH_QUEUE) {
    __builtin_prefetch(fetcher->lines[fetcher->place >> PACE_BITS]);
    fetcher->place += fetcher->pace;
  }
}

/* Consecutive rows need no queue. */
static bool is_stream(const struct product *product) {
  const struct tile *tile = product->tile;
  const struct tile *next = product->next;
  return next->count > 0 && next->rows[next->count - 1] - tile->rows[0] == tile->count + next->count - 1;
}

/* Four entries at a time: these loops are bound by their loads, which this shares. */
typedef real quad [[gnu::vector_size(4 * REAL_BYTES)]];
typedef stored stored_quad [[gnu::vector_size(4 * STORED_BYTES), gnu::aligned(STORED_BYTES)]];
#define load_quad(from) __builtin_convertvector(*(const stored_quad *)(from), quad)

PORTABLE void load_indices(const int32_t *from, uint64_t *at) {
  static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "the first of a pair is in the low half");
  UNROLLED for (int i = 0; i < 4; i += 2) {
    uint64_t pair = 0;
    memcpy(&pair, from + i, sizeof pair);
    at[i] = (uint32_t)pair;
    at[i + 1] = pair >> 32;
  }
}

PORTABLE real dot(const struct tile *tile, int row, const real *w, struct fetcher *fetcher) {
  const int32_t *indices = tile->indices[row];
  const stored *values = tile->values[row];
  int64_t length = tile->lengths[row];
  quad sums = {};
  int64_t entry = 0;
  for (; entry + 4 <= length; entry += 4) {
    uint64_t at[4];
    load_indices(indices + entry, at);
    fetch(fetcher, indices + entry, values + entry);
    sums += load_quad(values + entry) * (quad){w[at[0]], w[at[1]], w[at[2]], w[at[3]]};
  }
  real rest = 0;
  for (int64_t left = length % 4; left > 0; left--, entry++) rest += values[entry] * w[indices[entry]];
  return (sums[0] + sums[2]) + (sums[1] + sums[3]) + rest;
}

PORTABLE void margin_span(const struct product *product, int row, int32_t output, const real *coefficients,
                          int vectors, struct fetcher *fetcher) {
  int64_t outputs = product->packing.outputs;
  const int32_t *indices = product->tile->indices[row];
  const stored *values = product->tile->values[row];
  int32_t length = product->tile->lengths[row];
  lanes sums[MAX_VECTORS];
  UNROLLED for (int v = 0; v < vectors; v++) sums[v] = splat(0);
  for (int32_t entry = 0; entry < length; entry++) {
    const real *column = coefficients + indices[entry] * outputs + output;
    lanes x = splat(values[entry]);
    fetch(fetcher, indices + entry, values + entry);
    UNROLLED for (int64_t v = 0; v < vectors; v++) sums[v] += x * load(column + v * LANES);
  }
  /* Lanes past the last output read the next column's coefficients, and are dropped here. */
  UNROLLED for (int64_t v = 0; v < vectors; v++) store(product->spare + output + v * LANES, sums[v]);
}

/* Returns the fetcher's place. */
PORTABLE int64_t multiply_rows(const struct product *product, const real *coefficients,
                               struct fetcher fetcher) {
  const struct tile *tile = product->tile;
  int32_t outputs = product->packing.outputs;
  for (int row = 0; outputs == 1 && row < tile->count; row++)
    product->entries[row] = dot(tile, row, coefficients, &fetcher);
  for (int row = 0; outputs > 1 && row < tile->count; row++) {
    for (int32_t output = 0; output < outputs; output += SPAN) {
      int64_t needed = divide_up(least(outputs - output, SPAN), LANES);
      UNROLLED for (int vectors = 1; vectors <= MAX_VECTORS; vectors++) {
        if (vectors == needed) margin_span(product, row, output, coefficients, vectors, &fetcher);
      }
    }
    for (int64_t k = 0; k < outputs; k++) product->entries[k * TILE_ROWS + row] = product->spare[k];
  }
  return fetcher.place;
}

void sparse_margins(const struct product *product, const real *coefficients) {
  if (is_stream(product)) {
    multiply_rows(product, coefficients, (struct fetcher){.kind = FETCH_STREAM});
    return;
  }
  plan_fetching(product);
  product->queue->place = multiply_rows(product, coefficients, queue_fetcher(product->queue));
}

/* A row names no column twice, so four loads may go ahead of their stores. */
PORTABLE void scatter(const struct tile *tile, int row, real derivative, real *restrict g, bool squared,
                      struct fetcher *fetcher) {
  const int32_t *restrict indices = tile->indices[row];
  const stored *restrict values = tile->values[row];
  int64_t length = tile->lengths[row];
  int64_t entry = 0;
  for (; entry + 4 <= length; entry += 4) {
    uint64_t at[4];
    real sums[4];
    load_indices(indices + entry, at);
    fetch(fetcher, indices + entry, values + entry);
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
                            int vectors, bool squared, struct fetcher *fetcher) {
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
    fetch(fetcher, indices + entry, values + entry);
    UNROLLED for (int64_t v = 0; v < vectors; v++)
        store(column + v * LANES, load(column + v * LANES) + x * d[v]);
  }
}

/* Returns the fetcher's place. */
PORTABLE int64_t add_rows(const struct product *product, real *gradient, bool squared,
                          struct fetcher fetcher) {
  const struct tile *tile = product->tile;
  int32_t outputs = product->packing.outputs;
  store(product->spare + outputs, splat(0));
  for (int row = 0; outputs == 1 && row < tile->count; row++)
    if (product->entries[row] != 0) scatter(tile, row, product->entries[row], gradient, squared, &fetcher);
  for (int row = 0; outputs > 1 && row < tile->count; row++) {
    for (int64_t k = 0; k < outputs; k++) product->spare[k] = product->entries[k * TILE_ROWS + row];
    for (int32_t output = 0; output < outputs; output += SPAN) {
      int64_t needed = divide_up(least(outputs - output, SPAN), LANES);
      UNROLLED for (int vectors = 1; vectors <= MAX_VECTORS; vectors++) {
        if (vectors == needed) gradient_span(product, row, output, gradient, vectors, squared, &fetcher);
      }
    }
  }
  return fetcher.place;
}

void sparse_gradient(const struct product *product, real *gradient) {
  const struct fetch_queue *queue = product->queue;
  if (is_stream(product)) {
    add_rows(product, gradient, false, (struct fetcher){.kind = FETCH_NOTHING});
    return;
  }
  if (!product->both_products) plan_fetching(product);
  /* Rows of derivative 0 leave their turns unused. */
  for (int64_t line = add_rows(product, gradient, false, queue_fetcher(queue)) >> PACE_BITS;
       line < queue->count; line++)
    __builtin_prefetch(queue->lines[line]);
}

void sparse_squares(const struct product *product, real *squares) {
  add_rows(product, squares, true, (struct fetcher){.kind = FETCH_NOTHING});
}
