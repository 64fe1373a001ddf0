/* Runs of sparse rows in a temporary file. A matrix stored by column has to be read whole for any of its
 * rows, so a stream copies its pieces here once, a block's worth at a time. A zeroed struct is closed. */
#ifndef DATA_ROW_TAPE_H
#define DATA_ROW_TAPE_H

#include "io/source.h"
#include "io/tape.h"

struct row_tape {
  struct tape tape;
  int64_t count;
  int64_t *offsets; /* [runs + 1] in bytes */
};

bool row_tape_open(struct row_tape *rows, int64_t runs, lockstep_error *error);

/* Appends rows [first, first + count) of the space as the next run. */
bool row_tape_add(struct row_tape *rows, const struct row_space *space, int64_t first, int64_t count,
                  lockstep_error *error);

/* After tape_rewind: puts a run back as rows [first, first + count) of the space. */
bool row_tape_read(struct row_tape *rows, int64_t run, const struct row_space *space, int64_t first,
                   int64_t count, lockstep_error *error);

#endif
