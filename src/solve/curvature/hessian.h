/* Hessians of the smooth part of F from surveyed rows, in centred variables: with an intercept b, the
 * variables are w and b + centre . w. */
#ifndef SOLVE_CURVATURE_HESSIAN_H
#define SOLVE_CURVATURE_HESSIAN_H

#include "solve/curvature/survey.h"

struct hessian {
  /* What to build. */
  const int32_t *columns; /* ascending; null: all */
  int32_t column_count;
  int32_t output;  /* one output's block, or ALL_OUTPUTS */
  int64_t rows;    /* to draw, over all ranks */
  bool covariance; /* only the centred columns, whether or not there are intercepts */

  /* Set by hessian_create. */
  int64_t stride; /* (column_count + 1) outputs */
  int64_t order;  /* the same, less the intercepts if there are none */
  double *centre; /* [column_count]; zeros without an intercept */
  double *matrix; /* [stride][stride], the lower triangle */
};

/* Local. */
void hessian_create(struct hessian *hessian, const struct survey *survey, const struct objective *objective,
                    struct pool *pool, lockstep_error *error);

/* Local. This rank's rows' part, without the penalty. */
void hessian_add_rows(struct hessian *hessian, const struct survey *survey, struct objective *objective,
                      lockstep_error *error);

/* What belongs on diagonal entry i beyond the rows' own `entry`: the penalty, and a share `damping` of the
 * curvature there. */
double hessian_diagonal(const struct hessian *hessian, const struct survey *survey,
                        const struct objective *objective, int64_t i, double entry, double damping);

/* Collective. The whole matrix on rank 0, with the penalty and damping. */
bool hessian_assemble(struct hessian *hessian, const struct survey *survey, struct objective *objective,
                      double damping, lockstep_error *error);

/* True if it has every row, and the loss's own curvature. */
bool hessian_is_exact(const struct hessian *hessian, const struct survey *survey,
                      const struct objective *objective);

/* The damping that covers the error of sampling. */
double hessian_sampling_error(const struct hessian *hessian, const struct survey *survey,
                              const struct objective *objective);

/* The share of the diagonal that covers the rounding in a Hessian's entries. */
double hessian_rounding(const struct objective *objective);

#endif
