/* What a table's columns become, and what a model remembers of them. */
#include "base/numbers.h"
#include "data/recipe.h"
#include "support/imported.h"

#include <math.h>
#include <stdio.h>

static const char HOUSES[] = "area,city,rooms,price\n50,Oslo,2,100\n70,Lima,3,80\n90,Oslo,2,160\n";
static const char GAPS[] = "a,c,y\n1,p,10\n,q,20\n5,,30\n3,p,40\n7,r,50\n";

static void picking_columns(void **) {
  struct imported *all = import_string(HOUSES, NO_OPTIONS, nullptr);
  assert_values(all, 50, 0, 1, 2, 70, 1, 0, 3, 90, 0, 1, 2);
  assert_string_equal(all->schema.names[1], "city=Lima");
  assert_values(import_string(HOUSES, OPTIONS(.x = "rooms,area"), nullptr), 2, 50, 3, 70, 2, 90);
  assert_values(import_string(HOUSES, OPTIONS(.drop = "2-3"), nullptr), 50, 70, 90);
  assert_values(import_string(HOUSES, OPTIONS(.y = "AREA", .drop = "city,3"), nullptr), 100, 80, 160);
  assert_values(import_string(HOUSES, OPTIONS(.x = "rooms", .categorical = "rooms"), nullptr), 1, 0, 0, 1, 1,
                0);
  assert_values(import_string(HOUSES, OPTIONS(.x = "area", .divide = 10), nullptr), 5, 7, 9);
  assert_values(import_string("k,y\n7,0\n7.0,1\n", OPTIONS(.categorical = "k"), nullptr), 1, 1);
  assert_refused(import_string(HOUSES, OPTIONS(.y = "cost"), nullptr),
                 "no column \"cost\" for --y. Its columns are area, city");
  assert_refused(import_string(HOUSES, OPTIONS(.y = "price", .x = "price"), nullptr),
                 "both the label and a feature");
}

static void roles(void **) {
  lockstep_options options = {.y = "n", .weights = "w", .offset = "o", .exposure = "years", .id = "who"};
  struct imported *table = import_string("who,n,w,o,years,a\n007,3,2,0.5,4,9\n", options, nullptr);
  assert_values(table, 9);
  assert_true(table->labels[0] == 3 && table->weights[0] == 2);
  assert_close(table->offsets[0], 0.5 + log(4), 1e-15);
  assert_string_equal(table->ids[0], "007");
  assert_int_equal(table->schema.loss, LOCKSTEP_POISSON);
  assert_refused(import_string("who,n,w,o,years,a\nx,3,-2,0,4,9\n", options, nullptr),
                 "line 2, column \"w\": the weight -2");
  assert_refused(import_string("who,n,w,o,years,a\nx,3,2,0,0,9\n", options, nullptr),
                 "the exposure 0 is not positive");

  struct imported *fresh = import_string("a,years,o\n8,2,0\n", NO_OPTIONS, table);
  assert_values(fresh, 8);
  assert_false(fresh->labelled);
  assert_close(fresh->offsets[0], log(2), 1e-15);
  assert_refused(import_string("a,o\n8,0\n", NO_OPTIONS, table), "no column \"years\"");
  assert_refused(import_string("1 1:8\n", NO_OPTIONS, table), "the model needs offsets");
}

static void missing_values(void **) {
  struct imported *dropped = import_string(GAPS, OPTIONS(.missing = LOCKSTEP_MISSING_DROP), nullptr);
  assert_values(dropped, 1, 1, 0, 3, 1, 0, 7, 0, 1); /* q was only in a dropped row */
  assert_noted(dropped, "column \"a\" has no value in 1 of 5 rows");
  assert_noted(dropped, "the label's mean goes from 30 to 33.3333");
  assert_string_equal(import_string("a,c\n1,p\nNA,p\n2,r\n", NO_OPTIONS, dropped)->ids[1], "3");

  assert_values(import_string(GAPS, OPTIONS(.missing = LOCKSTEP_MISSING_ZERO, .x = "a"), nullptr), 1, 0, 5, 3,
                7);
  struct imported *filled = import_string(GAPS, OPTIONS(.missing = LOCKSTEP_MISSING_MEAN), nullptr);
  assert_values(filled, 1, 1, 0, 0, 4, 0, 1, 0, 5, 0, 0, 0, 3, 1, 0, 0, 7, 0, 0, 1);
  assert_values(import_string("a,c\n100,p\n?,r\n", NO_OPTIONS, filled), 100, 1, 0, 0, 4, 0, 0, 1);

  assert_refused(import_string("a,y\n,0\n,0\n1,1\n", OPTIONS(.missing = LOCKSTEP_MISSING_DROP), nullptr),
                 "would lose 2 of 3 rows, mostly through column \"a\"");
  assert_refused(import_string("a,y\n1,0\n2,\n", OPTIONS(.missing = LOCKSTEP_MISSING_MEAN), nullptr),
                 "column \"y\": the value is missing");
  assert_refused(import_string("a,b,y\n,1,0\n,2,1\n", OPTIONS(.missing = LOCKSTEP_MISSING_MEAN), nullptr),
                 "\"a\" has no mean");
}

static struct imported *column_of(const char *name, const char *prefix, const char *suffix, int rows,
                                  lockstep_options options) {
  FILE *file = must_open("column", "w");
  (void)fprintf(file, "%s,b,y\n", name);
  for (int row = 1; row <= rows; row++)
    (void)fprintf(file, "%s%02d%s,1.5,%d\n", prefix, row, suffix, row % 2);
  assert_int_equal(fclose(file), 0);
  return import_files((const char *[]){"column", nullptr}, options, nullptr);
}

static void false_categories_are_refused(void **) {
  assert_refused(column_of("a", "user", "", 30, NO_OPTIONS), "like identifiers");
  assert_refused(column_of("a", "user", "", 5000, NO_OPTIONS), "1001 different values");
  assert_refused(column_of("a", "2024-01-", "", 3, NO_OPTIONS), "\"2024-01-01\" is a date");
  assert_refused(column_of("a", "", " Jan 2024", 3, NO_OPTIONS), "is a date");
  assert_refused(column_of("a", "$", "", 20, NO_OPTIONS), "\"$01\" is not a plain number");
  assert_refused(column_of("a", "", ".5 kg", 3, NO_OPTIONS), "is not a plain number");
  assert_refused(column_of("customer_id", "", "", 30, NO_OPTIONS), "looks like identifiers");
  assert_refused(column_of("date", "202401", "", 30, NO_OPTIONS), "looks like dates");
  assert_refused(import_string("a,y\nlow,0\nlow,0\nlow,0\n1,0\n2,1\n", NO_OPTIONS, nullptr),
                 "\"low\" is not a plain number");
  assert_refused(import_string("a,y\nmale,0\nMale,1\nmale,1\n", NO_OPTIONS, nullptr),
                 "another spelling of \"male\"");

  assert_int_equal(column_of("a", "", " months", 2, NO_OPTIONS)->schema.columns, 3);
  assert_int_equal(column_of("paid", "", "", 30, NO_OPTIONS)->schema.columns, 2);
  assert_int_equal(column_of("id", "", "", 30, OPTIONS(.x = "id"))->schema.columns, 1);
  struct imported *stated = column_of("a", "user", "", 1500, OPTIONS(.categorical = "a"));
  assert_true(stated->sparse && stated->schema.columns == 1501 && stated->values[0] == 1 &&
              stated->values[1500] == 1.5);
}

static void counters_are_refused_under_any_name(void **) {
  assert_refused(column_of("lfd", "", "", 50, NO_OPTIONS),
                 "\"lfd\" of column looks like a count of the rows");
  assert_int_equal(column_of("lfd", "", "", 50, OPTIONS(.x = "1-2"))->schema.columns, 2);
  assert_int_equal(column_of("lfd", "", "", 50, OPTIONS(.drop = "b"))->schema.columns, 1);
  assert_int_equal(column_of("year", "19", "", 99, NO_OPTIONS)->schema.columns, 2);
  assert_int_equal(column_of("dose", "", "", 49, NO_OPTIONS)->schema.columns, 2);

  /* A later part of a data set, in which rows are dropped, and dates with gaps. */
  FILE *file = must_open("part", "w");
  (void)fputs("n,date,y\n", file);
  for (int row = 0; row < 300; row++)
    (void)fprintf(file, "%d,%s,%d\n", 5001 + row, row % 9 ? "20240131" : "", row % 2);
  assert_int_equal(fclose(file), 0);
  const char *part[] = {"part", nullptr};
  assert_refused(import_files(part, OPTIONS(.missing = LOCKSTEP_MISSING_DROP), nullptr),
                 "a count of the rows");
  assert_refused(import_files(part, OPTIONS(.missing = LOCKSTEP_MISSING_ZERO, .drop = "n"), nullptr),
                 "looks like dates");
}

static void new_files_may_spell_levels_otherwise(void **) {
  const char *pandas = "paid,town,y\nTrue,New York,False\nFalse,a,True\n";
  struct imported *model = import_string(pandas, NO_OPTIONS, nullptr);
  struct imported *rows =
      import_string("paid,town,y\nTRUE,new_york,FALSE\nF,A,true\n1.0,a,1\n", NO_OPTIONS, model);
  assert_values(rows, 0, 1, 1, 0, 1, 0, 0, 0, 0, 1, 0, 1);
  assert_noted(rows, "such as \"A\", in 1 of 3 rows");

  model = import_string("paid,y\nTrue,0\nFalse,1\n", OPTIONS(.hash = 6), nullptr);
  rows = import_string("paid,y\nTRUE,0\nfalse,1\n", NO_OPTIONS, model);
  check_values(rows, model->values, 128, __FILE__, __LINE__);

  model = import_string("code,y\nabc,0\nABC,1\nxyz,1\n", OPTIONS(.categorical = "code"), nullptr);
  assert_values(import_string("code,y\nABC,0\nXYZ,1\n", NO_OPTIONS, model), 1, 0, 0, 0, 0, 0);
}

static void a_matrix_s_model_finds_its_label_by_name(void **) {
  struct imported *model = import_string("a,b,y\n1,2,0\n", NO_OPTIONS, nullptr);
  model->schema.recipe = "{\"datasets\": {\"y\": \"obs/kind\"}}";
  struct imported *rows = import_string(",b,a,extra\n7,2,1,9\n", NO_OPTIONS, model);
  assert_values(rows, 1, 2);
  assert_false(rows->labelled);
  rows = import_string(",b,a,kind,extra\n7,2,1,5,9\n", NO_OPTIONS, model);
  assert_values(rows, 1, 2);
  assert_close(rows->labels[0], 5, 0);
}

static void the_model_remembers_its_encoding(void **) {
  struct imported *model =
      import_string("town,y\nK\xF6ln,0\nLima,1\n", OPTIONS(.encoding = "CP1252"), nullptr);
  struct imported *alike = import_string("town,y\nK\xF6ln,0\n", NO_OPTIONS, model);
  assert_values(alike, 1, 0);
  assert_noted(alike, "is read as CP1252");
  assert_values(import_string("town,y\nK\xC3\xB6ln,0\n", NO_OPTIONS, model), 1, 0);
  assert_values(import_string("town,y\nK\x94ln,0\n", OPTIONS(.encoding = "CP850"), model), 1, 0);
}

static void hashing(void **) {
  const char *text = "p,n,q,r,y\nu,5,v,w,0\nv,6,v,x,1\nu,7,v,w,1\n";
  struct imported *table = import_string(text, OPTIONS(.hash = 1), nullptr);
  assert_int_equal(table->schema.columns, 3);
  for (int row = 0; row < 3; row++)
    assert_true(table->values[3 * row] == 5 + row &&
                table->values[3 * row + 1] + table->values[3 * row + 2] == 3);

  table = import_string(text, OPTIONS(.hash = 12), nullptr);
  size_t bytes = 4096 * sizeof(double);
  assert_memory_equal(table->values + 1, table->values + 2 * 4097 + 1, bytes);
  assert_memory_not_equal(table->values + 1, table->values + 4097 + 1, bytes);
  assert_memory_equal(import_string("r,q,n,p\nw,v,5,u\n", NO_OPTIONS, table)->values + 1, table->values + 1,
                      bytes);
  assert_int_equal(column_of("a", "user", "", 5000, OPTIONS(.hash = 4))->schema.columns, 17);
}

/* Threads read later rows another way than the first ones are read. */
static void hashes_ignore_blanks_and_quotes(void **) {
  FILE *file = must_open("padded", "w");
  for (int row = 0; row < 400000; row++) (void)fputs(row % 2 ? " 'u' ,1\n" : " NA,0\n", file);
  assert_int_equal(fclose(file), 0);
  struct imported *table = import_files((const char *[]){"padded", nullptr},
                                        OPTIONS(.hash = 3, .missing = LOCKSTEP_MISSING_DROP), nullptr);
  assert_int_equal(table->rows, 200000);
  assert_memory_equal(table->values, table->values + 8 * (table->rows - 1), 8 * sizeof(double));
}

static void new_files_follow_the_model(void **) {
  struct imported *model = import_string(HOUSES, NO_OPTIONS, nullptr);
  struct imported *fresh =
      import_string("Price;note;Rooms;City;Area\n1;x;4;Oslo;60\n2;y;5;Bern;65\n", NO_OPTIONS, model);
  assert_values(fresh, 60, 0, 1, 4, 65, 0, 0, 5);
  assert_true(fresh->labels[1] == 2);
  assert_noted(fresh, "such as \"Bern\", in 1 of 2 rows");
  assert_values(import_string("60,Lima,4\n", NO_OPTIONS, model), 60, 1, 0, 4);
  assert_false(import_string("area,city,rooms,price\n60,Lima,4,\n", NO_OPTIONS, model)->labelled);
  assert_refused(import_string("area,city\n60,Lima\n", NO_OPTIONS, model),
                 "no column \"rooms\" for the model");
  assert_refused(import_string("60,Lima\n", NO_OPTIONS, model), "has 2 columns where 4 are expected");
  assert_refused(import_string("1 1:60\n", NO_OPTIONS, model), "categorical columns");

  model = import_string("9,1,2\n8,3,4\n", OPTIONS(.y = "1", .divide = 2), nullptr);
  assert_values(import_string("5,6\n", NO_OPTIONS, model), 2.5, 3);

  /* A model from HDF5 has no recipe of ours. */
  struct imported other = {.schema = {.columns = 2, .recipe = "{\"datasets\": {}}"}};
  assert_false(import_string("5,6\n", NO_OPTIONS, &other)->labelled);
  assert_true(import_string("5,6,1\n", NO_OPTIONS, &other)->labelled);
  assert_refused(import_string("5,6,7,8\n", NO_OPTIONS, &other), "has 3 features, but the model has 2");
  other.schema.names = (char *[]){"p", "q"};
  assert_values(import_string("q,p\n5,6\n", NO_OPTIONS, &other), 6, 5);
}

static void several_files(void **) {
  static const char *const FILES[][2] = {{"one", "a,c,y\n1,p,0\n"},
                                         {"none", "a,c,y\n"},
                                         {"two", "y;c;a\n1;q;2,5\n"},
                                         {"short", "a,c\n1,p\n"},
                                         {"svm", "1 1:1\n"}};
  for (int index = 0; index < COUNT_OF(FILES); index++)
    file_fill(FILES[index][0], FILES[index][1], strlen(FILES[index][1]));
  assert_values(import_files((const char *[]){"none", "one", "two", nullptr}, NO_OPTIONS, nullptr), 1, 1, 0,
                2.5, 0, 1);
  assert_refused(import_files((const char *[]){"one", "short", nullptr}, NO_OPTIONS, nullptr),
                 "short has no column \"y\"");
  assert_refused(import_files((const char *[]){"one", "svm", nullptr}, NO_OPTIONS, nullptr),
                 "another format");
}

static void separate_conversions_are_compared(void **) {
  lockstep_options mean = {.missing = LOCKSTEP_MISSING_MEAN};
  const char *first = import_string("a,y\n1,0\n,1\n", mean, nullptr)->schema.recipe;
  lockstep_error error = {};
  assert_true(recipe_agrees(first, import_string("a,y\n2,0\n", NO_OPTIONS, nullptr)->schema.recipe, true, "f",
                            &error));
  assert_false(
      recipe_agrees(first, import_string("a,y\n2,0\n,1\n", mean, nullptr)->schema.recipe, true, "f", &error));
  assert_error(&error, LOCKSTEP_INVALID, "other means");
  assert_false(recipe_agrees(first, import_string("a,y\n2,0\n", OPTIONS(.divide = 2), nullptr)->schema.recipe,
                             true, "f", &error));
  assert_error(&error, LOCKSTEP_INVALID, "another --divide");
  first = import_string("a,y\np,0\nq,1\n", NO_OPTIONS, nullptr)->schema.recipe;
  assert_true(recipe_agrees(first, import_string("a,y\nq,0\np,1\n", NO_OPTIONS, nullptr)->schema.recipe, true,
                            "f", &error));
  const char *fewer = import_string("a,y\nq,0\nq,1\n", NO_OPTIONS, nullptr)->schema.recipe;
  assert_true(recipe_agrees(first, fewer, false, "f", &error));
  assert_false(recipe_agrees(first, fewer, true, "f", &error));
  assert_error(&error, LOCKSTEP_INVALID, "other columns or levels");
  first = import_string("1 0:1\n", NO_OPTIONS, nullptr)->schema.recipe;
  assert_false(
      recipe_agrees(first, import_string("1 1:1\n", NO_OPTIONS, nullptr)->schema.recipe, true, "f", &error));
  assert_error(&error, LOCKSTEP_INVALID, "another index base");
}

int main() {
  const struct CMUnitTest tests[] = {cmocka_unit_test(picking_columns),
                                     cmocka_unit_test(roles),
                                     cmocka_unit_test(missing_values),
                                     cmocka_unit_test(false_categories_are_refused),
                                     cmocka_unit_test(counters_are_refused_under_any_name),
                                     cmocka_unit_test(new_files_may_spell_levels_otherwise),
                                     cmocka_unit_test(the_model_remembers_its_encoding),
                                     cmocka_unit_test(a_matrix_s_model_finds_its_label_by_name),
                                     cmocka_unit_test(hashing),
                                     cmocka_unit_test(hashes_ignore_blanks_and_quotes),
                                     cmocka_unit_test(new_files_follow_the_model),
                                     cmocka_unit_test(several_files),
                                     cmocka_unit_test(separate_conversions_are_compared)};
  return cmocka_run_group_tests(tests, nullptr, imported_free);
}
