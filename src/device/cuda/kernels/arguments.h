/* What the host hands to the GPU's kernels. Every pointer here is an address on the GPU. */
#ifndef DEVICE_CUDA_KERNELS_ARGUMENTS_H
#define DEVICE_CUDA_KERNELS_ARGUMENTS_H

#include "kernels/request.h"
#include "kernels/rules.h"

/* Each takes one of the structs below. The first four ask for much shared memory. */
// clang-format off
#define EACH_KERNEL(KERNEL) \
  KERNEL(dense_batch) KERNEL(sparse_derivatives) KERNEL(sparse_terms) KERNEL(sparse_logistic) \
  KERNEL(dense_fused_1) KERNEL(dense_fused_2) KERNEL(dense_fused_4) KERNEL(dense_fused_8) \
  KERNEL(dense_pack) KERNEL(dense_margins) KERNEL(dense_gradient) KERNEL(dense_collect) \
  KERNEL(sparse_pack) KERNEL(sparse_margins) KERNEL(sparse_gradient) KERNEL(sparse_collect) \
  KERNEL(settle_rows) KERNEL(add_tallies) KERNEL(add_parts) \
  KERNEL(apply_update) KERNEL(project_update) KERNEL(centre_update) \
  KERNEL(pad_rows) KERNEL(survey_columns) KERNEL(renumber_columns) \
  KERNEL(fill_panel) KERNEL(scatter_panel) KERNEL(add_products) KERNEL(add_pairs) KERNEL(collect_pairs)
// clang-format on

constexpr int WARP = 32;
constexpr int THREADS = 256;        /* in a block */
constexpr int SPARSE_THREADS = 768; /* in a sparse sweep's block, alone on its multiprocessor */
constexpr int BATCH_THREADS = 1024; /* in a block of dense_batch */
constexpr int BATCH_HEIGHT = 4;     /* and its rows */
constexpr int FRAME_THREADS = 1024; /* in a block that sums over all parameters */
constexpr int PIECE_BYTES = 16;     /* what a thread reads of a dense row at once */
constexpr int FUSED_PIECES = 8;     /* that a thread of dense_fused holds, over all its rows */
constexpr int LEAST_TEAM = 8;       /* threads that share a dense row */
constexpr int TILE_HEIGHT = 4;      /* rows that dense_margins and dense_gradient take at once */
constexpr int TILE_OUTPUTS = 8;     /* and outputs */
constexpr int COLLECTED = 8;        /* sums that a block of dense_collect makes */
constexpr int GROUP = 4;            /* entries of a sparse row that a thread reads at once */
constexpr int HELD_BYTES = 32;      /* of a sparse row's values that a thread keeps, in its arithmetic */

/* A rank's rows. Sparse ones are rewritten as they arrive: a column's number gives way to its slot, which
 * is its rank by frequency, and its values are divided by its unit, a power of two that brings them below 2.
 * Slot 0 is the intercept's, and stands for column number `columns`. */
struct matrix {
  void *values; /* dense: [rows][stride], padded with zeros to whole pieces */
  int32_t *indices;
  const int64_t *starts; /* null for dense rows */
  const double *labels, *weights, *offsets;
  const int32_t *slots; /* [columns + 1] */
  const double *units;  /* [columns + 1] */
  int32_t columns, stride;
};

/* Sparse sums are taken in fixed point, since integers add up to the same bits in any order. float32
 * arithmetic has one 64-bit word for each sum, and float64 a second for the digits below it. */
typedef unsigned long long fixed;

/* Some consecutive positions of a request. */
struct pass {
  struct matrix matrix;
  struct request request; /* cut down to these positions; mask.folds goes by position */

  /* In the arithmetic's precision. */
  void *coefficients; /* dense: [outputs][stride]; sparse: [slot][outputs] */
  void *entries;      /* [outputs][pitch]: margins, then derivatives; null if no later kernel needs them */
  void *partials;     /* dense: [parts][outputs][stride + a piece, which starts with the intercept] */

  fixed *totals;        /* sparse: [slot][outputs][words] */
  uint32_t *peaks;      /* sparse: [outputs]: the high word of a double that no derivative exceeds */
  double bound;         /* what the peaks start from */
  struct sums *tallies; /* [tally_count]: one for each block */
  int32_t pitch, parts, tally_count;
  int32_t team;  /* threads that share a row: a power of two */
  int32_t hot;   /* slots that a sparse sweep keeps in shared memory */
  bool settled;  /* the entries hold the derivatives */
  bool summing;  /* dense_fused also sums the gradient */
  bool squaring; /* the sums are of x^2 d, and go to request.squares */
  bool adding;   /* the request's sums hold those of earlier positions */
};

/* A gradient that dense_batch has left in parts. */
struct gradient_parts {
  const void *partials; /* [parts][count], in the arithmetic's precision */
  double *gradient;
  int64_t count;
  int32_t parts; /* 0: it is whole */
};

struct step {
  struct update update;
  struct gradient_parts parts; /* of the update's gradient */
  struct frame frame;
  double *before; /* [update.count]: the coefficients of centred columns, before the update */
};

/* Rows on their way into a matrix. */
struct layout {
  struct matrix matrix;
  int64_t count;      /* of the values to write */
  const void *source; /* dense rows without padding */
  uint32_t *counts;   /* sparse: [columns]: non-zeros */
  uint32_t *peaks;    /* sparse: [columns]: the high word of the largest magnitude, as a double */
};

/* Some consecutive positions of a Gram request. */
struct gram_job {
  struct matrix matrix;
  struct gram_request request;
  const int32_t *places; /* sparse: [slot]: its place among the chosen columns, or -1 */
  const double
      *units;     /* sparse: [column_count + outputs]: each chosen column's, then the largest multipliers */
  void *panel;    /* [parts * depth][lead]: rows of Z, padded with zeros */
  void *products; /* [parts][lead][lead] */
  fixed *totals;  /* by pairs: [size][size][words] */
  int32_t size, lead, parts, depth;
  bool adding;
};

#endif
