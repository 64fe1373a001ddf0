#include "data/row_tape.h"

#include "base/temporary.h"

#include <limits.h>
#include <stdio.h>

/* A run is its count + 1 starts, then its indices, then its values. */
enum { STARTS, INDICES, VALUES, ARRAYS };

struct bytes {
  void *start;
  size_t count;
};

static struct bytes array_of(const struct row_space *space, int64_t first, int64_t count, int array) {
  int64_t *starts = space->starts + first;
  if (array == STARTS) return (struct bytes){starts, (size_t)(count + 1) * sizeof *starts};
  size_t size = array == INDICES ? sizeof(int32_t) : precision_bytes(space->precision);
  char *entries = array == INDICES ? (char *)space->indices : space->values;
  return (struct bytes){entries + (size_t)starts[0] * size, (size_t)(starts[count] - starts[0]) * size};
}

bool row_tape_open(struct row_tape *rows, int64_t runs, lockstep_error *error) {
  char beside[PATH_MAX];
  (void)snprintf(beside, sizeof beside, "%s/", temporary_root());
  if (!tape_open(&rows->tape, beside, error)) return false;
  rows->tape.beside = pool_text(&rows->tape.pool, beside, error);
  rows->offsets = pool_array(&rows->tape.pool, int64_t, runs + 1, error);
  return !failed(error);
}

bool row_tape_add(struct row_tape *rows, const struct row_space *space, int64_t first, int64_t count,
                  lockstep_error *error) {
  int64_t end = rows->offsets[rows->count];
  for (int array = 0; array < ARRAYS; array++) {
    struct bytes bytes = array_of(space, first, count, array);
    if (!tape_write(&rows->tape, bytes.start, bytes.count, error)) return false;
    end += (int64_t)bytes.count;
  }
  rows->offsets[++rows->count] = end;
  return true;
}

bool row_tape_read(struct row_tape *rows, int64_t run, const struct row_space *space, int64_t first,
                   int64_t count, lockstep_error *error) {
  int64_t offset = rows->offsets[run];
  int64_t place = space->starts[first];
  for (int array = 0; array < ARRAYS; array++) {
    struct bytes bytes = array_of(space, first, count, array);
    if (!tape_read_at(&rows->tape, offset, bytes.start, bytes.count, error)) return false;
    offset += (int64_t)bytes.count;
    int64_t shift = place - space->starts[first];
    for (int64_t row = first; shift && row <= first + count; row++) space->starts[row] += shift;
  }
  return true;
}
