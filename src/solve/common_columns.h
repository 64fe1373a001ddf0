#ifndef SOLVE_COMMON_COLUMNS_H
#define SOLVE_COMMON_COLUMNS_H

#include "objective/objective.h"

constexpr int MOST_COMMON = 1 << 15;

/* Collective. The columns that are worth a fixed slot when each list sums this many rows of a sparse linear
 * model; often none. They depend on the rows and the ranks alone. The pool owns the arrays. */
bool find_common_columns(struct objective *objective, int64_t list_rows, struct pool *pool,
                         struct common_columns *common, lockstep_error *error);

#endif
