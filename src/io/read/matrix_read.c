/* Reading a range of a matrix's rows. */
#include "base/numbers.h"
#include "io/data_file.h"
#include "io/read/matrix.h"

#include <inttypes.h>
#include <string.h>

constexpr int SLAB = 1 << 19;
constexpr int TABLE_SLAB = 1 << 16;
constexpr int BLOCKS_SLAB = 1 << 15;

static void *value_at(const struct row_space *space, int64_t place) {
  return (char *)space->values + (size_t)place * precision_bytes(space->precision);
}

static bool read_values(const struct array *array, int64_t first, int64_t count, struct row_space *space,
                        int64_t place, int threads, lockstep_error *error) {
  struct target target = {value_at(space, place), element_of(space->precision), .threads = threads,
                          .checked = space->checked};
  bool read = array_read(array, first, count, &target, error);
  space->doubtful |= target.doubtful;
  return read;
}

static bool read_table(struct matrix *matrix, int64_t first, int64_t count, struct row_space *space,
                       int threads, lockstep_error *error) {
  struct pool pool = {};
  double *values = pool_array(&pool, double, least(count, TABLE_SLAB), error);
  for (int64_t done = 0; done < count && !failed(error); done += TABLE_SLAB) {
    int64_t length = least(TABLE_SLAB, count - done);
    for (int64_t i = 0; i < matrix->columns; i++) {
      if (!column_read(&matrix->table[i], first + done, length, values, nullptr, threads, error)) break;
      elements_convert(values, ELEMENT_F64, length, value_at(space, done * matrix->columns + i),
                       element_of(space->precision), matrix->columns);
    }
  }
  pool_free(&pool);
  space->doubtful = true;
  return !failed(error);
}

/* A slab of each block goes to its runs of columns. Returns whether a value may not be finite. */
static bool join_blocks(const struct matrix *matrix, int64_t first, int64_t count,
                        const struct row_space *space, char *slab, char *rows, lockstep_error *error) {
  const struct array *blocks[] = {&matrix->data, &matrix->indicators};
  size_t size = precision_bytes(space->precision);
  char *next[] = {slab, slab + (size_t)(count * matrix->data.width) * size};
  bool doubtful = false;
  for (int kind = 0; kind < 2; kind++) {
    struct target target = {next[kind], element_of(space->precision), .threads = 1,
                            .checked = space->checked};
    if (!array_read(blocks[kind], first, count, &target, error)) return true;
    doubtful |= target.doubtful;
  }
  for (int32_t column = 0, end = 0; column < matrix->columns; column = end) {
    end = run_end(matrix->is_indicator, column, (int32_t)matrix->columns);
    bool kind = matrix->is_indicator[column];
    for (int64_t row = 0; row < count; row++)
      memcpy(rows + (size_t)(row * matrix->columns + column) * size,
             next[kind] + (size_t)(row * blocks[kind]->width) * size, (size_t)(end - column) * size);
    next[kind] += (size_t)(end - column) * size;
  }
  return doubtful;
}

static bool read_blocks(const struct matrix *matrix, int64_t first, int64_t count, struct row_space *space,
                        int threads, lockstep_error *error) {
  int64_t length =
      round_up(divide_up(BLOCKS_SLAB, matrix->columns), matrix->data.chunked ? matrix->data.tile[0] : 1);
  bool doubtful = false;
#pragma omp parallel num_threads((int)clamp(count / length, 1, threads)) reduction(|| : doubtful)
  {
    struct pool pool = {};
    lockstep_error own = {};
    char *slab =
        pool_take(&pool, least(length, count) * matrix->columns, precision_bytes(space->precision), &own);
#pragma omp for schedule(static) nowait
    for (int64_t row = 0; row < count; row += length)
      if (!failed(&own))
        doubtful |= join_blocks(matrix, first + row, least(length, count - row), space, slab,
                                value_at(space, row * matrix->columns), &own);
    pool_free(&pool);
    error_merge(error, &own);
  }
  space->doubtful |= doubtful;
  return !failed(error);
}

/* Reads count + 1 pointers, which must rise within the values. */
static bool read_pointers(const struct matrix *matrix, int64_t first, int64_t count, int64_t *pointers,
                          int threads, lockstep_error *error) {
  struct target target = {pointers, ELEMENT_I64, .threads = threads};
  if (!array_read(&matrix->pointers, first, count + 1, &target, error)) return false;
  for (int64_t i = 0; i <= count; i++) {
    bool falls = pointers[i] < (i ? pointers[i - 1] : 0);
    if (falls || pointers[i] > matrix->values)
      return refuse(error, "%s: %s %s at entry %" PRId64 " (counted from 0)", matrix->file,
                    matrix->pointers.name, falls ? "falls" : "passes the number of values and falls again",
                    first + i);
  }
  return true;
}

static bool read_csr(const struct matrix *matrix, int64_t first, int64_t count, struct row_space *space,
                     int threads, lockstep_error *error) {
  int64_t *starts = space->starts;
  int64_t place = starts[0];
  if (!read_pointers(matrix, first, count, starts, threads, error)) return false;
  int64_t stored = starts[0];
  int64_t values = starts[count] - stored;
  if (place + values > space->capacity)
    return refuse(error, "%s: %s falls, or the file changed while it was read", matrix->file,
                  matrix->pointers.name);
  for (int64_t row = 0; row <= count; row++) starts[row] += place - stored;
  struct target indices = {space->indices + place, ELEMENT_I32, .threads = threads};
  return array_read(&matrix->indices, stored, values, &indices, error) &&
         read_values(&matrix->data, stored, values, space, place, threads, error);
}

/* A walk through a CSC matrix, a slab of entries at a time. Any row may have entries in any slab. */
struct walk {
  struct pool pool;
  int64_t *pointers; /* [columns + 1] */
  int64_t *rows;     /* [SLAB] */
  int64_t first, count;
};

static bool walk_begin(struct walk *walk, const struct matrix *matrix, int threads, lockstep_error *error) {
  walk->pointers = pool_array(&walk->pool, int64_t, matrix->columns + 1, error);
  walk->rows = pool_array(&walk->pool, int64_t, least(SLAB, matrix->values), error);
  return !failed(error) && read_pointers(matrix, 0, matrix->columns, walk->pointers, threads, error);
}

static bool walk_next(struct walk *walk, const struct matrix *matrix, int threads, lockstep_error *error) {
  walk->first += walk->count;
  walk->count = least(SLAB, matrix->values - walk->first);
  struct target target = {walk->rows, ELEMENT_I64, .threads = threads};
  return !failed(error) && walk->count > 0 &&
         array_read(&matrix->indices, walk->first, walk->count, &target, error);
}

static bool count_rows(struct matrix *matrix, int threads, lockstep_error *error) {
  if (matrix->row_starts) return true;
  int64_t *starts = pool_array(&matrix->pool, int64_t, matrix->rows + 1, error);
  struct walk walk = {};
  (void)walk_begin(&walk, matrix, threads, error);
  while (walk_next(&walk, matrix, threads, error))
    for (int64_t i = 0; i < walk.count && !failed(error); i++) {
      int64_t row = walk.rows[i];
      if (row >= 0 && row < matrix->rows)
        starts[row + 1]++;
      else
        (void)refuse(error,
                     "%s: entry %" PRId64 " of %s is the row index %" PRId64 ", out of range for %" PRId64
                     " rows",
                     matrix->file, walk.first + i, matrix->indices.name, row, matrix->rows);
    }
  pool_free(&walk.pool);
  if (failed(error)) return false;
  for (int64_t row = 0; row < matrix->rows; row++) starts[row + 1] += starts[row];
  matrix->row_starts = starts;
  return true;
}

static bool read_csc(struct matrix *matrix, int64_t first, int64_t count, struct row_space *space,
                     int threads, lockstep_error *error) {
  if (!count_rows(matrix, threads, error)) return false;
  /* next[row] is where the row's next entry goes, and ends as the start of the row after it. */
  int64_t *next = space->starts + 1;
  const int64_t *counted = matrix->row_starts + first;
  int64_t shift = space->starts[0] - counted[0];
  for (int64_t row = 0; row < count; row++) next[row] = counted[row] + shift;
  struct walk walk = {};
  struct row_space slab = {.precision = space->precision};
  slab.values = pool_take(&walk.pool, least(SLAB, matrix->values), precision_bytes(space->precision), error);
  (void)walk_begin(&walk, matrix, threads, error);
  int32_t column = 0;
  while (walk_next(&walk, matrix, threads, error) &&
         read_values(&matrix->data, walk.first, walk.count, &slab, 0, threads, error))
    for (int64_t i = 0; i < walk.count; i++) {
      int64_t row = walk.rows[i] - first;
      if (row < 0 || row >= count || next[row] == counted[row + 1] + shift) continue;
      while (walk.pointers[column + 1] <= walk.first + i) column++;
      space->indices[next[row]] = column;
      if (space->precision == LOCKSTEP_F32)
        ((float *)space->values)[next[row]++] = ((const float *)slab.values)[i];
      else
        ((double *)space->values)[next[row]++] = ((const double *)slab.values)[i];
    }
  pool_free(&walk.pool);
  space->doubtful |= slab.doubtful;
  return !failed(error);
}

bool matrix_values_before(struct matrix *matrix, int64_t row, int threads, int64_t *values,
                          lockstep_error *error) {
  if (matrix->layout == LAYOUT_CSR) return read_pointers(matrix, row, 0, values, 1, error);
  if (matrix->layout == LAYOUT_CSC && !count_rows(matrix, threads, error)) return false;
  *values = matrix->layout == LAYOUT_CSC ? matrix->row_starts[row] : row * matrix->columns;
  return true;
}

bool matrix_read(struct matrix *matrix, int64_t first, int64_t count, struct row_space *space, int threads,
                 lockstep_error *error) {
  switch (matrix->layout) {
  case LAYOUT_DENSE: return read_values(&matrix->data, first, count, space, 0, threads, error);
  case LAYOUT_BLOCKS: return read_blocks(matrix, first, count, space, threads, error);
  case LAYOUT_TABLE: return read_table(matrix, first, count, space, threads, error);
  case LAYOUT_CSR: return read_csr(matrix, first, count, space, threads, error);
  default: return read_csc(matrix, first, count, space, threads, error);
  }
}
