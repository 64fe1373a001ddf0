#include "base/error.h"

#include <stdarg.h>
#include <stdio.h>

void error_record(lockstep_error *error, lockstep_status status, const char *format, ...) {
  if (failed(error)) return;
  error->status = status;
  va_list arguments;
  va_start(arguments, format);
  (void)vsnprintf(error->message, sizeof error->message, format, arguments);
  va_end(arguments);
}

void error_merge(lockstep_error *error, const lockstep_error *own) {
  if (!failed(own)) return;
#pragma omp critical(lockstep_error)
  error_record(error, own->status, "%s", own->message);
}
