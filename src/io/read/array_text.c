/* Reading rows as text. */
#include "io/read/array.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

constexpr int NUMBER_TEXT = 32;

static bool read_rows(const struct array *array, int64_t first, int64_t count, hid_t type, void *values,
                      lockstep_error *error) {
  int64_t start[ARRAY_RANK] = {};
  int64_t extent[ARRAY_RANK];
  for (int i = 0; i < ARRAY_RANK; i++) extent[i] = 1;
  start[array->axis] = first;
  extent[array->axis] = count;
  return array_read_box(array, start, extent, type, values, error);
}

static void read_variable(const struct array *array, int64_t first, int64_t count, hid_t type, char **words,
                          struct pool *pool, lockstep_error *error) {
  (void)read_rows(array, first, count, type, (void *)words, error);
  int64_t bytes = count;
  for (int64_t i = 0; i < count; i++) bytes += words[i] ? (int64_t)strlen(words[i]) : 0;
  char *end = pool_array(pool, char, bytes, error);
  for (int64_t i = 0; i < count; i++) {
    char *held = words[i];
    words[i] = end;
    if (end) end = stpcpy(end, held ? held : "") + 1;
    H5free_memory(held);
  }
}

static void read_fixed(const struct array *array, int64_t first, int64_t count, hid_t type, char **words,
                       struct pool *pool, lockstep_error *error) {
  size_t size = H5Tget_size(type) + 1;
  H5Tset_size(type, size);
  H5Tset_strpad(type, H5T_STR_NULLTERM);
  char *text = pool_take(pool, count, size, error);
  if (!text || !read_rows(array, first, count, type, text, error)) return;
  for (int64_t i = 0; i < count; i++) words[i] = text + (size_t)i * size;
}

static void print_real(char *text, double value, bool narrow) {
  for (int digits = narrow ? 6 : 15; digits <= 17; digits++) {
    (void)snprintf(text, NUMBER_TEXT, "%.*g", digits, value);
    if ((narrow ? (double)strtof(text, nullptr) : strtod(text, nullptr)) == value) return;
  }
}

static void read_numbers(const struct array *array, int64_t first, int64_t count, char **words,
                         struct pool *pool, lockstep_error *error) {
  union {
    int64_t whole;
    uint64_t natural;
    double real;
  } *numbers = pool_take(pool, count, sizeof *numbers, error);
  char *text = pool_take(pool, count, NUMBER_TEXT, error);
  enum element element = array->element == ELEMENT_U64 ? ELEMENT_U64 : ELEMENT_I64;
  if (element_is_real(array->element)) element = ELEMENT_F64;
  if (failed(error) || !read_rows(array, first, count, element_type(element), numbers, error)) return;
  for (int64_t i = 0; i < count; i++) {
    words[i] = text + i * NUMBER_TEXT;
    if (element == ELEMENT_F64) print_real(words[i], numbers[i].real, array->element != ELEMENT_F64);
    if (element == ELEMENT_I64) (void)snprintf(words[i], NUMBER_TEXT, "%" PRId64, numbers[i].whole);
    if (element == ELEMENT_U64) (void)snprintf(words[i], NUMBER_TEXT, "%" PRIu64, numbers[i].natural);
  }
}

char **array_read_text(const struct array *array, int64_t first, int64_t count, struct pool *pool,
                       lockstep_error *error) {
  char **words = pool_array(pool, char *, count, error);
  if (!words || count == 0) return words;
  hid_t stored = H5Dget_type(array->id);
  hid_t type = H5Tcopy(stored); /* which may be changed */
  H5Tclose(stored);
  if (!array->text)
    read_numbers(array, first, count, words, pool, error);
  else if (H5Tis_variable_str(type) > 0)
    read_variable(array, first, count, type, words, pool, error);
  else
    read_fixed(array, first, count, type, words, pool, error);
  H5Tclose(type);
  return failed(error) ? nullptr : words;
}
