#include "solve/run.h"

double *run_vector(struct run *run, const char *name, lockstep_error *error) {
  double *vector = objective_vector(run->objective, &run->pool, error);
  if (name) state_reals(&run->state, name, vector, run->objective->size, error);
  return vector;
}
