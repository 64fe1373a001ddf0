#ifndef IO_READ_CATALOGUE_H
#define IO_READ_CATALOGUE_H

#include "io/read/object.h"
#include "io/source.h"

/* Refuses a file for lacking `wanted`, and lists what could fill the role instead, as options to type.
 * `rows` is the length that a column must have, or negative while the features are unknown. */
bool refuse_with_catalogue(struct h5_file *file, const char *wanted, enum role role, int64_t rows,
                           lockstep_error *error);

#endif
