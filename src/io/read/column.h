/* One value for each row: numbers, text, one-hot rows, or AnnData's categorical and nullable arrays. */
#ifndef IO_READ_COLUMN_H
#define IO_READ_COLUMN_H

#include "io/lexicon.h"
#include "io/read/array.h"

/* A zeroed struct is an absent column. */
struct column {
  const char *name; /* borrowed */
  struct array values;
  struct array categories; /* if present, the values are codes into it, and -1 is missing */
  struct array mask;       /* if present, true where a value is missing */
  struct pool pool;
  double *meanings; /* of the codes, once they have been read as numbers */
  char **levels;    /* likewise as text */
};

bool column_open(struct column *column, struct h5_file *file, const char *name, lockstep_error *error);
void column_close(struct column *column);

/* Refuses it unless it has one value a row, and as many rows as the table's first column (null for that one).
 */
bool column_joins_table(struct column *column, const struct column *first, lockstep_error *error);

static inline bool column_present(const struct column *column) { return column->values.id > 0; }
static inline bool column_is_coded(const struct column *column) { return column->categories.id > 0; }
static inline bool column_is_one_hot(const struct column *column) { return column->values.width > 1; }
static inline bool column_is_text(const struct column *column) {
  return column->values.text || column->categories.text;
}

/* Text becomes its number in `words`, always the same lexicon; a one-hot row becomes the place of its 1; and
 * a missing value or empty text becomes NaN. */
bool column_read(struct column *column, int64_t first, int64_t count, double *values, struct lexicon *words,
                 int threads, lockstep_error *error);

/* Missing values are empty. The text lasts as long as both the pool and the column. Null on failure. */
char **column_read_text(struct column *column, int64_t first, int64_t count, struct pool *pool,
                        lockstep_error *error);

#endif
