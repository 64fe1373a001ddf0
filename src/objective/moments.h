/* Weighted means and variances of the columns of an objective's data. */
#ifndef OBJECTIVE_MOMENTS_H
#define OBJECTIVE_MOMENTS_H

#include "objective/weighing.h"

struct moments {
  double *mean, *variance; /* [columns]; the variance of a constant column is exactly 0 */
  double weight;           /* of the rows */
  bool offset;             /* some column's mean dwarfs its spread, which float32 arithmetic cannot resolve */
};

/* Collective. Walks through the weighed rows, which may be null after a failure. The pool owns the arrays. */
bool column_moments(struct objective *objective, struct weighing *rows, lockstep_precision precision,
                    struct pool *pool, struct moments *moments, lockstep_error *error);

/* Collective. The same under the rows' own weights, in float64. */
bool plain_column_moments(struct objective *objective, struct selection rows, struct pool *pool,
                          struct moments *moments, lockstep_error *error);

#endif
