/* .npy and IDX files. */
#include "base/random.h"
#include "support/imported.h"

#include <stdio.h>

#define FILES(...) ((const char *[]){__VA_ARGS__, nullptr})

static void write_npy(const char *path, const char *type, bool fortran, const char *shape, const void *data,
                      size_t size) {
  FILE *file = must_open(path, "w");
  char header[118];
  assert_true(snprintf(header, sizeof header, "{'descr': '%s', 'fortran_order': %s, 'shape': (%s), }", type,
                       fortran ? "True" : "False", shape) < COUNT_OF(header));
  (void)fprintf(file, "\x93NUMPY%c%c%c%c%-117s\n", 1, 0, 118, 0, header);
  assert_int_equal(fwrite(data, 1, size, file), size);
  assert_int_equal(fclose(file), 0);
}

#define write_doubles(path, shape, ...)                                                                      \
  write_npy(path, "=f8", false, shape, (double[]){__VA_ARGS__}, sizeof((double[]){__VA_ARGS__}))

/* The bits of a small whole number in a type such as ">i2". */
static void put_number(unsigned char *bytes, const char *type, int value) {
  int size = type[2] - '0';
  union {
    uint64_t bits;
    double real;
  } wide = {.bits = (uint64_t)(int64_t)value};
  if (type[1] == 'f') wide.real = value;
  if (type[1] == 'f' && size < 8 && value) {
    int fraction_bits = size == 4 ? 23 : 10;
    uint64_t exponent = (wide.bits >> 52 & 2047) - 1023 + (size == 4 ? 127 : 15);
    wide.bits = (uint64_t)(value < 0) << (8 * size - 1) | exponent << fraction_bits |
                wide.bits << 12 >> (64 - fraction_bits);
  }
  for (int byte = 0; byte < size; byte++)
    bytes[type[0] == '>' ? size - 1 - byte : byte] = (unsigned char)(wide.bits >> 8 * byte);
}

static void seeded_round_trips(void **) {
  static const char *const TYPES[] = {"|u1", "|i1", "<i2", ">u2", ">i4", "<u4", "<i8",
                                      ">u8", "<f2", ">f2", "<f4", ">f4", "<f8", ">f8"};
  static unsigned char data[8 * 6000 * 20];
  for (int trial = 0; trial < 2 * COUNT_OF(TYPES); trial++) {
    uint64_t key = random_bits(17, (uint64_t)trial);
    const char *type = TYPES[trial / 2];
    bool fortran = trial % 2;
    int rows = 1 + (int)random_below(key, 0, 6000);
    int high = 1 + (int)random_below(key, 1, 4);
    int wide = 2 + (int)random_below(key, 2, 4);
    int least_value = type[1] == 'u' ? 0 : -100;
    for (int index = 0; index < rows * high * wide; index++) {
      int place =
          fortran ? index / (high * wide) + rows * (index / wide % high + high * (index % wide)) : index;
      put_number(data + place * (type[2] - '0'), type,
                 least_value + (int)random_below(key + 1, (uint64_t)index, 200));
    }
    char shape[64];
    (void)snprintf(shape, sizeof shape, "%d, %d, %d", rows, high, wide);
    write_npy("x", type, fortran, shape, data,
              (size_t)rows * (size_t)(high * wide) * (size_t)(type[2] - '0'));
    struct imported *read = import_files(FILES("x"), NO_OPTIONS, nullptr);
    assert_no_error(&read->error);
    assert_true(read->rows == rows && read->schema.columns == high * wide && !read->labelled);
    assert_int_equal(read->precision, type[2] <= (type[1] == 'f' ? '4' : '2') ? LOCKSTEP_F32 : LOCKSTEP_F64);
    for (int index = 0; index < rows * high * wide; index++)
      assert_close(read->values[index], least_value + (double)random_below(key + 1, (uint64_t)index, 200), 0);
  }
}

static void labels_come_from_a_file_or_a_column(void **) {
  write_doubles("x", "2, 2", 1, 2, 3, 4);
  write_doubles("y", "2,", 7, 8);
  write_doubles("hot", "2, 3", 0, 0, 1, 0, 1, 0);
  write_npy("words", "<U2", false, "2,", "a\0\0\0\0\0\0\0\xE9\0\0\0b\0\0\0", 16);
  struct imported *pairs = import_files(FILES("x", "y", "x", "hot"), NO_OPTIONS, nullptr);
  assert_values(pairs, 1, 2, 3, 4, 1, 2, 3, 4);
  assert_memory_equal(pairs->labels, ((double[]){7, 8, 2, 1}), 4 * sizeof(double));
  assert_string_equal(import_files(FILES("x", "words"), NO_OPTIONS, nullptr)->words[1], "\xC3\xA9"
                                                                                        "b");
  assert_int_equal(import_files(FILES("x", "x"), NO_OPTIONS, nullptr)->rows, 4);

  struct imported *stated =
      import_files(FILES("x"), OPTIONS(.y = "hot", .weights = "y", .id = "words"), nullptr);
  assert_true(stated->labels[0] == 2 && stated->weights[1] == 8 && !strcmp(stated->ids[0], "a"));
  struct imported *column = import_files(FILES("x"), OPTIONS(.y = "1"), nullptr);
  assert_values(column, 2, 4);
  assert_true(column->labels[1] == 3);
  assert_values(import_files(FILES("y"), NO_OPTIONS, column), 7, 8);

  write_doubles("short", "1,", 7);
  assert_refused(import_files(FILES("x", "short"), NO_OPTIONS, nullptr), "short has 1 rows, but x has 2");
  assert_refused(import_files(FILES("x", "y", "x"), NO_OPTIONS, nullptr), "x has no labels, unlike");
  assert_refused(import_files(FILES("y", "x"), NO_OPTIONS, nullptr), "must be one-hot");
}

static void idx_images(void **) {
  static const unsigned char IMAGES[] = {0, 0, 8, 3, 0, 0, 0, 2, 0, 0, 0, 1, 0, 0, 0, 2, 0, 255, 51, 102};
  static const unsigned char LABELS[] = {0, 0, 11, 1, 0, 0, 0, 2, 1, 0, 255, 255};
  file_fill("images", IMAGES, sizeof IMAGES);
  file_fill("labels", LABELS, sizeof LABELS);
  struct imported *scaled = import_files(FILES("images", "labels"), OPTIONS(.divide = 255), nullptr);
  assert_values(scaled, 0, 1, 0.2F, 0.4F);
  assert_true(scaled->labels[0] == 256 && scaled->labels[1] == -1);
  assert_values(import_files(FILES("images"), NO_OPTIONS, scaled), 0, 1, 0.2F, 0.4F);
  for (size_t size = 4; size < sizeof IMAGES; size++) {
    file_fill("cut", IMAGES, size);
    assert_refused(import_files(FILES("cut"), NO_OPTIONS, nullptr), "truncated");
  }
}

static void faults(void **) {
  static const char *const CASES[][3] = {{"<f8", "2, 2", "truncated"},
                                         {"<f8", "1,", "longer than its header says"},
                                         {"|O", "2,", "Python objects"},
                                         {"<c8", "2,", "type <c8"},
                                         {"<f8", "", "0 dimensions"},
                                         {"<f8", "2, 0", "a row must have"},
                                         {"<f8", "1, 99999999, 99999999", "a row must have"},
                                         {"<f8", "9223372036854775807, 2", "more than a file can hold"},
                                         {"<f8", "1000000000000, 2", "truncated"},
                                         {"<f8", "-1,", "damaged"},
                                         {"<f8", "0, 2", "has no rows"}};
  for (int index = 0; index < COUNT_OF(CASES); index++) {
    write_npy("x", CASES[index][0], false, CASES[index][1], (double[]){1, 2}, 2 * sizeof(double));
    assert_refused(import_files(FILES("x"), NO_OPTIONS, nullptr), CASES[index][2]);
  }
  write_doubles("x", "3, 2", 1, 2, 3, NAN, 5, 8);
  assert_refused(import_files(FILES("x"), NO_OPTIONS, nullptr),
                 "x, row 2, column \"column2\": the value is missing");
  assert_values(import_files(FILES("x"), OPTIONS(.missing = LOCKSTEP_MISSING_MEAN), nullptr), 1, 2, 3, 5, 5,
                8);
  write_doubles("x", "1, 2", 1, INFINITY);
  assert_refused(import_files(FILES("x"), OPTIONS(.missing = LOCKSTEP_MISSING_ZERO), nullptr), "infinite");
}

int main() {
  const struct CMUnitTest tests[] = {cmocka_unit_test(seeded_round_trips),
                                     cmocka_unit_test(labels_come_from_a_file_or_a_column),
                                     cmocka_unit_test(idx_images), cmocka_unit_test(faults)};
  return cmocka_run_group_tests(tests, nullptr, imported_free);
}
