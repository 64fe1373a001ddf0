#ifndef SOLVE_METHODS_H
#define SOLVE_METHODS_H

#include "solve/run.h"

extern const struct method auto_method, constrained_method, focus_method, gd_method, sgd_method,
    reduced_method;

/* Whether `auto` should be focus_method. */
bool focus_suits(const struct objective *objective);

/* Whether a method might gain from dropping empty columns, and its tables with and without that. */
bool compaction_may_pay(const struct objective *objective);
const struct method *compacted(const struct method *method);
const struct method *direct_method(const lockstep_options *options, const struct objective *objective);

/* Local, and the same on every rank. The table for options->method, or null if the other options make no
 * sense with it. */
const struct method *method_for(const lockstep_options *options, const struct objective *objective,
                                lockstep_error *error);

bool method_seeks_tolerance(lockstep_method method);
/* Each of its steps reads every row, once or more. */
bool method_moves_by_passes(lockstep_method method);
/* It divides each coordinate's step by the size of its gradients. */
bool method_is_adaptive(lockstep_method method);

#endif
