/* The engine of every mini-batch method: draw a batch, sum its gradient over the ranks, apply a rule. */
#ifndef SOLVE_STEPPER_H
#define SOLVE_STEPPER_H

#include "solve/centring.h"
#include "solve/lazy_steps.h"

struct stepper {
  struct run *run;
  struct update update;
  struct sampler sampler;
  struct lazy_steps lazy;
  struct centring centring; /* only of dense steps; the rule's memory is in its terms */
  lockstep_schedule schedule;
  double *gradient, *scale;

  /* Variance reduction, set by the method. */
  double *table;        /* [row][row width]: derivatives that are subtracted from the batch's */
  bool refreshes_table; /* and replaced by them */
  const double *anchor; /* or a point whose gradient on the batch is subtracted */
  double *anchor_gradient;
  bool biased; /* SAG: the batch only updates the stored mean, and the step follows that */

  /* Declared state. */
  double length;
  int64_t batch;
  int64_t taken, position; /* steps since the start, and in this epoch */
  int64_t horizon;         /* steps in the first budget */
};

/* Local. */
void stepper_create(struct stepper *stepper, struct run *run, enum rule rule, lockstep_error *error);

/* Collective. Clears the rule's memory and scales the columns. `batch` applies unless the options give one.
 * The length is the options': 0 if it is left to the method. */
bool stepper_start(struct stepper *stepper, int64_t batch, lockstep_error *error);

/* Local. Zeroes the rule's memory and the count of steps, after a lazy_flush. */
void stepper_forget(struct stepper *stepper);

/* Collective. Takes steps from the sampler's epoch, the first being *position, until `end` or, if it is
 * `interruptible`, until the driver is called for. */
bool stepper_steps(struct stepper *stepper, struct sampler *sampler, int64_t *position, int64_t end,
                   bool interruptible, lockstep_error *error);

/* These have the meaning of the entries of struct method, with a stepper as `self`. */
bool stepper_advance(void *self, int64_t limit, lockstep_error *error);
const double *stepper_answer(void *self, double *scratch);
void stepper_resumed(void *self, bool same_order);
void stepper_destroy(void *self);

#endif
