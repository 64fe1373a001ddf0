/* Coordinate descent finds the support quickly but crawls along correlated columns, so it alternates with
 * exact solves on the support that it has found. */
#include "solve/lasso.h"

#include "base/blas.h"
#include "base/lapack.h"
#include "kernels/rules.h"

/* Sets x_j, and returns how far the objective fell. */
static double move(struct lasso *lasso, int64_t j, double to) {
  const double *row = lasso->matrix + j * lasso->stride;
  double change = to - lasso->x[j];
  if (change == 0) return 0;
  double fall = lasso->thresholds[j] * (fabs(lasso->x[j]) - fabs(to)) -
                change * (lasso->gradient[j] + change * row[j] / 2);
  cblas_daxpy((int)lasso->order, change, row, 1, lasso->gradient, 1);
  lasso->x[j] = to;
  lasso->decrease += fall;
  return fall;
}

static double sweep(struct lasso *lasso) {
  double fall = 0;
  for (int64_t j = 0; j < lasso->order; j++) {
    double curvature = lasso->matrix[j * (lasso->stride + 1)];
    fall += move(lasso, j,
                 shrink(lasso->x[j] - lasso->gradient[j] / curvature, lasso->thresholds[j] / curvature));
  }
  return fall;
}

struct face {
  int count;
  int64_t *members;
  double *factor; /* [order][order]: L, by columns, with L L' the matrix on the members */
  double *step;
};

static bool factor_face(const struct lasso *lasso, struct face *face) {
  face->count = 0;
  for (int64_t j = 0; j < lasso->order; j++)
    if (lasso->x[j] != 0 || lasso->thresholds[j] == 0) face->members[face->count++] = j;
  for (int64_t a = 0; a < face->count; a++)
    for (int64_t b = a; b < face->count; b++)
      face->factor[a * lasso->order + b] = lasso->matrix[face->members[a] * lasso->stride + face->members[b]];
  return cholesky('L', face->count, face->factor, (int)lasso->order);
}

/* Takes a member out: its column is rotated into the later ones, and a unit column takes its place. */
static void leave_face(struct face *face, int64_t stride, int gone) {
  double *column = face->factor + gone * stride;
  for (int a = gone + 1; a < face->count; a++) {
    double *later = face->factor + a * stride;
    double length = hypot(later[a], column[a]);
    cblas_drot(face->count - a, later + a, 1, column + a, 1, later[a] / length, column[a] / length);
    column[a] = 0;
  }
  for (int a = 0; a < gone; a++) face->factor[a * stride + gone] = 0;
  column[gone] = 1;
  face->members[gone] = -1;
}

/* Goes to the minimum with the present signs, dropping each coefficient that reaches zero on the way. */
static void descend_on_face(struct lasso *lasso, struct face *face) {
  for (int blocker = 0; blocker >= 0;) {
    for (int a = 0; a < face->count; a++) {
      int64_t j = face->members[a];
      face->step[a] = j < 0 ? 0 : -lasso->gradient[j] - copysign(lasso->thresholds[j], lasso->x[j]);
    }
    cblas_dtrsv(CblasColMajor, CblasLower, CblasNoTrans, CblasNonUnit, face->count, face->factor,
                (int)lasso->order, face->step, 1);
    cblas_dtrsv(CblasColMajor, CblasLower, CblasTrans, CblasNonUnit, face->count, face->factor,
                (int)lasso->order, face->step, 1);
    double length = 1;
    blocker = -1;
    for (int a = 0; a < face->count; a++) {
      int64_t j = face->members[a];
      if (j < 0 || lasso->thresholds[j] == 0 ||
          (lasso->x[j] != 0 && lasso->x[j] * (lasso->x[j] + length * face->step[a]) > 0))
        continue;
      length = lasso->x[j] == 0 ? 0 : -lasso->x[j] / face->step[a];
      blocker = a;
    }
    for (int a = 0; a < face->count; a++)
      if (face->members[a] >= 0)
        move(lasso, face->members[a], a == blocker ? 0 : lasso->x[face->members[a]] + length * face->step[a]);
    if (blocker >= 0) leave_face(face, lasso->order, blocker);
  }
}

/* At the minimum on a face, the solution is exact if no zero wants to move. */
static bool zeros_are_held(const struct lasso *lasso) {
  for (int64_t j = 0; j < lasso->order; j++)
    if (lasso->x[j] == 0 && lasso->thresholds[j] > 0 &&
        fabs(lasso->gradient[j]) > lasso->thresholds[j] * (1 + 1e-9))
      return false;
  return true;
}

void lasso_solve(struct lasso *lasso, bool roughly, lockstep_error *error) {
  constexpr int ROUNDS = 50;
  constexpr int SWEEPS = 20;
  struct pool pool = {};
  struct face face = {.members = pool_array(&pool, int64_t, lasso->order, error),
                      .factor = pool_array(&pool, double, lasso->order * lasso->order, error),
                      .step = pool_array(&pool, double, lasso->order, error)};
  for (int64_t i = 0; i < lasso->order; i++)
    for (int64_t j = 0; j < i; j++)
      lasso->matrix[j * lasso->stride + i] = lasso->matrix[i * lasso->stride + j];
  lasso->decrease = 0;
  lasso->solved = lasso->order == 0;
  struct blas_threads before = blas_alone();
  for (int round = 0; round < ROUNDS && !lasso->solved && !failed(error); round++) {
    double earlier = lasso->decrease;
    bool settled = false;
    for (int count = 0; count < SWEEPS && !settled; count++) settled = sweep(lasso) <= 1e-5 * lasso->decrease;
    if (roughly && (round == 0 ? settled : lasso->decrease - earlier < 1e-3 * earlier)) break;
    if (!factor_face(lasso, &face)) continue;
    descend_on_face(lasso, &face);
    lasso->solved = zeros_are_held(lasso);
  }
  blas_restore(before);
  pool_free(&pool);
}
