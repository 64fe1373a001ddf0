/* However convert stores a table, Lockstep and HDF5 itself read back the rows that it holds. */
#include "base/numbers.h"
#include "data/open.h"
#include "io/h5.h"
#include "support/imported.h"

#include <math.h>
#include <stdio.h>

constexpr int ROWS = 6000;
constexpr int SAMPLED = 2100;
constexpr int NUMBERS = 10;
constexpr int FEATURES = NUMBERS + 2;
constexpr int HASH = 2;

/* Features 1 and 4 are words, the first of them long. */
struct table {
  double scale;
  int levels;
  bool late; /* feature 4 starts empty */
  lockstep_options options;
};

static bool is_word(int feature) { return feature == 1 || feature == 4; }

/* NaN for an empty cell, and for a word its level. The largest numbers come last. */
static double cell_at(const struct table *table, int row, int feature) {
  unsigned drawn = (unsigned)(row * FEATURES + feature) * 2654435761U >> 8;
  if (table->options.missing && (drawn % 37 == 0 || (table->late && feature == 4 && row < SAMPLED)))
    return NAN;
  if (is_word(feature)) return drawn % (unsigned)table->levels;
  return drawn % 11 * (row < SAMPLED ? 1 : table->scale);
}

static void write_table(const struct table *table) {
  FILE *file = must_open("table.csv", "w");
  (void)fputs("key,a,b,c,d,e,f,g,h,i,j,k,l,y\n", file);
  for (int row = 0; row < ROWS; row++) {
    (void)fprintf(file, "r%d,", row);
    for (int feature = 0; feature < FEATURES; feature++) {
      double cell = cell_at(table, row, feature);
      if (!isnan(cell))
        (void)fprintf(file,
                      feature == 1   ? "\"level_%02.0f_of_a_longer_name\""
                      : feature == 4 ? "w%02.0f"
                                     : "%.17g",
                      cell);
      (void)fputc(',', file);
    }
    (void)fprintf(file, "%d\n", row % 2);
  }
  assert_int_equal(fclose(file), 0);
}

static double fill_of(const struct table *table, int feature) {
  double sum = 0;
  int count = 0;
  for (int row = 0; row < ROWS; row++) {
    double cell = cell_at(table, row, feature);
    sum += isnan(cell) ? 0 : cell;
    count += !isnan(cell);
  }
  return table->options.missing == LOCKSTEP_MISSING_MEAN ? sum / count : 0;
}

/* Of hashed columns, only the sum is known. */
static void check_row(const struct table *table, const double *fills, int row, const double *values) {
  const lockstep_options *options = &table->options;
  double hashed = 0;
  for (int feature = 0; feature < FEATURES; feature++) {
    double cell = cell_at(table, row, feature);
    double number = (isnan(cell) ? fills[feature] : cell) / (options->divide > 0 ? options->divide : 1);
    if (!is_word(feature)) assert_true(*values++ == (options->precision ? (float)number : number));
    hashed += is_word(feature) && !isnan(cell);
    for (int level = 0; is_word(feature) && !options->hash && level < table->levels; level++)
      assert_true(*values++ == (cell == level));
  }
  for (int column = 0; options->hash && column < 1 << HASH; column++) hashed -= values[column];
  assert_true(!options->hash || hashed == 0);
}

/* [ROWS][columns], as Lockstep reads them. */
static double *read_rows(const char *const *paths, int count, int32_t columns, struct pool *pool) {
  lockstep_error error = {};
  lockstep_options options = lockstep_default_options();
  lockstep_data *data = nullptr;
  data_open(MPI_COMM_NULL, paths, count, &options, DATA_AS_IS, nullptr, &data, &error);
  assert_error(&error, LOCKSTEP_OK, "");
  const row_block *rows = shard_block_in_turn(&data->shard, 0, &error);
  assert_true(rows->count == ROWS && rows->columns == columns);
  double *values = pool_array(pool, double, (int64_t)ROWS *columns, &error);
  for (int64_t row = 0; row < ROWS; row++)
    for (int64_t place = row_start(rows, row); place < row_start(rows, row + 1); place++)
      values[rows->starts ? row * columns + rows->indices[place] : place] = row_value(rows, place);
  char **ids = shard_ids(&data->shard, 0, ROWS, pool, &error);
  assert_string_equal(ids[7], "r7");
  assert_string_equal(ids[ROWS - 1], "r5999");
  lockstep_data_free(data);
  return values;
}

static void check_table(const struct table *table) {
  lockstep_error error = {};
  struct pool pool = {};
  lockstep_options options = lockstep_default_options();
  options.missing = table->options.missing;
  options.hash = table->options.hash;
  options.precision = table->options.precision;
  if (table->options.divide > 0) options.divide = table->options.divide;
  options.id = "key";
  options.force = true;
  options.output = "rows.h5";
  write_table(table);
  for (int shards = 0; shards <= 2; shards += 2) {
    lockstep_convert(MPI_COMM_NULL, (const char *[]){"table.csv"}, 1, nullptr, shards, &options, &error);
    assert_error(&error, LOCKSTEP_OK, "");
  }
  int32_t columns = NUMBERS + (options.hash ? 1 << HASH : 2 * table->levels);
  size_t bytes = sizeof(double) * ROWS * (size_t)columns;
  double *values = read_rows(&options.output, 1, columns, &pool);
  double fills[FEATURES];
  for (int feature = 0; feature < FEATURES; feature++) fills[feature] = fill_of(table, feature);
  for (int row = 0; row < ROWS; row++) check_row(table, fills, row, values + (ptrdiff_t)row * columns);
  assert_false(
      memcmp(values, read_rows((const char *[]){"rows-0000.h5", "rows-0001.h5"}, 2, columns, &pool), bytes));

  if (!options.hash && columns <= 4 * FEATURES) {
    double *joined = pool_take(&pool, 1, bytes, &error);
    hid_t file = H5Fopen("rows.h5", H5F_ACC_RDONLY, H5P_DEFAULT);
    hid_t matrix = H5Dopen2(file, "X", H5P_DEFAULT);
    assert_true(H5Dread(matrix, H5T_NATIVE_DOUBLE, H5S_ALL, H5S_ALL, H5P_DEFAULT, joined) >= 0);
    H5Dclose(matrix);
    H5Fclose(file);
    assert_false(memcmp(values, joined, bytes));
  }
  pool_free(&pool);
}

static void every_way_of_storing(void **) {
  constexpr int MEAN = LOCKSTEP_MISSING_MEAN;
  constexpr int ZERO = LOCKSTEP_MISSING_ZERO;
  static const struct {
    double scale, divide;
    int missing;
    bool late, narrow;
  } CASES[] = {{.scale = 1},
               {.scale = 300},
               {0.5, .missing = ZERO},
               {.scale = 0.1},
               {0.1, .divide = 3},
               {1, .missing = MEAN},
               {1, .missing = ZERO, .late = true},
               {0.1, .divide = 2, .missing = MEAN, .late = true},
               {0.1, .narrow = true}};
  for (int index = 0; index < COUNT_OF(CASES); index++)
    for (int kind = 0; kind < 3; kind++) /* dense, sparse and hashed */
      check_table(&(struct table){CASES[index].scale,
                                  kind ? 70 : 3,
                                  CASES[index].late,
                                  {.missing = (lockstep_missing)CASES[index].missing,
                                   .divide = CASES[index].divide,
                                   .hash = kind == 2 ? HASH : 0,
                                   .precision = CASES[index].narrow ? LOCKSTEP_F32 : 0}});
}

int main() {
  const struct CMUnitTest tests[] = {cmocka_unit_test(every_way_of_storing)};
  return cmocka_run_group_tests(tests, nullptr, nullptr);
}
