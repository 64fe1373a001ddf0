/* libFuzzer target for the table, LIBSVM, .npy and IDX readers. The last 3 bytes choose options. Whatever is
 * accepted must be finite and in range, and must have the same values under its own recipe. */
#include "data/import.h"
#include "require.h"

#include <sys/mman.h>
#include <unistd.h>

enum { OPTION_BYTES = 3 };

static lockstep_options choose_options(const uint8_t *bytes) {
  static const char *const COLUMNS[] = {NULL, NULL, NULL, NULL, "1", "2", "a", "1-2"};
  lockstep_options options = {.missing = (lockstep_missing)(bytes[0] & 3),
                              .hash = bytes[0] & 4 ? 3 : 0,
                              .encoding = (bytes[0] >> 3) == 31 ? "UTF-16" : NULL,
                              .skip = (bytes[0] >> 3) == 30,
                              .y = COLUMNS[bytes[1] & 7],
                              .threads = 1};
  const char **others[] = {&options.x,       &options.drop,   &options.categorical, &options.id,
                           &options.weights, &options.offset, &options.exposure};
  *others[bytes[2] % 7] = COLUMNS[bytes[1] >> 3 & 7];
  return options;
}

/* A hash of the values, or 0 if reading them was refused. */
static uint64_t read_all(const struct row_source *source) {
  uint64_t hash = 1;
  lockstep_error error = {0};
  struct row_piece piece = {0};
  for (int64_t row = 0; row < source->rows; row += piece.rows.count) {
    if (!source->read(source->context, row, source->rows - row, &piece, &error)) return 0;
    const row_block *rows = &piece.rows;
    int64_t count = source->sparse ? rows->starts[rows->count] : rows->count * source->columns;
    require(elements_finite(rows->values, source->stored, count), "values are finite");
    require(elements_finite(rows->labels, ELEMENT_F64, rows->count), "labels are finite");
    for (int64_t entry = 0; source->sparse && entry < count; entry++)
      require(rows->indices[entry] >= 0 && rows->indices[entry] < source->columns, "indices are in range");
    for (size_t byte = 0; byte < (size_t)count * element_bytes(source->stored); byte++)
      hash = 31 * hash + ((const uint8_t *)rows->values)[byte];
  }
  return hash;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
  if (size < OPTION_BYTES) return 0;
  size -= OPTION_BYTES;
  int file = memfd_create("input", 0);
  require(file >= 0 && write(file, data, size) == (ssize_t)size, "the input can be written");
  char path[64];
  (void)snprintf(path, sizeof path, "/proc/self/fd/%d", file);
  const char *paths[] = {path};
  lockstep_options options = choose_options(data + size);

  lockstep_error error = {0};
  struct import *imports[2] = {0};
  struct row_source first;
  struct row_source second;
  if (import_open(&imports[0], paths, 1, &options, NULL, "/dev/shm/", false, &first, &error)) {
    struct schema like = {.columns = first.columns, .recipe = (char *)first.recipe};
    uint64_t hash = read_all(&first);
    /* Known names can turn a doubtful first row into a header. */
    if (import_open(&imports[1], paths, 1, &options, &like, "/dev/shm/", false, &second, &error) &&
        second.rows == first.rows)
      require(read_all(&second) == hash, "the recipe gives the same values");
  }
  require(error.status != LOCKSTEP_FAILED, error.message);
  import_close(imports[0]);
  import_close(imports[1]);
  (void)close(file);
  return 0;
}
