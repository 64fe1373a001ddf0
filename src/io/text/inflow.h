/* The bytes of a file or of standard input ("-"), read once from start to end and decompressed. */
#ifndef IO_TEXT_INFLOW_H
#define IO_TEXT_INFLOW_H

#include "base/pool.h"

/* A zeroed struct is closed. An open one may be moved. */
struct inflow {
  const char *name; /* for messages */
  struct pool pool; /* for whatever lives as long as the input */
  /* Bytes not yet read. After inflow_open they are the start of the file, by which to tell its format. */
  const char *ahead;
  size_t ahead_bytes;
  struct feed *feed;
  struct archive *archive;
};

/* Call inflow_close whether or not this succeeds. */
bool inflow_open(struct inflow *input, const char *path, lockstep_error *error);
void inflow_close(struct inflow *input);

/* The number of bytes read, which is less than `count` only at the end of the file or after an error. */
size_t inflow_read(struct inflow *input, void *bytes, size_t count, lockstep_error *error);

#endif
