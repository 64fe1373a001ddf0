/* Writes the log. docs/log.md lists the keys. */
#include "io/log.h"

#include "base/pool.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

struct log {
  struct pool pool; /* owns this struct */
  const char *path;
  FILE *file;
  int64_t resumed_step;
  int64_t kept_bytes, kept_progress; /* of a continued log: its length, and its last progress event's step */
};

static bool keep_up_to_checkpoint(json_t *event, int64_t end, void *context) {
  struct log *log = context;
  double step = event_number(event, "step");
  /* A path is written whole at the end, by every launch that gets there. */
  if (step > (double)log->resumed_step || event_is(event, "path")) return false;
  /* A launch that got no further than its start leaves no trace. */
  if (!event_is(event, "start") || log->kept_bytes == 0) log->kept_bytes = end;
  if (event_is(event, "progress") && step >= 0) log->kept_progress = (int64_t)step;
  return true;
}

static bool continue_file(struct log *log, lockstep_error *error) {
  log->file = fopen(log->path, "a+e");
  if (!log->file) return refuse(error, "cannot write %s: %m", log->path);
  if (!log_read(log->path, keep_up_to_checkpoint, log, error)) return false;
  char last = '\n';
  if (ftruncate(fileno(log->file), log->kept_bytes) != 0 ||
      (log->kept_bytes > 0 && pread(fileno(log->file), &last, 1, log->kept_bytes - 1) != 1))
    return fail(error, "cannot write %s: %m", log->path);
  if (last != '\n') (void)fputc('\n', log->file); /* the tear took only the line's end */
  return true;
}

static bool create_file(struct log *log, bool force, lockstep_error *error) {
  log->file = fopen(log->path, force ? "we" : "wxe");
  if (!log->file && errno == EEXIST) return refuse(error, "%s exists; --force replaces it", log->path);
  return log->file || refuse(error, "cannot write %s: %m", log->path);
}

int log_descriptor(const char *path) {
  static const char prefix[] = "/dev/fd/";
  if (!path || strncmp(path, prefix, sizeof prefix - 1) != 0) return -1;
  const char *digits = path + sizeof prefix - 1;
  char *end = nullptr;
  long number = strtol(digits, &end, 10);
  return end > digits && !*end && number >= 0 && number <= INT_MAX ? (int)number : -1;
}

static bool join_stream(struct log *log, lockstep_error *error) {
  int copy = fcntl(log_descriptor(log->path), F_DUPFD_CLOEXEC, 0);
  log->file = copy < 0 ? nullptr : fdopen(copy, "w");
  if (log->file) return true;
  (void)refuse(error, "cannot write %s: %m", log->path);
  if (copy >= 0) (void)close(copy);
  return false;
}

bool log_open(const char *path, int64_t resumed_step, bool force, struct log **opened,
              lockstep_error *error) {
  *opened = nullptr;
  struct pool pool = {};
  const char *copy = pool_text(&pool, path, error);
  struct log *log = pool_array(&pool, struct log, 1, error);
  if (!copy || !log) {
    pool_free(&pool);
    return false;
  }
  *log = (struct log){.pool = pool, .path = copy, .resumed_step = resumed_step, .kept_progress = -1};
  if (log_descriptor(path) >= 0 ? join_stream(log, error)
      : resumed_step >= 0       ? continue_file(log, error)
                                : create_file(log, force, error))
    *opened = log;
  else
    log_close(log, error);
  return *opened;
}

bool log_close(struct log *log, lockstep_error *error) {
  if (!log) return true;
  bool closed = !log->file || fclose(log->file) == 0 || fail(error, "cannot write %s: %m", log->path);
  pool_free(&log->pool);
  return closed;
}

static bool note_result(json_t *event, int64_t, void *context) {
  const char *stop = json_string_value(json_object_get(event, "stop"));
  *(bool *)context = stop && strcmp(stop, lockstep_stop_name(LOCKSTEP_STOP_SIGNAL)) != 0 &&
                     strcmp(stop, lockstep_stop_name(LOCKSTEP_STOP_TIME_LIMIT)) != 0;
  return true;
}

bool log_is_unfinished(const char *path) {
  bool finished = false;
  lockstep_error error = {};
  return log_read(path, note_result, &finished, &error) && !finished;
}

/* A null value adds nothing. json_real gives one for NaN, so a figure that was not measured is left out. */
static void put(json_t *object, const char *key, json_t *value) {
  (void)json_object_set_new(object, key, value);
}

static json_t *start_object(const lockstep_setup *setup) {
  char date[32];
  struct tm parts;
  time_t now = time(nullptr);
  (void)strftime(date, sizeof date, "%FT%TZ", gmtime_r(&now, &parts));
  json_t *line = json_pack("{ss ss ss}", "event", "start", "version", lockstep_version(), "date", date);
  put(line, "rows", json_integer(setup->rows));
  put(line, "columns", json_integer(setup->columns));
  put(line, "outputs", json_integer(setup->outputs));
  put(line, "nonzeros", json_integer(setup->nonzeros));
  put(line, "parameters", json_integer(setup->parameters));
  put(line, "sparse", json_boolean(setup->sparse));
  put(line, "streaming", json_boolean(setup->streaming));
  put(line, "loss", json_string(lockstep_loss_name(setup->loss)));
  put(line, "l2", json_real(setup->l2));
  put(line, "l1", json_real(setup->l1));
  if (setup->radius > 0) put(line, "radius", json_real(setup->radius));
  put(line, "intercept", json_boolean(setup->intercept));
  put(line, "method", json_string(lockstep_method_name(setup->method)));
  if (setup->batch > 0) put(line, "batch", json_integer(setup->batch));
  if (setup->step > 0) put(line, "step_length", json_real(setup->step));
  put(line, "precision", json_string(lockstep_precision_name(setup->precision)));
  put(line, "device", json_string(lockstep_device_name(setup->device)));
  put(line, "instruction_set", json_string(setup->instruction_set));
  put(line, "ranks", json_integer(setup->ranks));
  put(line, "threads", json_integer(setup->threads));
  put(line, "hosts", json_integer(setup->hosts));
  if (setup->resumed_step >= 0) put(line, "resumed_step", json_integer(setup->resumed_step));
  return line;
}

static json_t *position_object(const char *kind, const lockstep_progress *at) {
  json_t *line = json_pack("{ss}", "event", kind);
  put(line, "epoch",
      at->epoch == floor(at->epoch) ? json_integer((json_int_t)at->epoch) : json_real(at->epoch));
  put(line, "step", json_integer(at->step));
  put(line, "passes", json_real(at->passes));
  put(line, "seconds", json_real(at->seconds));
  return line;
}

static json_t *progress_object(const char *kind, const lockstep_progress *at) {
  json_t *line = position_object(kind, at);
  put(line, "monitor_seconds", json_real(at->monitor_seconds));
  put(line, "objective", isfinite(at->objective) ? json_real(at->objective) : json_null());
  put(line, "gap", json_real(at->gap));
  if (at->evidence != LOCKSTEP_NO_EVIDENCE)
    put(line, "evidence", json_string(lockstep_evidence_name(at->evidence)));
  put(line, "validation_loss", json_real(at->validation_loss));
  put(line, "validation_accuracy", json_real(at->validation_accuracy));
  put(line, "gradient_norm", json_real(at->gradient_norm));
  put(line, "gradient_variance", json_real(at->gradient_variance));
  put(line, "balanced_batch", json_real(at->balanced_batch));
  return line;
}

static json_t *spread_object(const lockstep_spread *spread) {
  return json_pack("{sf sf sf}", "least", spread->least, "mean", spread->mean, "greatest", spread->greatest);
}

static json_t *end_object(const lockstep_progress *end) {
  json_t *line = progress_object("end", end);
  put(line, "stop", json_string(lockstep_stop_name(end->stop)));
  if (end->best_step) put(line, "best_step", json_integer(end->best_step));
  put(line, "loading", spread_object(&end->loading));
  put(line, "compute", spread_object(&end->compute));
  put(line, "communication", spread_object(&end->communication));
  put(line, "waiting", spread_object(&end->waiting));
  put(line, "bytes_sent", json_real(end->bytes_sent));
  return line;
}

bool log_write_object(struct log *log, json_t *object, lockstep_error *error) {
  bool written = !log ||
                 (object && json_dumpf(object, log->file, 0) == 0 && fputc('\n', log->file) != EOF &&
                  fflush(log->file) == 0) ||
                 fail(error, "cannot write %s: %m", log->path);
  json_decref(object);
  return written;
}

bool log_write(struct log *log, const lockstep_event *event, lockstep_error *error) {
  if (!log) return true;
  switch (event->kind) {
  case LOCKSTEP_EVENT_START: return log_write_object(log, start_object(event->setup), error);
  case LOCKSTEP_EVENT_PROGRESS:
    return event->progress->step <= log->kept_progress ||
           log_write_object(log, progress_object("progress", event->progress), error);
  case LOCKSTEP_EVENT_CHECKPOINT:
    return log_write_object(log, position_object("checkpoint", event->progress), error);
  case LOCKSTEP_EVENT_END: return log_write_object(log, end_object(event->progress), error);
  case LOCKSTEP_EVENT_NOTE: break;
  }
  return true;
}
