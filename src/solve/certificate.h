/* Decides when a run has converged: F - F* <= tolerance |F|, shown by a duality gap or a Newton decrement,
 * and always in float64. A method's own estimate only says when it is worth looking. */
#ifndef SOLVE_CERTIFICATE_H
#define SOLVE_CERTIFICATE_H

#include "solve/curvature/preconditioner.h"

struct certifier {
  struct run *run;
  const struct preconditioner *preconditioner; /* borrowed; built before the first check */
  double tolerance;
  /* Declared state. */
  double origin; /* the size of F's terms, such as F at zero: it sets the rounding level */
  double wanted; /* after a failed look, the estimate must fall below this before the next */
};

/* The point under examination, with F and the gradient from objective_full. In float32, a check may switch
 * the objective to float64 for good and evaluate both again. */
struct candidate {
  const double *point;
  double *value, *gradient;
};

/* Local. */
void certifier_create(struct certifier *self, struct run *run, const struct preconditioner *preconditioner,
                      lockstep_error *error);

/* Collective. At run->point, when the method starts. */
bool certifier_start(struct certifier *self, lockstep_error *error);

/* The F - F* that is allowed at this F. */
double certifier_target(const struct certifier *self, double value);

/* How many times too stiff a damped Hessian is allowed to be, along columns that are nearly dependent. */
double certifier_doubt(const struct certifier *self);

/* Each is collective, and sets run->gap, run->evidence and, if the run is over, run->stop. */

/* Costs no pass until it succeeds. */
bool certify_by_gap(struct certifier *self, struct candidate candidate, lockstep_error *error);

/* Solves the Newton system, at a pass for each product, if `estimate` of F - F* makes that worth while.
 * Pass 0 when the method can do no more. */
bool certify_by_solving(struct certifier *self, struct candidate candidate, double estimate,
                        lockstep_error *error);

/* Both of those at run->point, after an epoch of a method that keeps the preconditioner only for them. It is
 * renewed at epochs 1, 2, 4 and so on. An infinite estimate means that solving cannot be worth while. */
bool certify_epoch(struct certifier *self, struct preconditioner *preconditioner, double *gradient,
                   double estimate, lockstep_error *error);

/* The method has minimised the exact quadratic model in float64: `step` lowers it by `decrease`. */
bool certify_by_model(struct certifier *self, struct candidate candidate, const double *step, double decrease,
                      lockstep_error *error);

#endif
