#include "io/tape.h"

#include "base/numbers.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

constexpr int BUFFER_BYTES = 256 * KILOBYTE;

static bool broken(const struct tape *tape, lockstep_error *error) {
  return fail(error, "cannot use a temporary file beside %s: %m", tape->beside);
}

bool tape_open(struct tape *tape, const char *beside, lockstep_error *error) {
  *tape = (struct tape){.beside = beside, .descriptor = -1, .end = BUFFER_BYTES - TAPE_LEAD % BUFFER_BYTES};
  tape->buffer = pool_array(&tape->pool, char, BUFFER_BYTES, error);
  return tape->buffer;
}

static bool create_file(struct tape *tape) {
  const char *beside = tape->beside;
  char path[PATH_MAX];
  int folder = strrchr(beside, '/') ? (int)(strrchr(beside, '/') + 1 - beside) : 0;
  (void)snprintf(path, sizeof path, "%.*s.", folder, beside);
  /* Only a file that is made in this way can get a name later, and network file systems lack it. */
  tape->descriptor = open(path, O_TMPFILE | O_RDWR | O_CLOEXEC, S_IRUSR | S_IWUSR);
  if (tape->descriptor >= 0) return true;
  (void)snprintf(path, sizeof path, "%.*s.lockstep-XXXXXX", folder, beside);
  tape->descriptor = mkostemp(path, O_CLOEXEC);
  if (tape->descriptor >= 0) (void)unlink(path);
  return tape->descriptor >= 0;
}

void tape_close(struct tape *tape) {
  (void)flusher_stop(&tape->flusher);
  if (tape->buffer && tape->descriptor >= 0) (void)close(tape->descriptor);
  pool_free(&tape->pool);
  tape->buffer = nullptr;
}

/* These two set errno on failure. */
static bool write_all(int descriptor, const char *bytes, int64_t count, int64_t offset) {
  for (ssize_t done = 0; count > 0; bytes += done, count -= done, offset += done)
    if ((done = TEMP_FAILURE_RETRY(pwrite(descriptor, bytes, (size_t)count, offset))) < 0) return false;
  return true;
}

static bool read_all(int descriptor, char *bytes, int64_t count, int64_t offset) {
  errno = EIO;
  for (ssize_t done = 0; count > 0; bytes += done, count -= done, offset += done)
    if ((done = TEMP_FAILURE_RETRY(pread(descriptor, bytes, (size_t)count, offset))) <= 0) return false;
  return true;
}

static bool flush(struct tape *tape, lockstep_error *error) {
  if ((tape->descriptor < 0 && !create_file(tape)) ||
      !write_all(tape->descriptor, tape->buffer, tape->position - tape->start, TAPE_LEAD + tape->start))
    return broken(tape, error);
  if (tape->lasting && !tape->flusher && tape->position == tape->end)
    tape->flusher = flusher_start(tape->descriptor);
  if (!tape->lasting && !flusher_stop(&tape->flusher)) return broken(tape, error);
  tape->start = tape->position;
  tape->end = tape->start + BUFFER_BYTES;
  return true;
}

bool tape_spill(struct tape *tape, const void *bytes, size_t count, lockstep_error *error) {
  for (size_t done = 0, step = 0; done < count; done += step) {
    if (tape->position == tape->end && !flush(tape, error)) return false;
    step = (size_t)least((int64_t)(count - done), tape->end - tape->position);
    memcpy(tape->buffer + (tape->position - tape->start), (const char *)bytes + done, step);
    tape->position += (int64_t)step;
  }
  return true;
}

bool tape_rewind(struct tape *tape, lockstep_error *error) {
  bool spilled = tape->descriptor >= 0;
  if (!tape->reading && spilled && !flush(tape, error)) return false;
  if (!tape->reading || spilled) tape->end = spilled ? 0 : tape->position;
  tape->reading = true;
  tape->position = tape->start = 0;
  return true;
}

static bool refill(struct tape *tape, lockstep_error *error) {
  errno = EIO;
  ssize_t count =
      TEMP_FAILURE_RETRY(pread(tape->descriptor, tape->buffer, BUFFER_BYTES, TAPE_LEAD + tape->position));
  if (count <= 0) return broken(tape, error);
  tape->start = tape->position;
  tape->end = tape->start + count;
  return true;
}

bool tape_read(struct tape *tape, void *bytes, size_t count, lockstep_error *error) {
  for (size_t done = 0, step = 0; done < count; done += step) {
    if (tape->position == tape->end && count - done >= BUFFER_BYTES / 4) {
      tape->position = tape->start = tape->end += (int64_t)(count - done);
      return tape_read_at(tape, tape->end - (int64_t)(count - done), (char *)bytes + done, count - done,
                          error);
    }
    if (tape->position == tape->end && !refill(tape, error)) return false;
    step = (size_t)least((int64_t)(count - done), tape->end - tape->position);
    memcpy((char *)bytes + done, tape->buffer + (tape->position - tape->start), step);
    tape->position += (int64_t)step;
  }
  return true;
}

bool tape_read_at(struct tape *tape, int64_t offset, void *bytes, size_t count, lockstep_error *error) {
  if (tape->descriptor < 0) return memcpy(bytes, tape->buffer + offset, count);
  return read_all(tape->descriptor, bytes, (int64_t)count, TAPE_LEAD + offset) || broken(tape, error);
}

/* Bytes [first, end) of one file go to the other, `shift` further on. */
static bool copy(const struct tape *tape, int from, int to, int64_t first, int64_t end, int64_t shift) {
  for (; first < end; first += BUFFER_BYTES) {
    int64_t count = least(BUFFER_BYTES, end - first);
    if (!read_all(from, tape->buffer, count, first) || !write_all(to, tape->buffer, count, first + shift))
      return false;
  }
  return true;
}

/* False, with the file as it was, where the tape cannot have a name there. */
static bool take_place(const struct tape *tape, int64_t count, int file, const char *path) {
  struct stat status;
  char own[32];
  char twin[PATH_MAX + 8];
  (void)snprintf(own, sizeof own, "/proc/self/fd/%d", tape->descriptor);
  (void)snprintf(twin, sizeof twin, "%s+", path);
  if (fstat(file, &status) || linkat(AT_FDCWD, own, AT_FDCWD, twin, AT_SYMLINK_FOLLOW)) return false;
  if (copy(tape, file, tape->descriptor, 0, TAPE_LEAD, 0) &&
      copy(tape, file, tape->descriptor, TAPE_LEAD + count, status.st_size, 0) &&
      !fchmod(tape->descriptor, status.st_mode & ACCESSPERMS) && !rename(twin, path))
    return true;
  (void)unlink(twin);
  return false;
}

bool tape_graft(struct tape *tape, int64_t count, const char *path, int64_t gap, lockstep_error *error) {
  if (!tape_rewind(tape, error)) return false;
  int file = open(path, O_RDWR | O_CLOEXEC);
  if (file < 0) return broken(tape, error);
  bool grafted = tape->descriptor < 0
                     ? write_all(file, tape->buffer, count, gap)
                     : (gap == TAPE_LEAD && take_place(tape, count, file, path)) ||
                           copy(tape, tape->descriptor, file, TAPE_LEAD, TAPE_LEAD + count, gap - TAPE_LEAD);
  if (!grafted) (void)broken(tape, error);
  if (close(file)) (void)broken(tape, error);
  return !failed(error);
}
