/* Checks an objective's gradient against differences of its values. */
#ifndef OBJECTIVE_GRADIENT_CHECK_H
#define OBJECTIVE_GRADIENT_CHECK_H

#include "objective/objective.h"

/* Collective. Refuses with the disagreement. A right gradient costs at most 400 passes for values alone. */
bool check_gradient(struct objective *objective, const double *point, lockstep_error *error);

#endif
