#include "io/log.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

bool event_is(const json_t *event, const char *kind) {
  const char *name = json_string_value(json_object_get(event, "event"));
  return name && strcmp(name, kind) == 0;
}

double event_number(const json_t *event, const char *key) {
  const json_t *value = json_object_get(event, key);
  return json_is_number(value) ? json_number_value(value) : NAN;
}

/* What a killed writer leaves: the start of an event, or the zeros of a block that never reached the disk. */
static bool is_torn(const char *line, ssize_t length) {
  static const char opening[] = "{\"event\"";
  return line[length - 1] != '\n' && strncmp(line, opening, strnlen(line, sizeof opening - 1)) == 0;
}

bool log_read(const char *path, log_visitor *visit, void *context, lockstep_error *error) {
  FILE *file = fopen(path, "re");
  if (!file) return refuse(error, "cannot read %s: %m", path);
  char *line = nullptr;
  size_t capacity = 0;
  int64_t end = 0;
  bool going = true;
  ssize_t length = 0;
  for (long number = 1; going && (length = getline(&line, &capacity, file)) > 0; number++) {
    end += length;
    if (line[strspn(line, " \t\r")] == '\n') continue;
    json_t *event = json_loadb(line, (size_t)length, 0, nullptr);
    if (json_is_string(json_object_get(event, "event")))
      going = visit(event, end, context);
    else if (!is_torn(line, length))
      going = refuse(error, "%s is not a Lockstep log: line %ld is not a JSON event", path, number);
    json_decref(event);
  }
  if (ferror(file)) (void)refuse(error, "cannot read %s: %m", path);
  free(line);
  (void)fclose(file);
  return !failed(error);
}
