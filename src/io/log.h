/* The JSON Lines log. Only rank 0 has one; the functions that take a log accept NULL and do nothing. */
#ifndef IO_LOG_H
#define IO_LOG_H

#include "base/error.h"

struct log;

/* A negative resumed_step starts a new log, and replaces an existing file only with `force`. Otherwise the
 * file is continued: a torn line, and all that was logged after the checkpoint at that step, are dropped. */
bool log_open(const char *path, int64_t resumed_step, bool force, struct log **log, lockstep_error *error);

/* Appends one whole line. Notes are not logged. */
bool log_write(struct log *log, const lockstep_event *event, lockstep_error *error);

bool log_close(struct log *log, lockstep_error *error);

#endif
