/* libFuzzer target for the table, LIBSVM, .npy and IDX readers. The last 3 bytes choose options. Whatever is
 * accepted must be finite and in range, and must have the same values under its own recipe. */
#include "data/import.h"
#include "require.h"

#include <sys/mman.h>
#include <unistd.h>

constexpr int OPTION_BYTES = 3;

static lockstep_options choose_options(const uint8_t *bytes) {
  static const char *const COLUMNS[] = {nullptr, nullptr, nullptr, nullptr, "1", "2", "a", "1-2"};
  lockstep_options options = {.missing = (lockstep_missing)(bytes[0] & 3),
                              .hash = bytes[0] & 4 ? 3 : 0,
                              .encoding = (bytes[0] >> 3) == 31 ? "UTF-16" : nullptr,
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
  int64_t entries = 0;
  lockstep_error error = {};
  struct row_piece piece = {};
  for (int64_t row = 0; row < source->rows; row += piece.rows.count) {
    if (!source->read(source->context, row, source->rows - row, &piece, &error)) return 0;
    const row_block *rows = &piece.rows;
    int64_t count = source->sparse ? rows->starts[rows->count]
                                   : rows->count * (source->columns - source->indicator_count);
    entries += count;
    require(elements_finite(rows->values, source->stored, count), "values are finite");
    require(elements_finite(rows->labels, ELEMENT_F64, rows->count), "labels are finite");
    for (int64_t entry = 0; source->sparse && entry < count; entry++)
      require(rows->indices[entry] >= 0 && rows->indices[entry] < source->columns, "indices are in range");
    /* The type that they are stored in may depend on what was known as they were read. */
    for (int64_t entry = 0; entry < count; entry++) {
      uint64_t bits = 0;
      double value = 0;
      elements_convert((const char *)rows->values + (size_t)entry * element_bytes(source->stored),
                       source->stored, 1, &value, ELEMENT_F64, 1);
      memcpy(&bits, &value, sizeof bits);
      hash = 31 * hash + (bits ^ bits >> 32);
    }
    for (int64_t place = 0; place < rows->count * source->indicator_count; place++)
      hash = 31 * hash + piece.indicators[place];
  }
  require(!source->entries || source->entries == entries, "the entries were counted rightly");
  return hash;
}

/* FUZZ_FORMAT keeps a corpus from drifting to tables, which have far more code to cover. */
static bool has_prefix(const uint8_t *data, size_t size) {
  const char *format = getenv("FUZZ_FORMAT");
  if (format && !strcmp(format, "npy")) return size > 6 && !memcmp(data, "\x93NUMPY", 6);
  if (format && !strcmp(format, "idx")) return !data[0] && !data[1] && data[2] >= 8 && data[2] <= 14;
  return !format || strcmp(format, "libsvm") != 0 || memchr(data, ':', size);
}

/* Standard input becomes a file in memory. */
int LLVMFuzzerInitialize(int *count,
                         char ***words) { // NOLINT(readability-non-const-parameter): libFuzzer's signature
  (void)count, (void)words;
  require(dup2(memfd_create("input", 0), STDIN_FILENO) >= 0, "there is a file in memory");
  return 0;
}

static bool open_input(struct import **import, const lockstep_options *options, const struct schema *like,
                       struct row_source *source, lockstep_error *error) {
  (void)lseek(STDIN_FILENO, 0, SEEK_SET);
  return import_open(import, (const char *[]){"-"}, 1, options, like, "/dev/shm/", false, source, error);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
  if (size < OPTION_BYTES || !has_prefix(data, size)) return -1;
  size -= OPTION_BYTES;
  require(!ftruncate(STDIN_FILENO, 0) && pwrite(STDIN_FILENO, data, size, 0) == (ssize_t)size,
          "the input can be written");
  lockstep_options options = choose_options(data + size);

  lockstep_error error = {};
  struct import *imports[2] = {};
  struct row_source first;
  struct row_source second;
  if (open_input(&imports[0], &options, nullptr, &first, &error)) {
    struct schema like = {.columns = first.columns, .recipe = (char *)first.recipe};
    uint64_t hash = read_all(&first);
    /* Known names can turn a doubtful first row into a header. */
    if (open_input(&imports[1], &options, &like, &second, &error) && second.rows == first.rows)
      require(read_all(&second) == hash, "the recipe gives the same values");
  }
  require(error.status != LOCKSTEP_FAILED, error.message);
  import_close(imports[0]);
  import_close(imports[1]);
  return 0;
}
