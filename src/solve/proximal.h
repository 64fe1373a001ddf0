/* Proximal Newton steps for l1, on the working set: the columns that are not held at zero, or only just. */
#ifndef SOLVE_PROXIMAL_H
#define SOLVE_PROXIMAL_H

#include "solve/descent.h"

/* Local. Counts the working set, and lists it if `columns` is not null. */
int32_t working_set(const struct descent *descent, int32_t *columns);

struct proximal_step {
  struct search search;
  double decrease; /* of the quadratic model */
  bool exact;      /* the model had every row, and was minimised exactly */
};

/* Collective. Sets descent->direction, from a Hessian of about `rows` of the surveyed rows. */
bool proximal_aim(struct descent *descent, const struct survey *survey, int64_t rows,
                  struct proximal_step *step, lockstep_error *error);

#endif
