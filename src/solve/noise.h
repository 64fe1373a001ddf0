/* The signal and the noise in a stochastic gradient. */
#ifndef SOLVE_NOISE_H
#define SOLVE_NOISE_H

#include "objective/objective.h"

/* Collective. Sets the gradient's norm, its variance over single rows, and the batch at which they balance.
 */
bool measure_noise(struct objective *objective, const double *point, lockstep_progress *progress,
                   lockstep_error *error);

#endif
