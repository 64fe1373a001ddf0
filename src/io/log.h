/* The JSON Lines log. Only rank 0 has one; the functions that take a log accept null and do nothing. */
#ifndef IO_LOG_H
#define IO_LOG_H

#include "base/error.h"

#include <jansson.h>

struct log;

/* The N of a path /dev/fd/N, or -1. Such a log is written to that descriptor as it stands. */
int log_descriptor(const char *path);

/* A negative resumed_step starts a new log, and replaces an existing file only with `force`. Otherwise the
 * file is continued: a torn line, and the lines whose step is past the checkpoint's, are dropped. */
bool log_open(const char *path, int64_t resumed_step, bool force, struct log **opened, lockstep_error *error);

/* Appends one whole line. Notes are not logged, nor is progress that a continued log already has. */
bool log_write(struct log *log, const lockstep_event *event, lockstep_error *error);

/* The same for an object whose first key is "event". Takes over the reference, which may be null. */
bool log_write_object(struct log *log, json_t *object, lockstep_error *error);

bool log_close(struct log *log, lockstep_error *error);

/* True if the file is what a run leaves when it is killed or interrupted: a log with no final result. */
bool log_is_unfinished(const char *path);

/* Calls `visit` with each event, borrowed, and the offset at which its line ends. A torn last line is left
 * out; any other that is not an event is refused. A visitor stops the walk by returning false. */
typedef bool log_visitor(json_t *event, int64_t end, void *context);
bool log_read(const char *path, log_visitor *visit, void *context, lockstep_error *error);

bool event_is(const json_t *event, const char *kind);

/* NaN if the key is absent or null. */
double event_number(const json_t *event, const char *key);

#endif
