/* The penalties worth trying on a linear model. */
#ifndef OBJECTIVE_PENALTY_RANGE_H
#define OBJECTIVE_PENALTY_RANGE_H

#include "objective/objective.h"

/* Collective. Sets `count` values of l1 or l2, falling in equal ratios. */
bool penalty_range(struct objective *objective, bool l1, int count, double *penalties, lockstep_error *error);

#endif
