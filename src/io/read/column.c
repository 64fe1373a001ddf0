#include "io/read/column.h"

#include "base/numbers.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

constexpr int SLAB = 1 << 16;

static bool open_member(struct array *array, struct h5_file *file, const char *group, const char *member,
                        lockstep_error *error) {
  return array_open(array, file, object_member(file, group, member, error), error);
}

static bool open_arrays(struct column *column, struct h5_file *file, const char *name,
                        lockstep_error *error) {
  if (object_exists(file, object_member(file, name, "codes", error)))
    return open_member(&column->values, file, name, "codes", error) &&
           open_member(&column->categories, file, name, "categories", error);
  if (object_exists(file, object_member(file, name, "mask", error)))
    return open_member(&column->values, file, name, "values", error) &&
           open_member(&column->mask, file, name, "mask", error);
  if (!array_open(&column->values, file, name, error)) return false;
  if (!attribute_exists(file, name, "categories")) return true;
  /* AnnData 0.7 keeps the categories of a table's columns in one group beside them. */
  const char *group = object_member(file, object_parent(file, name, error), "__categories", error);
  const char *slash = strrchr(name, '/');
  return open_member(&column->categories, file, group, slash ? slash + 1 : name, error);
}

bool column_open(struct column *column, struct h5_file *file, const char *name, lockstep_error *error) {
  *column = (struct column){.name = name};
  if (!open_arrays(column, file, name, error)) return false;
  const struct array *values = &column->values;
  bool coded = column_is_coded(column);
  bool masked = column->mask.id > 0;
  if (coded && (values->text || element_is_real(values->element) || column->categories.width != 1))
    return refuse(error, "%s: %s is not a list of categories with whole-number codes", file->name, name);
  if (masked && (column->mask.text || column->mask.width != 1 || column->mask.rows != values->rows))
    return refuse(error, "%s: the mask of %s does not match its values", file->name, name);
  if (values->width == 0 || ((coded || masked) && values->width > 1))
    return refuse(error, "%s: %s has the shape %s, not one value a row", file->name, name,
                  array_shape(values).text);
  return true;
}

bool column_joins_table(struct column *column, const struct column *first, lockstep_error *error) {
  const struct array *values = &column->values;
  array_as_vector(&column->values);
  if (values->width != 1)
    return refuse(error, "%s: %s has the shape %s, and each name in a list must be one column", values->file,
                  column->name, array_shape(values).text);
  return !first || values->rows == first->values.rows ||
         refuse(error, "%s: %s has %" PRId64 " rows, but %s has %" PRId64, values->file, column->name,
                values->rows, first->name, first->values.rows);
}

void column_close(struct column *column) {
  array_close(&column->values);
  array_close(&column->categories);
  array_close(&column->mask);
  pool_free(&column->pool);
}

static bool read_words(const struct array *array, int64_t first, int64_t count, double *values,
                       struct lexicon *words, lockstep_error *error) {
  for (int64_t done = 0; done < count && !failed(error); done += SLAB) {
    struct pool pool = {};
    int64_t length = least(SLAB, count - done);
    char **text = array_read_text(array, first + done, length, &pool, error);
    for (int64_t i = 0; text && i < length && !failed(error); i++)
      values[done + i] = text[i][0] ? (double)lexicon_add(words, text[i], error) : NAN;
    pool_free(&pool);
  }
  return !failed(error);
}

static double hot_place(const double *row, int64_t width) {
  int64_t place = 0;
  int64_t nonzeros = 0;
  for (int64_t i = 0; i < width; i++) {
    nonzeros += row[i] != 0;
    if (row[i] != 0) place = i;
  }
  return nonzeros == 1 && row[place] == 1 ? (double)place : NAN;
}

static bool read_one_hot(const struct array *array, int64_t first, int64_t count, double *values,
                         lockstep_error *error) {
  struct pool pool = {};
  int64_t slab = least(count, greatest(array->chunked ? array->tile[array->axis] : 1, SLAB / array->width));
  double *rows = pool_array(&pool, double, slab * array->width, error);
  for (int64_t row = 0; row < count && !failed(error); row++) {
    if (row % slab == 0 &&
        !array_read_as(array, first + row, least(slab, count - row), ELEMENT_F64, rows, error))
      break;
    values[row] = hot_place(rows + row % slab * array->width, array->width);
    if (isnan(values[row]))
      (void)refuse(error,
                   "%s: %s has the shape %s, but row %" PRId64 " (counted from 0) is not one-hot. A row has "
                   "one label: fit several targets one at a time",
                   array->file, array->name, array_shape(array).text, first + row);
  }
  pool_free(&pool);
  return !failed(error);
}

static bool read_plain(const struct array *array, int64_t first, int64_t count, double *values,
                       struct lexicon *words, int threads, lockstep_error *error) {
  if (array->text) return read_words(array, first, count, values, words, error);
  if (array->width > 1) return read_one_hot(array, first, count, values, error);
  return array_read(array, first, count, &(struct target){values, ELEMENT_F64, .threads = threads}, error);
}

static bool check_codes(const struct column *column, int64_t first, int64_t count, const double *codes,
                        lockstep_error *error) {
  for (int64_t row = 0; row < count; row++)
    if (!(codes[row] >= -1 && codes[row] < (double)column->categories.rows))
      return refuse(error,
                    "%s: row %" PRId64 " (counted from 0) of %s has the code %.0f, and there are %" PRId64
                    " categories",
                    column->values.file, first + row, column->name, codes[row], column->categories.rows);
  return true;
}

static bool decode(struct column *column, int64_t count, double *values, struct lexicon *words,
                   lockstep_error *error) {
  if (!column->meanings) {
    double *meanings = pool_array(&column->pool, double, column->categories.rows, error);
    if (!meanings || !read_plain(&column->categories, 0, column->categories.rows, meanings, words, 1, error))
      return false;
    column->meanings = meanings;
  }
  for (int64_t row = 0; row < count; row++)
    values[row] = values[row] < 0 ? NAN : column->meanings[(int64_t)values[row]];
  return true;
}

/* Where values are missing; null if there is no mask, or on failure. */
static const int32_t *read_mask(const struct column *column, int64_t first, int64_t count, struct pool *pool,
                                lockstep_error *error) {
  int32_t *mask = column->mask.id > 0 ? pool_array(pool, int32_t, count, error) : nullptr;
  return mask && array_read_as(&column->mask, first, count, ELEMENT_I32, mask, error) ? mask : nullptr;
}

bool column_read(struct column *column, int64_t first, int64_t count, double *values, struct lexicon *words,
                 int threads, lockstep_error *error) {
  if (!read_plain(&column->values, first, count, values, words, threads, error)) return false;
  if (column_is_coded(column))
    return check_codes(column, first, count, values, error) && decode(column, count, values, words, error);
  struct pool pool = {};
  const int32_t *mask = read_mask(column, first, count, &pool, error);
  for (int64_t row = 0; mask && row < count; row++)
    if (mask[row]) values[row] = NAN;
  pool_free(&pool);
  return !failed(error);
}

char **column_read_text(struct column *column, int64_t first, int64_t count, struct pool *pool,
                        lockstep_error *error) {
  char *empty = pool_text(pool, "", error);
  if (!column_is_coded(column)) {
    char **words = array_read_text(&column->values, first, count, pool, error);
    const int32_t *mask = words ? read_mask(column, first, count, pool, error) : nullptr;
    for (int64_t row = 0; mask && row < count; row++)
      if (mask[row]) words[row] = empty;
    return failed(error) ? nullptr : words;
  }
  if (!column->levels)
    column->levels = array_read_text(&column->categories, 0, column->categories.rows, &column->pool, error);
  char **words = pool_array(pool, char *, count, error);
  double *codes = pool_array(pool, double, count, error);
  if (failed(error) || !array_read_as(&column->values, first, count, ELEMENT_F64, codes, error) ||
      !check_codes(column, first, count, codes, error))
    return nullptr;
  for (int64_t row = 0; row < count; row++)
    words[row] = codes[row] < 0 ? empty : column->levels[(int64_t)codes[row]];
  return words;
}
