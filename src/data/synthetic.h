/* Seeded problems of any size. Each row is a function of the seed and its number alone. */
#ifndef DATA_SYNTHETIC_H
#define DATA_SYNTHETIC_H

#include "base/pool.h"
#include "io/data_file.h"

/* Local. The source lives in the pool. */
bool synthetic_open(struct row_source *source, struct pool *pool, const lockstep_synthetic *shape,
                    const lockstep_options *options, int threads, lockstep_error *error);

#endif
