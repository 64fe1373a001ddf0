/* Keeps the clock of kernels/lazy.h. While it is active, the stored coefficients are not the present ones. */
#ifndef SOLVE_LAZY_STEPS_H
#define SOLVE_LAZY_STEPS_H

#include "solve/run.h"

struct lazy_steps {
  const struct run *run;
  const struct update *update; /* borrowed: the arrays and rule of the steps */
  int64_t active;
  int64_t now, capacity;
  struct lazy_tick *ticks; /* [capacity + 1] */
  int32_t *stamps;         /* [columns] */
  struct lazy_norm norm;   /* under a radius */
  double *sums;            /* Adagrad's scratch */
  struct pool common_pool;
  int64_t common_rows; /* in a list, as the common columns were chosen for; or 0 */
  struct touched touched;
};

/* True if steps on the touched columns alone can equal dense ones. */
bool lazy_is_exact(const struct objective *objective, const struct update *update);

/* True if such steps are also the cheaper, to take and to send. */
bool lazy_pays(const struct objective *objective, int64_t batch);

/* Declares its state; it stays inactive until `active` is set. Only for a sparse linear model. */
void lazy_create(struct lazy_steps *steps, struct run *run, const struct update *update,
                 lockstep_error *error);

/* The clock as the kernels read it. */
struct lazy lazy_clock(const struct lazy_steps *steps);

/* Collective. Comes before steps on batches of this many rows over all ranks, whose requests then ask for
 * `touched`. Until lazy_leave, nothing else may read or write the parameters. Both do nothing if inactive. */
bool lazy_enter(struct lazy_steps *steps, int64_t batch, lockstep_error *error);
void lazy_leave(struct lazy_steps *steps);

/* Applies the update with the gradient in `touched`, and then the radius. */
void lazy_step(struct lazy_steps *steps);

/* Writes the present parameters, or the present sum of the iterates, and changes nothing. */
void lazy_read(const struct lazy_steps *steps, bool total, double *out);

/* Takes the stored coefficients to be the present ones, as when a new point has been written over them. */
void lazy_rewind(struct lazy_steps *steps);

/* Brings every coefficient up to date in place. Does nothing if inactive. */
void lazy_flush(struct lazy_steps *steps);

#endif
