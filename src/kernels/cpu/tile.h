/* A tile is a few rows that stay in cache while their margins, losses and gradient are computed. */
#ifndef KERNELS_CPU_TILE_H
#define KERNELS_CPU_TILE_H

#include "kernels/cpu/lanes.h"
#include "kernels/kernels.h"

constexpr int ROW_GROUP = 4;              /* dense rows are taken this many at a time */
constexpr int LONG_GROUP = 2 * ROW_GROUP; /* or, if long, this many: memory serves eight streams faster */

/* With one output, such rows are limited by how fast memory streams them. */
static inline bool rows_are_long(struct packing packing) {
  return packing.outputs == 1 && (int64_t)packing.columns * STORED_BYTES >= 1024;
}

struct tile {
  int count;
  bool renumbered;                   /* its indices are slots, which are in cache */
  int32_t rows[TILE_ROWS];           /* in the block */
  const stored *values[TILE_ROWS];   /* the last repeats to fill a group */
  const int32_t *indices[TILE_ROWS]; /* sparse only */
  int32_t lengths[TILE_ROWS];        /* sparse only */
};

constexpr int SPARSE_TILE_ROWS = TILE_ROWS / 4;
constexpr int FETCHED_ENTRIES = 256; /* of a sparse row; the hardware follows a longer one by itself */
constexpr int QUEUE_BURST = 4;

/* The cache lines of the coming sparse rows. Processors drop prefetches that come in a burst, so the products
 * take these at an even pace. `place` and `pace` are in 65,536ths of a line. */
struct fetch_queue {
  int64_t count, place, pace;
  const char *lines[SPARSE_TILE_ROWS * (FETCHED_ENTRIES * (4 + STORED_BYTES) / CACHE_LINE + 2) + QUEUE_BURST];
};

/* The two products of a tile. `entries` is [outputs][TILE_ROWS]: margins out of one, derivatives into the
 * other. Each also starts fetching the rows of the next tile, so that memory is never idle. */
struct product {
  const struct tile *tile, *next;
  struct packing packing;
  real *entries;
  real *spare;        /* [outputs + LANES] */
  bool both_products; /* so each need fetch only half */
  struct fetch_queue *queue;
};

#define dense_margins IN_VARIANT(dense_margins)
#define dense_gradient IN_VARIANT(dense_gradient)
#define dense_squares IN_VARIANT(dense_squares)
#define sparse_margins IN_VARIANT(sparse_margins)
#define sparse_gradient IN_VARIANT(sparse_gradient)
#define sparse_squares IN_VARIANT(sparse_squares)
#define skipping_product IN_VARIANT(skipping_product)
#define skipping_share IN_VARIANT(skipping_share)
#define layer_table IN_VARIANT(layer_table)
#define sweep_rows IN_VARIANT(sweep_rows)
#define sweep_single_row IN_VARIANT(sweep_single_row)

void dense_margins(const struct product *product, const real *coefficients);
void dense_gradient(const struct product *product, real *gradient);
void dense_squares(const struct product *product, real *squares);
void sparse_margins(const struct product *product, const real *coefficients);
void sparse_gradient(const struct product *product, real *gradient);
void sparse_squares(const struct product *product, real *squares);
void sweep_rows(struct sweep *sweep);
void sweep_single_row(struct sweep *sweep);
void skipping_product(const struct factors *factors, void *product);
double skipping_share(const struct factors *factors);
extern const struct layer_kernels layer_table;

#endif
