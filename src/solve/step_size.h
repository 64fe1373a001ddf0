/* The length of `--step auto`. Every function is collective, and depends on the seed but not on the ranks. */
#ifndef SOLVE_STEP_SIZE_H
#define SOLVE_STEP_SIZE_H

#include "solve/stepper.h"

/* The greatest curvature of F on the stepper's batches at run->point, in the coordinates of its steps. */
bool batch_smoothness(const struct stepper *stepper, double *smoothness, lockstep_error *error);

/* Sets the stepper's length to the one that does best in short trials, and leaves its state as it was. */
bool try_step_lengths(struct stepper *stepper, lockstep_error *error);

#endif
