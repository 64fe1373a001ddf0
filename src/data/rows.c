/* Reading global rows from whichever files hold them, checked and in the schema's columns. */
#include "base/numbers.h"
#include "data/check.h"
#include "data/columns.h"
#include "data/files.h"
#include "data/space.h"

constexpr int SLAB_VALUES = 1 << 18;

/* Rows of one file, and where they go. */
struct stretch {
  const struct shard *shard;
  struct part *part;
  int64_t first, count;   /* in the file */
  struct row_space space; /* from the first of these rows on */
};

static double value_at(const struct row_space *space, int64_t place) {
  return number_at(space->values, space->precision, place);
}

static void set_value(const struct row_space *space, int64_t place, double value) {
  number_set(space->values, space->precision, place, value);
}

static struct row_space space_from(const struct row_space *space, int64_t row, int32_t columns) {
  struct row_space rest = *space;
  if (space->starts) rest.starts += row;
  if (!space->starts && space->values)
    rest.values = (char *)space->values + (size_t)(row * columns) * precision_bytes(space->precision);
  if (space->labels) rest.labels += row;
  if (space->weights) rest.weights += row;
  if (space->offsets) rest.offsets += row;
  return rest;
}

static bool check_finite(const struct stretch *stretch, int64_t first, const row_block *rows, void *values,
                         lockstep_error *error) {
  const struct part *part = stretch->part;
  const struct gaps *gaps = &stretch->shard->files->gaps;
  if (gaps->surveying) return true;
  if (gaps->policy) gaps_fill(stretch->shard, rows, values, part->column_map);
  bool narrowed = part->shape.precision == LOCKSTEP_F64 && rows->precision == LOCKSTEP_F32;
  static const char *const ADVICE[] = {
      [DATA_TO_TRAIN] = "NaN. If it is missing, give --missing drop, mean or zero",
      [DATA_TO_APPLY] = "NaN. If it is missing, give --missing zero, or train with --missing mean",
      [DATA_AS_IS] = "NaN. If it is missing, give --missing mean or zero"};
  const char *advice = ADVICE[stretch->shard->files->labels.purpose];
  return check_values((struct origin){part->name, first, advice}, rows, narrowed,
                      stretch->shard->files->threads, error);
}

/* Moves entries to the schema's columns and leaves out those that have none. */
static void map_sparse(const struct stretch *stretch) {
  const struct row_space *space = &stretch->space;
  const int32_t *map = stretch->part->column_map;
  int64_t kept = space->starts[0];
  int64_t entry = kept;
  for (int64_t row = 0; row < stretch->count; row++) {
    for (; entry < space->starts[row + 1]; entry++) {
      int32_t column = map ? map[space->indices[entry]] : space->indices[entry];
      if (column < 0 || column >= stretch->shard->schema.columns) continue;
      space->indices[kept] = column;
      set_value(space, kept++, value_at(space, entry));
    }
    space->starts[row + 1] = kept;
  }
}

/* Entries of a row that name the same column add up, as in SciPy. */
static bool merge_repeats(const struct stretch *stretch, int64_t first, lockstep_error *error) {
  const struct row_space *space = &stretch->space;
  struct pool pool = {};
  int64_t *after =
      pool_array(&pool, int64_t, stretch->part->shape.columns, error); /* each column's last entry + 1 */
  if (!after) return false;
  int64_t kept = space->starts[first];
  int64_t entry = kept;
  for (int64_t row = first; row < stretch->count; row++) {
    for (; entry < space->starts[row + 1]; entry++) {
      int32_t column = space->indices[entry];
      double value = value_at(space, entry);
      if (after[column] > space->starts[row])
        value += value_at(space, after[column] - 1);
      else
        after[column] = ++kept;
      space->indices[after[column] - 1] = column;
      set_value(space, after[column] - 1, value);
    }
    space->starts[row + 1] = kept;
  }
  pool_free(&pool);
  return true;
}

static bool read_sparse(struct stretch *stretch, lockstep_error *error) {
  const struct part *part = stretch->part;
  int threads = stretch->shard->files->threads;
  if (!source_read_rows(part->source, stretch->first, stretch->count, &stretch->space, threads, error))
    return false;
  row_block rows = space_rows(&stretch->space, stretch->count, part->shape.columns);
  int64_t repeat = rows.count;
  bool mapped = part->column_map || part->shape.columns != stretch->shard->schema.columns;
  bool scanned = mapped || stretch->shard->files->gaps.policy || !stretch->shard->unscanned;
  if ((scanned &&
       !check_indices((struct origin){part->name, .row = stretch->first}, &rows, threads, &repeat, error)) ||
      (repeat < rows.count && !merge_repeats(stretch, repeat, error)) ||
      ((stretch->space.doubtful || repeat < rows.count) &&
       !check_finite(stretch, stretch->first, &rows, stretch->space.values, error)))
    return false;
  if (part->column_map || part->shape.columns > stretch->shard->schema.columns) map_sparse(stretch);
  return true;
}

static bool read_dense(const struct stretch *stretch, int64_t first, int64_t count, struct row_space *space,
                       lockstep_error *error) {
  const struct part *part = stretch->part;
  row_block rows = space_rows(space, count, part->shape.columns);
  space->doubtful = false;
  return source_read_rows(part->source, first, count, space, stretch->shard->files->threads, error) &&
         (!space->doubtful || check_finite(stretch, first, &rows, space->values, error));
}

/* Puts one of the file's dense rows in the schema's columns, as a dense or a sparse row. */
static void place_row(const struct stretch *stretch, const struct row_space *slab, int64_t from,
                      int64_t row) {
  const struct row_space *space = &stretch->space;
  const struct part *part = stretch->part;
  int32_t columns = stretch->shard->schema.columns;
  int64_t end = space->starts ? space->starts[row] : 0;
  for (int32_t i = 0; !space->starts && i < columns; i++) set_value(space, row * columns + i, 0);
  for (int32_t i = 0; i < part->shape.columns; i++) {
    int32_t column = part->column_map ? part->column_map[i] : i;
    double value = value_at(slab, from * part->shape.columns + i);
    if (column < 0 || (space->starts && value == 0)) continue;
    if (space->starts) space->indices[end] = column;
    set_value(space, space->starts ? end++ : row * columns + column, value);
  }
  if (space->starts) space->starts[row + 1] = end;
}

static bool read_rearranged(const struct stretch *stretch, lockstep_error *error) {
  const struct source_shape *shape = &stretch->part->shape;
  int64_t slab_rows = clamp(shape->chunk_rows, 1, divide_up(16 * (int64_t)SLAB_VALUES, shape->columns));
  slab_rows = least(round_up(divide_up(SLAB_VALUES, shape->columns), slab_rows), stretch->count);
  struct pool pool = {};
  struct row_space slab = {.precision = stretch->space.precision};
  slab.values = pool_take(&pool, slab_rows * shape->columns, precision_bytes(slab.precision), error);
  for (int64_t done = 0; done < stretch->count && !failed(error); done += slab_rows) {
    int64_t count = least(slab_rows, stretch->count - done);
    if (!read_dense(stretch, stretch->first + done, count, &slab, error)) break;
    for (int64_t row = 0; row < count; row++) place_row(stretch, &slab, row, done + row);
  }
  pool_free(&pool);
  return !failed(error);
}

static bool read_features(struct stretch *stretch, lockstep_error *error) {
  struct part *part = stretch->part;
  const struct schema *schema = &stretch->shard->schema;
  if (part->by_name && !part->column_map) {
    struct column_match match;
    if (!columns_match(part->source, schema->names, schema->columns, &part->pool, &match, error))
      return false;
    part->column_map = match.map;
  }
  if (part->shape.sparse) return read_sparse(stretch, error);
  if (part->column_map || stretch->shard->sparse) return read_rearranged(stretch, error);
  return read_dense(stretch, stretch->first, stretch->count, &stretch->space, error);
}

static bool read_labels(struct stretch *stretch, lockstep_error *error) {
  struct files *files = stretch->shard->files;
  row_block rows = space_rows(&stretch->space, stretch->count, 0);
  return source_read_labels(stretch->part->source, stretch->first, stretch->count, &stretch->space,
                            &files->labels.words, files->threads, error) &&
         check_labels((struct origin){stretch->part->name, .row = stretch->first}, &rows,
                      stretch->shard->schema.loss, files->labels.may_be_missing, error);
}

static bool each_stretch(struct shard *shard, int64_t first, int64_t count, const struct row_space *space,
                         int64_t place, bool (*read)(struct stretch *, lockstep_error *),
                         lockstep_error *error) {
  for (int64_t done = 0; done < count;) {
    struct part *part = files_part(shard->files, first + done);
    struct stretch stretch = {.shard = shard,
                              .part = part,
                              .first = first + done - part->first_row,
                              .space = space_from(space, place + done, shard->schema.columns)};
    stretch.count = least(count - done, part->shape.rows - stretch.first);
    if (!files_source(shard->files, part, false, error) || !read(&stretch, error)) return false;
    done += stretch.count;
  }
  return true;
}

bool files_read_labels(struct shard *shard, int64_t first, int64_t count, const struct row_space *space,
                       int64_t place, lockstep_error *error) {
  if (!each_stretch(shard, first, count, space, place, read_labels, error)) return false;
  if (space->labels) gaps_drop(shard, first, count, space->labels + place);
  return true;
}

bool files_read_rows(struct shard *shard, int64_t first, int64_t count, const struct row_space *space,
                     int64_t place, lockstep_error *error) {
  return each_stretch(shard, first, count, space, place, read_features, error);
}
