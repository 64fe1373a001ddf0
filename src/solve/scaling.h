/* The coordinates in which a named method moves. They depend on the seed but not on the ranks. */
#ifndef SOLVE_SCALING_H
#define SOLVE_SCALING_H

#include "solve/centring.h"

/* Collective. Sets scale[size] to the penalty's units or, with `--step auto`, centres the columns and gives
 * them like sizes. `reluctant`: do that only if the raw columns are far from it. */
bool scale_columns(struct run *run, bool reluctant, double *scale, struct centring *centring, bool *rescaled,
                   lockstep_error *error);

#endif
