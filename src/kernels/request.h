/* One question about some of a rank's rows under a linear model, and the sums that answer it. */
#ifndef KERNELS_REQUEST_H
#define KERNELS_REQUEST_H

#include "base/numbers.h"
#include "base/rows.h"

struct lazy;
struct touched;

/* Rows by their numbers in the shard. A row's "position" is its place in the selection. */
struct selection {
  const int32_t *list; /* [count], with the rows of one block together; null for a range */
  int32_t first;       /* of a range */
  int32_t count;
};

PORTABLE int32_t selected_row(const struct selection *rows, int32_t position) {
  return rows->list ? rows->list[position] : rows->first + position;
}

struct loss {
  lockstep_loss kind; /* LOCKSTEP_LOSS_AUTO: none; only margins can be asked for, and offsets are left out */
  double delta;       /* Huber's */
  /* Huber's loss is flat beyond delta. There it reports this share of the curvature of the parabola that
   * bounds it, delta / |residual|, so that a Newton step exists far from the optimum. Where the squared hinge
   * is flat, it reports softening / (softening + the squared distance to the kink) of its full curvature, as
   * a barrier would. */
  double softening;
};

/* Rows outside the chosen folds count with weight 0. */
struct fold_mask {
  const uint8_t *folds; /* by row, each below 64; null: every row counts */
  uint64_t chosen;      /* bit f: fold f counts */
};

PORTABLE bool mask_admits(struct fold_mask mask, int32_t row) {
  return !mask.folds || mask.chosen >> mask.folds[row] & 1;
}

/* With s the row's weight, z its margins and l the loss, a row's derivatives are d = s dl/dz.
 * Every output is optional. Sums are overwritten, not added to. */
struct request {
  struct selection rows;
  int32_t ahead; /* a hint: the list goes on with this many shuffled resident rows, which later requests will
                    select */
  struct fold_mask mask;
  struct loss loss;
  int32_t outputs;
  lockstep_precision precision; /* of the arithmetic; float64 rows always get float64 */

  /* One of these two. */
  const double *parameters;  /* [columns + 1][outputs], the intercepts last */
  const double *multipliers; /* [position][outputs]: taken as the derivatives, and no margin is computed */
  bool same_parameters;      /* as in the device's last request, so that it need not take them in again */
  bool guarded; /* a range of sparse rows, with no gradient: margins near an index out of range are NaN */
  const struct lazy *lazy; /* with `touched`: how to bring the stored coefficients up to date */

  const double *baseline; /* [row][outputs]: subtracted from the derivatives before they are summed */
  double *derivatives;    /* [row][outputs]; may be the baseline if no row is selected twice */
  double *margins;        /* [position][outputs] */
  double *curvatures;     /* [position][outputs]: the diagonal of s d2l/dz2 */
  double *couplings;      /* [position][outputs], softmax: c with s d2l/dz_k dz_m = -c_k c_m */

  double *gradient;        /* [columns + 1][outputs]: the sum of (x, 1) d' */
  double *squares;         /* [columns][outputs], with `gradient`: the sum of x^2 d' */
  struct touched *touched; /* sparse rows, in place of `gradient`: only the columns that occur */
  struct sums *sums;
};

/* Each is weighted. */
struct sums {
  double loss;
  double correct; /* rows that a classifier gets right */
  double weight;
};

PORTABLE void sums_add(struct sums *total, struct sums part) {
  total->loss += part.loss;
  total->correct += part.correct;
  total->weight += part.weight;
}

/* The Gram matrix Z'Z. A row of Z is the Kronecker product of (x - centre, 1), cut down to the chosen
 * columns, and that row's multipliers. */
struct gram_request {
  struct selection rows;
  const double *multipliers; /* [position][outputs] */
  int32_t outputs;
  const int32_t *columns; /* [column_count], ascending; null: all */
  int32_t column_count;
  const double *centre; /* [column_count] */
  lockstep_precision precision;
  double *gram; /* [size][size], size = (column_count + 1) outputs; only entries [i][j <= i] are set */
};

#endif
