/* A few rows can be far steeper than any that a short trial meets, and each is met once in every epoch. */
#ifndef SOLVE_STEEPEST_ROW_H
#define SOLVE_STEEPEST_ROW_H

#include "solve/stepper.h"

/* Collective. The length at which a step would begin to magnify the steepest row's error. It is infinite if
 * the loss's slope or the rule's steps are bounded, as that forgives an overshoot. */
bool longest_stable_step(const struct stepper *stepper, double *length, lockstep_error *error);

#endif
