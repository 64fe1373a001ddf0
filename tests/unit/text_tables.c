/* How tables are written: the same rows come out of every dialect, and what is ambiguous is refused. */
#include "base/random.h"
#include "support/imported.h"

#include <stdio.h>
#include <stdlib.h>

static void dialects_agree(void **) {
  static const char *const TEXTS[] = {
      "a,b,y\n1.5,-2,0\n3,4.25,1\n",
      "a,b,y\r\n1.5,-2,0\r\n3,4.25,1",
      "a,b,y\r1.5,-2,0\r3,4.25,1\r",
      "\xEF\xBB\xBF\"a\",\"b\",\"y\"\n\"1.5\",\"-2\",\"0\"\n\"3\",\"4.25\",\"1\"\n",
      "a;b;y\n1,5;-2;0\n3;4,25;1\n",
      "a,b,y\n\"1,5\",-2,0\n3,\"4,25\",1\n",
      "'a'\t'b'\t'y'\n1.5\t-2\t0\n3\t4.25\t1\n",
      "a|b|y\n1.5|-2|0\n3|4.25|1\n",
      "  a    b  y\n 1.5  -2  0 \n 3 \t 4.25  1\n",
      "a, b, y\n1.5, -2, 0\n+3, 425E-2, 1\n",
      "a,b,y,\n1.5,-2,0,\n3,4.25,1,\n",
      "a,b,y\n1.5,-2,0,\n3,4.25,1,\n",
      "\na,b,y\n\n1.5,-2,0\n  \n,,\n3,4.25,1\n,,\n\n",
      "Sales, by region\n\na,b,y\n1.5,-2,0\n3,4.25,1\n",
      "Sales;;\n;;\na;b;y\n1.5;-2;0\n3;4.25;1\n",
      "sep=;\na;b;y\n1.5;-2;0\n3;4.25;1\n",
      "# made today\na,b,y\n1.5,-2,0\n# a remark\n3,4.25,1\n",
      "# a,b,y\n1.5,-2,0\n3,4.25,1\n",
      "# a b y\n1.5 -2 0\n3 4.25 1\n",
      "A study of things\n\nData: a b y\n1.5 -2 0\n3 4.25 1\n",
      "a,b,,y\n1.5,-2,,0\n3,4.25,,1\n",
      "a,b,y\n1.5,-2,0\n\xEF\xBB\xBF\"a\",b,y\n3,4.25,1\n",
      "a b y\n0.15D+01 -2d+00 0\n3 425D-2 1\n",
      ",a,b,y\n0,1.5,-2,0\n1,3,4.25,1\n",
      "\"a\" \"b\" \"y\"\n\"1\" 1.5 -2 0\n\"2\" 3 4.25 1\n",
  };
  for (int index = 0; index < COUNT_OF(TEXTS); index++) {
    print_message("dialect %d\n", index);
    struct imported *table = import_string(TEXTS[index], NO_OPTIONS, nullptr);
    assert_values(table, 1.5, -2, 3, 4.25);
    assert_true(table->labels[0] == 0 && table->labels[1] == 1);
    assert_string_equal(table->schema.names[0], "a");
    assert_noted(table, "the label is the last column, \"y\"");
  }
}

static void headers(void **) {
  struct imported *bare = import_string("1,2,g\n3,4,h\n", NO_OPTIONS, nullptr);
  assert_values(bare, 1, 2, 3, 4);
  assert_null(bare->schema.names);
  assert_string_equal(bare->words[0], "g");
  assert_int_equal(import_string("red,yes\nblue,no\nred,no\n", NO_OPTIONS, nullptr)->rows, 3);
  assert_int_equal(import_string("colour,sold\nblue,no\nred,no\n", NO_OPTIONS, nullptr)->rows, 2);
  assert_int_equal(import_string("colour,sold\nblue,no\ncolour,sold\nred,no\n", NO_OPTIONS, nullptr)->rows,
                   2);
  assert_values(import_string("0,1,2\n0,1,2\n 0,1,2,\n", OPTIONS(.header = LOCKSTEP_HEADER_YES), nullptr), 0,
                1, 0, 1);
  assert_values(import_string("2019,2020,total\n5,1,6\n", NO_OPTIONS, nullptr), 5, 1);

  const char *printed = "  a y\n0 5 1\n1 6 0\n2 5 1\n3 6 0\n4 5 1\n5 6 0\n6 5 1\n7 9 0\n";
  assert_values(import_string(printed, NO_OPTIONS, nullptr), 5, 6, 5, 6, 5, 6, 5, 9);

  const char *counting = "0,1,2\n5,6,7\n";
  assert_refused(import_string(counting, NO_OPTIONS, nullptr), "give --header yes or no");
  assert_values(import_string(counting, OPTIONS(.header = LOCKSTEP_HEADER_YES), nullptr), 5, 6);
  assert_values(import_string(counting, OPTIONS(.header = LOCKSTEP_HEADER_NO), nullptr), 0, 1, 5, 6);
  const char *years = "2019,2020\n1,2\n2,1\n3,4\n4,3\n5,6\n6,5\n7,8\n8,7\n";
  assert_refused(import_string(years, NO_OPTIONS, nullptr),
                 "line 1 holds rising numbers unlike those below it");
  assert_values(import_string(years, OPTIONS(.header = LOCKSTEP_HEADER_YES), nullptr), 1, 2, 3, 4, 5, 6, 7,
                8);
  assert_values(import_string("9,12\n1,2\n2,1\n3,4\n4,3\n5,6\n6,5\n7,8\n8,7\n", NO_OPTIONS, nullptr), 9, 1, 2,
                3, 4, 5, 6, 7, 8);
  assert_values(import_string("p,q\nr,s\n1,2\n", OPTIONS(.skip = 1, .y = "s"), nullptr), 1);
}

static void faults_name_their_place(void **) {
  static const char *const CASES[][2] = {
      {"", "is empty"},
      {"\n\n", "has no rows"},
      {"a,b,y\n", "has no rows"},
      {"y\n1\n2\n", "no column left"},
      {"a,b,y\n1,2,0\n3,4\n5,6,1\n", "line 3 (\"3,4\") has 2 cells"},
      {"a,b,y\n1,2,0\n3,4,1,9\n5,6,1\n", "line 3 (\"3,4,1,9\") has 4 cells"},
      {"1,2\n3,4,1\n5,6,1\n", "line 1"},
      {"a,y\n1,5,0,5\n2,5,1,5\n", "line 1 has 2 cells, but the rows below have 4"},
      {"a,b\n1,5,0\n2,5,1\n", "line 1 has 2 cells"},
      {"a,y\n1,0\ntwo,1\n3,1\n", "line 3, column \"a\": \"two\" is not"},
      {"#DIV/0!,2,0\n3,4,1\n5,6,1\n", "line 1, column \"column1\""},
      {"a,y\nkg,m\n1,0\n3,1\n", "if it holds units"},
      {"a,y\n1,0\n1e999,1\n", "\"1e999\" is not a plain finite number"},
      {"a,y\n1,0\n,1\n", "line 3, column \"a\": the value is missing"},
      {"a,y\n1,0\n\"2,1\n3,1\n", "line 3 has a quote that is never closed"},
      {"a;y\n12;0\n1,234;1\n", "\"1,234\" could have a decimal mark or a thousands separator"},
      {"a;y\n12;0\n1.234;1\n", "\"1.234\" could have a decimal mark or a thousands separator"},
      {"a;y\n1,5;0\n2,5;0\n1.234,5;1\n", "thousands separators"},
      {"a,a,y\n1,2,0\n", "two columns named \"a\""},
      {"a,y\ncaf\xE9,0\ntea,1\ntea,1\n", "is not UTF-8"},
      {"PK\3\4....", "zip archive"},
      {"\1\2\3\4\5\6\7", "--encoding"},
  };
  for (int index = 0; index < COUNT_OF(CASES); index++)
    assert_refused(import_string(CASES[index][0], NO_OPTIONS, nullptr), CASES[index][1]);
  assert_values(import_string("a;y\n12;0\n1,234;1\n", OPTIONS(.decimal = LOCKSTEP_DECIMAL_COMMA), nullptr),
                12, 1.234);
}

static void encodings(void **) {
  struct imported *latin = import_string("caf\xE9,y\n1,0\n", OPTIONS(.encoding = "CP1252"), nullptr);
  assert_string_equal(latin->schema.names[0], "caf\xC3\xA9");
  static const char WIDE[] = "\xFF\xFE"
                             "a\0\t\0y\0\r\0\n\0"
                             "7\0\t\0"
                             "1\0\r\0\n\0";
  file_fill("wide", WIDE, sizeof WIDE - 1);
  assert_values(import_files((const char *[]){"wide", nullptr}, OPTIONS(.encoding = "UTF-16"), nullptr), 7);
  assert_refused(import_files((const char *[]){"wide", nullptr}, NO_OPTIONS, nullptr), "--encoding UTF-16");
  assert_refused(import_string("1,2\n", OPTIONS(.encoding = "Klingon"), nullptr),
                 "--encoding Klingon is unknown");
  /* The same letter, composed and not. */
  assert_values(import_string("a,y\ncaf\xC3\xA9,0\ncafe\xCC\x81,1\n", NO_OPTIONS, nullptr), 1, 1);
}

constexpr int WIDTH = 6;
constexpr int WORD_PLACE = 2;

/* In byte order. The last has lines that look like rows. */
static const char *const LEVELS[][2] = {
    {"ash", "ash"},
    {"\"b \"\"c\"\"\"", "b \"c\""},
    {"\"d,;\te\"", "d,; e"},
    {"\"f\n1,2,ash,3,4,5\n1;2;ash;3;4;5\ng\"", "f 1,2,ash,3,4,5 1;2;ash;3;4;5 g"}};

static double cell_value(uint64_t key, int64_t row, int place) {
  uint64_t counter = (uint64_t)(row * WIDTH + place);
  if (place == WORD_PLACE)
    return row < 4 ? (double)row : (double)greatest(0, random_below(key, counter, 40) - 36);
  double value = random_normal(key, counter) * pow(10, place);
  return place % 2 ? value : round(value * 100) / 100;
}

static void write_table(uint64_t key, int64_t rows, char separator, const char *line_end) {
  FILE *file = must_open("table", "w");
  for (int64_t row = -1; row < rows; row++) {
    for (int place = 0; place < WIDTH; place++) {
      char text[64];
      (void)snprintf(text, sizeof text, place % 2 ? "%.17g" : "%.2f", cell_value(key, row, place));
      if (row < 0) (void)snprintf(text, sizeof text, "c%d", place);
      if (separator == ';' && strchr(text, '.')) *strchr(text, '.') = ',';
      (void)fputs(row >= 0 && place == WORD_PLACE ? LEVELS[(int)cell_value(key, row, place)][0] : text, file);
      (void)fputs(place + 1 < WIDTH ? (char[]){separator, 0} : line_end, file);
    }
    if (row % 1000 == 999) (void)fputs(line_end, file);
  }
  assert_int_equal(fclose(file), 0);
}

/* Several megabytes, so that windows and the threads' pieces end inside records. */
static void seeded_round_trips(void **) {
  for (int trial = 0; trial < 12; trial++) {
    uint64_t key = random_bits(11, (uint64_t)trial);
    int64_t rows = trial < 3 ? 40000 : 20 + random_below(key, 0, 500);
    write_table(key, rows, ",;\t " [trial % 4], (const char *[]) { "\n", "\r\n", "\r" }[trial % 3]);
    struct imported *table =
        import_files((const char *[]){"table", nullptr}, OPTIONS(.threads = 1 + trial % 3), nullptr);
    assert_no_error(&table->error);
    assert_int_equal(table->rows, rows);
    assert_int_equal(table->schema.columns, WIDTH - 2 + COUNT_OF(LEVELS));
    for (int level = 0; level < COUNT_OF(LEVELS); level++)
      assert_string_equal(table->schema.names[WORD_PLACE + level] + strlen("c2="), LEVELS[level][1]);
    const double *value = table->values;
    for (int64_t row = 0; row < rows; row++) {
      for (int place = 0; place < WIDTH - 1; place++)
        for (int level = 0; level < (place == WORD_PLACE ? COUNT_OF(LEVELS) : 1); level++)
          assert_close(
              *value++,
              place == WORD_PLACE ? level == cell_value(key, row, place) : cell_value(key, row, place), 0);
      assert_close(table->labels[row], cell_value(key, row, WIDTH - 1), 0);
    }
  }
}

static void late_faults_have_the_right_line(void **) {
  FILE *file = must_open("table", "w");
  for (int line = 1; line <= 300000; line++)
    (void)fputs(line == 250000 || line == 260000 ? "1.5,x,1\r\n" : "1.5,25,1\r\n", file);
  assert_int_equal(fclose(file), 0);
  assert_refused(import_files((const char *[]){"table", nullptr}, OPTIONS(.threads = 4), nullptr),
                 "line 250000, column \"column2\"");
}

static void limits(void **) {
  size_t size = (size_t)131 << 20;
  char *text = memset(malloc(size), '1', size);
  file_fill("long", text, size);
  assert_refused(import_files((const char *[]){"long", nullptr}, NO_OPTIONS, nullptr),
                 "longer than the limit of 128 MB");
  for (size_t index = 1; index < 3000000; index += 2) text[index] = ',';
  file_fill("long", text, 3000000);
  free(text);
  assert_refused(import_files((const char *[]){"long", nullptr}, NO_OPTIONS, nullptr), "at most 1048576");
}

int main() {
  const struct CMUnitTest tests[] = {cmocka_unit_test(dialects_agree),
                                     cmocka_unit_test(headers),
                                     cmocka_unit_test(faults_name_their_place),
                                     cmocka_unit_test(encodings),
                                     cmocka_unit_test(seeded_round_trips),
                                     cmocka_unit_test(late_faults_have_the_right_line),
                                     cmocka_unit_test(limits)};
  return cmocka_run_group_tests(tests, nullptr, imported_free);
}
