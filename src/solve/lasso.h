/* A small dense lasso: minimise g'(x - x0) + (x - x0)' H (x - x0) / 2 + sum of thresholds_j |x_j|. */
#ifndef SOLVE_LASSO_H
#define SOLVE_LASSO_H

#include "base/pool.h"

struct lasso {
  int64_t order, stride;
  double *matrix; /* [order][stride], positive definite; the lower triangle, which is mirrored in place */
  const double *thresholds;
  double *x;        /* x0, and then the solution */
  double *gradient; /* g, and then the quadratic's gradient at the solution */
  /* Results. */
  double decrease;
  bool solved; /* exactly; else it is only a good descent step */
};

/* Local; calls BLAS. `roughly`: a step that gets nearly all of the decrease will do. */
void lasso_solve(struct lasso *lasso, bool roughly, lockstep_error *error);

#endif
