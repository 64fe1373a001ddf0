/* The present point of a line-searched method, and the search that moves it. */
#ifndef SOLVE_DESCENT_H
#define SOLVE_DESCENT_H

#include "solve/certificate.h"
#include "solve/history.h"

struct descent {
  struct run *run;
  struct history history;
  /* Declared state, for run->point. */
  double value;
  double *gradient; /* of the smooth part */

  double *direction, *trial, *trial_gradient;
};

struct search {
  double slope;    /* of F along the direction; with l1, a bound on it. Negative. */
  double length;   /* the first to try; afterwards the one taken, or 0 if none lowered F */
  int passes;      /* that it took */
  bool in_orthant; /* a coefficient that would change sign stops at zero */
  /* Before: a first trial that overshoots may end the search, if the history can learn from it. After: it
   * did. */
  bool stays;
};

/* Local. */
void descent_create(struct descent *descent, struct run *run, int memory, lockstep_error *error);

/* Collective. Sets the value and the gradient. */
bool descent_evaluate(struct descent *descent, lockstep_error *error);

/* Collective. Moves along `direction` and adds the move to the history. Each trial costs one pass. */
bool descent_search(struct descent *descent, struct search *search, lockstep_error *error);

/* Collective. Moves to `trial`, where F is `value` and the gradient is `trial_gradient`. */
void descent_accept(struct descent *descent, double value);

/* Collective. Sets `direction` by L-BFGS, and returns the search along it. */
struct search descent_aim(struct descent *descent, const struct preconditioner *preconditioner);

static inline struct candidate descent_candidate(struct descent *descent) {
  return (struct candidate){descent->run->point, &descent->value, descent->gradient};
}

#endif
