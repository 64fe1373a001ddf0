/* The CPU kernels. One source is compiled for each instruction set and arithmetic, and each compilation
 * exports one constant table. A kernel runs on the calling thread and allocates nothing. */
#ifndef KERNELS_KERNELS_H
#define KERNELS_KERNELS_H

#include "base/error.h"
#include "base/touched.h"
#include "kernels/lazy.h"
#include "kernels/request.h"

constexpr int TILE_ROWS = 64; /* rows whose margins are held at once */
constexpr int MAX_LANES = 16;

/* How the kernels hold coefficients and gradients, in the arithmetic's precision and without the intercepts:
 * [outputs][columns, padded to MAX_LANES] for dense rows, and [columns][outputs] for sparse ones. */
struct packing {
  int32_t columns, outputs;
  bool sparse;
};

static inline int64_t packed_count(struct packing packing) {
  return round_up(packing.columns, MAX_LANES) * packing.outputs + MAX_LANES;
}

/* Bytes of scratch that a sweep needs. */
static inline int64_t sweep_scratch_bytes(int32_t outputs) {
  return ((int64_t)outputs + MAX_LANES) * (TILE_ROWS + 1) * (int64_t)sizeof(double);
}

/* One thread's part of a request: some positions of its selection, all in one block. */
struct sweep {
  const struct request *request;
  const row_block *block;
  int32_t block_start; /* the shard's number for the block's row 0 */
  int32_t begin, end;
  int32_t ahead;            /* the list goes on for this many rows past `end`, which are worth fetching */
  const uint8_t *classes;   /* optional: the block's labels again, in an eighth of the cache lines */
  const int32_t *slots;     /* sparse, optional: stand in for the column numbers of these rows, in order */
  const void *coefficients; /* packed */
  void *gradient, *squares; /* packed and added to, or null */
  double *intercepts;       /* [outputs]: their gradient, added to */
  void *scratch;
  struct sums sums; /* added to */
};

/* A matrix in the arithmetic's precision, stored by rows or by columns: one of the strides is 1. */
struct factor {
  const void *values;
  int64_t row_stride, column_stride;
};

/* Of the product left[rows][depth] right[depth][columns]. */
struct factors {
  struct factor left, right;
  int64_t rows, depth, columns;
};

/* A network's arrays, in the arithmetic's precision. A layer's inputs are [rows][width + 1], ending in a 1.
 */
struct layer_kernels {
  /* Inputs begin .. end of dense rows, less the centre unless it is null. */
  void (*gather)(const row_block *block, const struct selection *rows, int32_t block_start,
                 const double *centre, int64_t begin, int64_t end, void *inputs);
  void (*add)(const void *terms, int64_t count, void *sums);
  /* ReLU of sums[rows][width], and the chain rule through it. */
  void (*rectify)(const void *sums, int64_t rows, int64_t width, void *inputs);
  void (*gate)(const void *inputs, int64_t rows, int64_t width, void *derivatives);
  /* From float64, and to it. */
  void (*narrow)(const double *from, int64_t count, void *to);
  void (*widen)(const void *from, int64_t count, bool add, double *to);
  /* The same from [columns][rows] to [rows][columns]. */
  void (*widen_transposed)(const void *from, int64_t rows, int64_t columns, bool add, double *to);
  /* Sets product[rows][columns] with no work for the left factor's zeros. The cost is an estimate, from a
   * sample, of its time over that of a dense product. */
  void (*multiply_skipping)(const struct factors *factors, void *product);
  double (*skipping_cost)(const struct factors *factors);
};

struct row_kernels {
  lockstep_precision precision; /* of the arithmetic */
  const struct layer_kernels *layers;
  void (*sweep)(struct sweep *sweep);
  /* The same for a step on one row, which works on the request's own parameters and sets its gradient. For
   * touched columns it sets the sweep's gradient instead, to [the row's entries][outputs]. */
  void (*sweep_single)(struct sweep *sweep);
  /* Both work on columns begin .. end. `collect` adds to the sums, or sets them, and zeroes `packed`. */
  void (*pack)(struct packing packing, int32_t begin, int32_t end, const double *parameters, void *packed);
  void (*collect)(struct packing packing, int32_t begin, int32_t end, void *packed, bool add, double *sums);
  /* Packs the present coefficients of the listed columns, by slot. Null lists the first `count`. */
  void (*pack_listed)(const struct request *request, const int32_t *columns, int32_t count, void *packed);
  /* Writes the rows of Z at positions begin .. end. places[column] is its place among the chosen, or -1. */
  void (*expand)(const struct gram_request *request, const row_block *block, int32_t block_start,
                 int32_t begin, int32_t end, const int32_t *places, void *rows);
  /* Solves L L' x = b in place, with the lower triangle of L stored row after row. */
  void (*cholesky_solve)(const void *factor, int64_t size, void *vector);
  /* Replaces each number x by e^x. */
  void (*exponentiate)(void *numbers, int64_t count);
  /* From logistic margins [count] to the two classes' probabilities [count][2]. */
  void (*logistic)(const void *margins, int64_t count, void *probabilities);
};

/* A batch's part in a lazy step. */
struct kick {
  const struct update *update;
  struct lazy lazy;
  const struct touched *touched;
  double duration; /* of the coming tick */
  double *sums;    /* [columns][outputs], for Adagrad: zeros before and after */
  double *common;  /* the coefficients of the common columns */
};

static inline int64_t packed_bytes(const struct row_kernels *kernels, struct packing packing) {
  return packed_count(packing) * (int64_t)precision_bytes(kernels->precision);
}

struct step_kernels {
  void (*update)(const struct update *update, int64_t begin, int64_t end);
  /* Kicks the columns in one bucket, and adds what that changes to `norm` unless it is null. */
  void (*kick_bucket)(const struct kick *kick, int bucket, struct lazy_norm *norm);
};

struct kernels {
  const char *name;
  const struct row_kernels *narrow; /* float32 */
  const struct row_kernels *mixed;  /* float64 arithmetic on float32 rows */
  const struct row_kernels *wide;   /* float64 */
  const struct step_kernels *steps;
};

/* Instruction sets are numbered from 0, the baseline; a processor that has one has those below it. */
const struct kernels *kernels_at(int level);

/* The best that this processor has, or the one that LOCKSTEP_ISA names. -1 with the error set if it lacks
 * that. */
int kernels_level(lockstep_error *error);

static inline const struct row_kernels *kernels_for(const struct kernels *kernels, lockstep_precision rows,
                                                    lockstep_precision arithmetic) {
  if (rows == LOCKSTEP_F64) return kernels->wide;
  return arithmetic == LOCKSTEP_F64 ? kernels->mixed : kernels->narrow;
}

#endif
