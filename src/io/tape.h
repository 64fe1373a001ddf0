/* Bytes that are written once and then read. Those that outgrow a buffer go to a temporary file with no name,
 * so that nothing outlives the process. */
#ifndef IO_TAPE_H
#define IO_TAPE_H

#include "base/pool.h"
#include "io/flusher.h"

#include <string.h>

/* A zeroed struct is closed. */
struct tape {
  struct pool pool;
  const char *beside;
  int descriptor;   /* -1 while the buffer holds it all */
  bool lasting;     /* it may be grafted into a file that will be synced, so the disk starts now */
  int64_t position; /* of the next byte to write or read */

  char *buffer;       /* null while closed */
  int64_t start, end; /* the positions that the buffer stands for */
  bool reading;
  struct flusher *flusher;
};

/* The file lies in the folder of the path `beside`, which stays borrowed. */
bool tape_open(struct tape *tape, const char *beside, lockstep_error *error);
void tape_close(struct tape *tape);

bool tape_spill(struct tape *tape, const void *bytes, size_t count, lockstep_error *error);

static inline bool tape_write(struct tape *tape, const void *bytes, size_t count, lockstep_error *error) {
  if ((int64_t)count >= tape->end - tape->position) return tape_spill(tape, bytes, count, error);
  memcpy(tape->buffer + (tape->position - tape->start), bytes, count);
  tape->position += (int64_t)count;
  return true;
}

/* Ends the writing, or starts the reading again. */
bool tape_rewind(struct tape *tape, lockstep_error *error);

/* After a rewind: the next bytes, or those at any offset. */
bool tape_read(struct tape *tape, void *bytes, size_t count, lockstep_error *error);
bool tape_read_at(struct tape *tape, int64_t offset, void *bytes, size_t count, lockstep_error *error);

/* Puts the first `count` bytes of a tape into a gap in the file at `path`. Where the gap starts at
 * TAPE_LEAD, the rest of the file moves to the tape instead, which then takes its name. Its flusher runs on.
 */
constexpr int TAPE_LEAD = 4096;
bool tape_graft(struct tape *tape, int64_t count, const char *path, int64_t gap, lockstep_error *error);

#endif
