/* Guesses the next answer on a path of penalties. Each part of a move between answers grows or shrinks about
 * geometrically, so the next move follows from the last few as the last did from those before it. */
#ifndef SOLVE_FORECAST_H
#define SOLVE_FORECAST_H

#include "solve/run.h"

constexpr int FORECAST_ORDER = 3;

/* Declared state, each [size]. */
struct forecast {
  double *previous;              /* the answer before the last */
  double *moves[FORECAST_ORDER]; /* between the answers up to that one, the latest first */
};

void forecast_create(struct forecast *self, struct run *run, lockstep_error *error);

/* Local. Takes fit->point from the answer at penalties[index - 1] towards that at penalties[index]. It must
 * be called for each index from 1 in turn. */
void forecast_next(struct forecast *self, struct run *fit, const double *penalties, int index);

#endif
