#ifndef SOLVE_SETTLED_H
#define SOLVE_SETTLED_H

#include "solve/run.h"

/* Collective. A Newton decrement bounds F - F* only if the curvature that it rests on is still there after
 * the step. One far row can hold up a whole column with curvature that melts away, and make the decrement
 * tiny long before the optimum. This sets *energy to the part of step' H step that comes from rows which lose
 * most of their curvature within two such steps. It takes two passes. */
bool unsettled_energy(struct run *run, const double *point, const double *step, double *energy,
                      lockstep_error *error);

/* Collective. A linear model's Newton step in each coefficient by itself, from all rows. It moves such a row
 * where an iterative solution of the whole system, blind to so little energy, would not. */
bool coordinate_steps(struct run *run, const double *point, const double *gradient, double *step,
                      lockstep_error *error);

#endif
