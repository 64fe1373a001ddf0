/* What the library itself does with the options table. Both functions are local. */
#ifndef BASE_OPTIONS_H
#define BASE_OPTIONS_H

#include "base/pool.h"

/* Refuses a field that is out of range, or options that contradict each other whatever the method. */
bool options_check(const lockstep_options *options, lockstep_error *error);

struct option_value {
  const char *name, *text; /* "step", "0.1" */
};

/* Every option that alters the path of a run, ended by a null name. Equal texts mean equal values. Options
 * that only select data are left out, as the data's fingerprint covers them. Null if memory runs out. */
const struct option_value *options_altering_path(const lockstep_options *options, struct pool *pool,
                                                 lockstep_error *error);

/* Refuses a field of `settings` that is out of its option's range. */
bool option_check(const lockstep_option *option, const void *settings, lockstep_error *error);

#endif
