/* Checks of rows from a file or from the caller. Each is local, and refuses the first fault by its place. */
#ifndef DATA_CHECK_H
#define DATA_CHECK_H

#include "base/error.h"
#include "base/rows.h"

/* Where a block's first row came from. */
struct origin {
  const char *name;
  int64_t row;
  const char *advice; /* what to say in place of "NaN", or null */
};

/* Every value is finite. `narrowed`: they were float64 before. */
bool check_values(struct origin origin, const row_block *rows, bool narrowed, int threads,
                  lockstep_error *error);

/* Every sparse index is a column. *repeat is the first row that names one twice, or the number of rows. */
bool check_indices(struct origin origin, const row_block *rows, int threads, int64_t *repeat,
                   lockstep_error *error);

/* Labels, weights and offsets are finite, and weights and counts are not negative. */
bool check_labels(struct origin origin, const row_block *rows, lockstep_loss loss, bool may_be_missing,
                  lockstep_error *error);

#endif
