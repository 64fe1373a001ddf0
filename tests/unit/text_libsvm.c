#include "base/random.h"
#include "support/imported.h"

#include <stdio.h>

static void as_people_write_it(void **) {
  struct imported *file = import_string(
      "# comment\r\n+1 qid:4 3:2.5\t1:-1 # note 7:7\r\n-1\r\n\r\n 2.5 2:1e2 \r\n\r\n", NO_OPTIONS, nullptr);
  assert_values(file, -1, 0, 2.5, 0, 0, 0, 0, 100, 0);
  assert_true(file->sparse && file->labels[0] == 1 && file->labels[1] == -1 && file->labels[2] == 2.5);
  assert_int_equal(file->precision, LOCKSTEP_F64);
  assert_false(import_string("1:5 2:6\n2:7\n", NO_OPTIONS, nullptr)->labelled);
}

static void faults_name_their_line(void **) {
  static const char *const CASES[][2] = {
      {"1 1:1\n\n1 2:1 5:1 2:3\n", "line 3: index 2 occurs twice"},
      {"1 1:1\n1 2:1 2:3\n", "line 2: index 2 occurs twice"},
      {"1 1:1\n1 1:1 2:nan\n", "line 2: \"2:nan\" is not"},
      {"1 1:1\n1 1:1e999\n", "line 2: \"1:1e999\" is not"},
      {"1 1:1\n1 1:1 2:\n", "line 2: \"2:\" is not"},
      {"1 1:1\n1 -3:1\n", "line 2: \"-3:1\" is not"},
      {"1 1:1\n1 99999999999999999999:1\n", "past the limit"},
      {"1,2 1:1 2:1\n", "only one label"},
      {"cat 1:1 2:1\n", "the label \"cat\""},
      {"1 1:1\n2:1\n", "line 2 has no label"},
  };
  for (int index = 0; index < COUNT_OF(CASES); index++)
    assert_refused(import_string(CASES[index][0], NO_OPTIONS, nullptr), CASES[index][1]);
  assert_refused(import_string("1 1:1\n", OPTIONS(.weights = "w"), nullptr), "is a LIBSVM file");
  assert_refused(import_string("1 1:1e300\n", OPTIONS(.precision = LOCKSTEP_F32), nullptr),
                 "too large for float32");
}

static void the_models_base_and_width_apply(void **) {
  struct imported *zero = import_string("1 0:1 3:1\n", NO_OPTIONS, nullptr);
  assert_values(import_string("1 1:5 2:6\n", NO_OPTIONS, zero), 0, 5, 6, 0);
  assert_values(import_string("1\n", NO_OPTIONS, zero), 0, 0, 0, 0);
  struct imported *one = import_string("1 1:1 2:1\n", NO_OPTIONS, nullptr);
  struct imported *wider = import_string("1 2:5 3:6\n", NO_OPTIONS, one);
  assert_values(wider, 0, 5);
  assert_noted(wider, "indices reach 3, but the model's end at 2");
  assert_refused(import_string("1 0:5\n", NO_OPTIONS, one), "line 1 has index 0");
  assert_values(import_string("1 1:5\n", OPTIONS(.index_base = LOCKSTEP_BASE_0), nullptr), 0, 5);
}

/* Bytes, then floats, then doubles, so that the draft widens on its way. */
static double entry_value(uint64_t key, int64_t index, int64_t count) {
  if (random_below(key, (uint64_t)index, 3)) return 0;
  double value = 100 * random_normal(key + 1, (uint64_t)index);
  return 3 * index < count ? floor(fmin(fabs(value), 255)) : 3 * index < 2 * count ? (float)value : value;
}

static void seeded_round_trips(void **) {
  for (int trial = 0; trial < 8; trial++) {
    uint64_t key = random_bits(13, (uint64_t)trial);
    int64_t rows = trial ? 1 + random_below(key, 0, 200) : 9000;
    int64_t columns = trial ? 1 + random_below(key, 1, 200) : 50;
    FILE *file = must_open("rows", "w");
    for (int64_t row = 0; row < rows; row++) {
      (void)fprintf(file, "%.17g", random_normal(key + 2, (uint64_t)row));
      for (int64_t step = 0; step < columns; step++) {
        int64_t column = (step + (trial % 2 ? row : 0)) % columns;
        double value = entry_value(key, row * columns + column, rows * columns);
        if (value != 0 || !row) (void)fprintf(file, " %d:%.17g", (int)column + trial / 4, value);
      }
      (void)fputc('\n', file);
    }
    assert_int_equal(fclose(file), 0);
    struct imported *read = import_files((const char *[]){"rows", nullptr}, NO_OPTIONS, nullptr);
    assert_true(read->rows == rows && read->schema.columns == columns);
    for (int64_t index = 0; index < rows * columns; index++)
      assert_close(read->values[index], entry_value(key, index, rows * columns), 0);
    for (int64_t row = 0; row < rows; row++)
      assert_close(read->labels[row], random_normal(key + 2, (uint64_t)row), 0);
  }
}

int main() {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(as_people_write_it), cmocka_unit_test(faults_name_their_line),
      cmocka_unit_test(the_models_base_and_width_apply), cmocka_unit_test(seeded_round_trips)};
  return cmocka_run_group_tests(tests, nullptr, imported_free);
}
