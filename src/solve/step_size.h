/* What `--step auto` does. Every function is collective, and depends on the seed but not on the ranks. */
#ifndef SOLVE_STEP_SIZE_H
#define SOLVE_STEP_SIZE_H

#include "solve/stepper.h"

/* Sets scale[size], in whose units a method moves: those of the penalty, or with `--step auto` those that
 * give each column a like size. `reluctant`: rescale only if the columns' sizes are wildly unequal. */
bool scale_columns(struct run *run, bool reluctant, double *scale, bool *rescaled, lockstep_error *error);

/* The greatest curvature of F on batches of this size at run->point, in the units of `scale`. */
bool batch_smoothness(struct run *run, const double *scale, int64_t batch, double *smoothness,
                      lockstep_error *error);

/* Sets the stepper's length to the one that does best in short trials, and leaves its state as it was. */
bool try_step_lengths(struct stepper *stepper, lockstep_error *error);

#endif
