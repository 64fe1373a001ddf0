/* A temporary file with no name, written once and then read, so that nothing outlives the process. */
#ifndef IO_TAPE_H
#define IO_TAPE_H

#include "base/pool.h"

#include <stdio.h>

/* A zeroed struct is closed. */
struct tape {
  struct pool pool;
  const char *beside;
  FILE *file;
};

/* The file lies in the folder of the path `beside`, which stays borrowed. */
bool tape_open(struct tape *tape, const char *beside, lockstep_error *error);
void tape_close(struct tape *tape);

bool tape_write(struct tape *tape, const void *bytes, size_t count, lockstep_error *error);

/* Ends the writing, or starts the reading again. */
bool tape_rewind(struct tape *tape, lockstep_error *error);

/* The next bytes; or, after a rewind, those at any offset. */
bool tape_read(struct tape *tape, void *bytes, size_t count, lockstep_error *error);
bool tape_read_at(struct tape *tape, int64_t offset, void *bytes, size_t count, lockstep_error *error);

#endif
