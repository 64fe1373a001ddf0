#include "base/note.h"

#include <stdarg.h>
#include <stdio.h>

void note(const lockstep_options *options, const char *format, ...) {
  if (!options->on_event) return;
  char text[1024];
  va_list arguments;
  va_start(arguments, format);
  (void)vsnprintf(text, sizeof text, format, arguments);
  va_end(arguments);
  options->on_event(&(lockstep_event){.kind = LOCKSTEP_EVENT_NOTE, .note = text}, options->context);
}
