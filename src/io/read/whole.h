#ifndef IO_READ_WHOLE_H
#define IO_READ_WHOLE_H

#include "io/read/array.h"

/* HDF5 reads what is absent as zeros, with no error. This refuses an array that was never written in full,
 * whose virtual or external sources are missing, or that needs a filter which is not installed. */
bool check_whole(const struct array *array, lockstep_error *error);

#endif
