/* LIBSVM and SVMlight lines: "label [qid:N] index:value ... [# comment]". */
#ifndef IO_TEXT_LIBSVM_H
#define IO_TEXT_LIBSVM_H

#include "io/text/lines.h"

/* A zeroed struct is ready for use. */
struct libsvm_row {
  struct pool pool;
  int64_t line;
  bool labelled;
  double label;
  int32_t count, capacity;
  int32_t *indices; /* [count], as written, ascending */
  double *values;   /* [count] */
};

/* Positive if the lines in the window are of this kind, negative if not, and 0 if they hold only labels. */
int libsvm_evidence(const struct lines *lines);

/* False at the end of the file, and on an error. The caller frees row->pool. */
bool libsvm_read(struct lines *lines, struct libsvm_row *row, lockstep_error *error);

#endif
