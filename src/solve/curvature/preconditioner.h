/* An approximate inverse of a linear model's Hessian, made from a sample of rows. For any other objective it
 * is the identity. Every shape centres the columns, by a change of variables or by a rank-one term, so a
 * sparse matrix is never filled in. */
#ifndef SOLVE_CURVATURE_PRECONDITIONER_H
#define SOLVE_CURVATURE_PRECONDITIONER_H

#include "solve/curvature/hessian.h"

enum shape {
  SHAPE_DIAGONAL,
  SHAPE_SKETCH, /* the diagonal, and the leading eigenvectors of what that leaves */
  SHAPE_HEAD,   /* the diagonal, and Cholesky factors for the commonest sparse columns */
  SHAPE_BLOCKS, /* a Cholesky factor for each output, in float32 */
  SHAPE_FULL,   /* one for all parameters, in float64 */
  SHAPES
};

constexpr int SKETCH_RANK = 64;
constexpr int LARGEST_HEAD = 1024;
constexpr int LARGEST_ORDER = 4096;

/* The parameters that this rank works on: whole columns, and on the last rank the intercepts. */
struct span {
  int64_t first, count;
  const int64_t *starts; /* [ranks + 1]: each rank's first, in bytes; null if every rank has them all */
};

struct preconditioner {
  struct run *run;
  bool allowed[SHAPES];
  int32_t head_count;
  bool balanced; /* softmax: results sum to zero over the classes, as the optimum does */

  /* Declared state. */
  int64_t in_use[SHAPES]; /* which shapes' arrays hold something: the last of them is the one applied */
  int64_t exact;          /* it is the whole Hessian at the point of the last survey */
  int64_t doubtful;       /* it may be far too stiff in some direction */
  double damping;         /* the share of its diagonal that was added to a whole Hessian, against rounding */
  double *centre;         /* [columns]: means weighted by curvature */
  double *curvatures;     /* [outputs]: the mean over the rows */
  double reach;           /* the rows' mean squared distance from the centre, in the penalty's units */
  double *inverse;        /* [size]: of the centred diagonal */
  double *along;          /* without intercepts, [size]: the inverse applied to the centre */
  float *basis; /* [columns][SKETCH_RANK]: V, where the scaled columns' curvature is (I + V V') / gain */
  double gain;
  double *cores;      /* [outputs with l1, else 1][triangle(SKETCH_RANK)]: factors of I + V' V */
  int32_t *head;      /* [head_count], ascending */
  float *head_blocks; /* [outputs][triangle(head_count)] */
  float *blocks;      /* [outputs][triangle(order)] */
  double *factor;     /* [triangle(movable)] */

  double *applied;      /* `inverse`, or with l1 a copy that is 0 for each coefficient held at zero */
  double *work, *whole; /* [size] */
  double *pulls;        /* [2][outputs] */
};

static inline int64_t triangle(int64_t order) { return order * (order + 1) / 2; }

/* Local. With `any_shape`, it also makes room for each costlier shape that memory allows. */
void preconditioner_create(struct preconditioner *self, struct run *run, bool any_shape,
                           lockstep_error *error);

/* Collective. Builds a shape from about `rows` of the surveyed rows, drawn in proportion to their curvature.
 * If a factorisation breaks down, the diagonal stays in use. */
bool preconditioner_build(struct preconditioner *self, const struct survey *survey, enum shape shape,
                          int64_t rows, lockstep_error *error);

/* Collective. Surveys about `rows` rows at `point` and builds the diagonal. */
bool preconditioner_refresh(struct preconditioner *self, const double *point, int64_t rows,
                            lockstep_error *error);

/* Collective. With l1, it must come between a build and `precondition`, which then inverts only the part of
 * the Hessian that this point and gradient do not hold at zero; all of it if they are null. */
void preconditioner_restrict(const struct preconditioner *self, const double *point, const double *gradient);

/* Local; for the full shape. The part of the Newton decrease that lies where the damping outweighs the
 * Hessian, and that may so be far too small. It is rounding where columns are exactly dependent. `work` is
 * scratch. */
double damped_decrease(const struct preconditioner *self, const double *gradient, double *work);

/* Local; for the diagonal and the sketch, with `any_shape`. The proximal step for l1 that matches a step of
 * this length along the preconditioned gradient. `next` may be the point or the gradient. */
void shrinking_step(const struct preconditioner *self, const double *point, const double *gradient,
                    double length, double *next);

/* Collective if the span is split. `in` and `out` begin at the span, and may be the same. */
void precondition(const struct preconditioner *self, struct span span, const double *in, double *out);

/* Local. Makes each whole column of values[count] sum to zero over the classes. */
void balance_classes(const struct run *run, double *values, int64_t count);

static inline struct span whole_span(const struct run *run) {
  return (struct span){.count = run->objective->size};
}

static inline enum shape shape_in_use(const struct preconditioner *self) {
  enum shape shape = SHAPE_FULL;
  while (shape > SHAPE_DIAGONAL && !self->in_use[shape]) shape--;
  return shape;
}

/* How many columns a span has, apart from the intercepts. */
static inline int64_t columns_in(const struct objective *objective, struct span span) {
  return least(span.first + span.count, objective->size - objective->outputs) / objective->outputs -
         span.first / objective->outputs;
}

/* The parts, for this folder. */
void diagonal_build(struct preconditioner *self, const struct survey *survey);
void diagonal_finish(const struct preconditioner *self);
void diagonal_apply(const struct preconditioner *self, struct span span, const double *in, double *out);
bool sketch_build(struct preconditioner *self, const struct survey *survey, int64_t rows,
                  lockstep_error *error);
void sketch_finish(const struct preconditioner *self);
void sketch_apply(const struct preconditioner *self, struct span span, double *values);
bool head_build(struct preconditioner *self, const struct survey *survey, int64_t rows,
                lockstep_error *error);
void head_apply(const struct preconditioner *self, struct span span, double *values, double *overlaps);
bool factor_outputs(struct preconditioner *self, const struct survey *survey, struct hessian hessian,
                    enum shape shape, float *factors, lockstep_error *error);
bool blocks_build(struct preconditioner *self, const struct survey *survey, int64_t rows,
                  lockstep_error *error);
bool full_build(struct preconditioner *self, const struct survey *survey, int64_t rows,
                lockstep_error *error);
void factor_apply(const struct preconditioner *self, const double *in, double *out);

#endif
