#include "io/tape.h"

#include <fcntl.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { BUFFER_BYTES = 256 << 10 };

static bool broken(const struct tape *tape, lockstep_error *error) {
  return fail(error, "cannot use a temporary file beside %s: %m", tape->beside);
}

bool tape_open(struct tape *tape, const char *beside, lockstep_error *error) {
  *tape = (struct tape){.beside = beside};
  char path[PATH_MAX];
  char *buffer = pool_array(&tape->pool, char, BUFFER_BYTES, error);
  if (!buffer) return false;
  const char *slash = strrchr(beside, '/');
  (void)snprintf(path, sizeof path, "%.*s.lockstep-XXXXXX", slash ? (int)(slash + 1 - beside) : 0, beside);
  int descriptor = mkostemp(path, O_CLOEXEC);
  if (descriptor < 0) return broken(tape, error);
  (void)unlink(path);
  tape->file = fdopen(descriptor, "w+");
  if (!tape->file) (void)close(descriptor);
  return (tape->file && !setvbuf(tape->file, buffer, _IOFBF, BUFFER_BYTES)) || broken(tape, error);
}

void tape_close(struct tape *tape) {
  if (tape->file) (void)fclose(tape->file);
  pool_free(&tape->pool);
  tape->file = NULL;
}

bool tape_write(struct tape *tape, const void *bytes, size_t count, lockstep_error *error) {
  return !count || fwrite_unlocked(bytes, 1, count, tape->file) == count || broken(tape, error);
}

bool tape_rewind(struct tape *tape, lockstep_error *error) {
  return (!fflush(tape->file) && !fseek(tape->file, 0, SEEK_SET)) || broken(tape, error);
}

bool tape_read(struct tape *tape, void *bytes, size_t count, lockstep_error *error) {
  return !count || (fread_unlocked)(bytes, 1, count, tape->file) == count || broken(tape, error);
}

bool tape_read_at(struct tape *tape, int64_t offset, void *bytes, size_t count, lockstep_error *error) {
  return pread(fileno(tape->file), bytes, count, offset) == (ssize_t)count || broken(tape, error);
}
