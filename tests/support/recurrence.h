/* The named methods as their authors publish them: plain loops from w = 0, with an explicit step, cyclic
 * sampling and a budget of epochs. */
#ifndef SUPPORT_RECURRENCE_H
#define SUPPORT_RECURRENCE_H

#include "support/problem.h"

/* The answer, owned by the problem. options->l2 is explicit. */
double *follow_recurrence(struct problem *problem, const lockstep_options *options);

#endif
