#ifndef SOLVE_SETTLED_H
#define SOLVE_SETTLED_H

#include "solve/run.h"

/* Collective. A Newton decrement bounds F - F* only if the curvature that it rests on is still there after
 * the step. One far row can hold up a whole column with curvature that melts away, and make the decrement
 * tiny long before the optimum. This finds the rows that lose most of their curvature within two such steps,
 * and sets *lasts if they could hide no gain above `target`. It takes two passes, or six if there are such
 * rows. */
bool curvature_lasts(struct run *run, const double *point, const double *step, double target, bool *lasts,
                     lockstep_error *error);

/* Collective. A linear model's Newton step in each coefficient by itself, from all rows. It moves such a row
 * where an iterative solution of the whole system, blind to so little energy, would not. */
bool coordinate_steps(struct run *run, const double *point, const double *gradient, double *step,
                      lockstep_error *error);

#endif
