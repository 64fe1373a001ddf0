#ifndef SOLVE_INTERCEPTS_H
#define SOLVE_INTERCEPTS_H

#include "solve/run.h"

/* Collective. Readies a linear model's run->point. If its coefficients are all zero (*fresh), its intercepts
 * become about the best that they can be alone. A softmax model is balanced over its classes where the
 * optimum is. */
bool start_intercepts(struct run *run, bool *fresh, lockstep_error *error);

#endif
