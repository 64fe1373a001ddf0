#include "support/files.h"

#include "base/numbers.h"
#include "base/random.h"
#include "io/store.h"

#include <fcntl.h>
#include <sys/resource.h>

static const struct store_format SAMPLE = {.kind = "sample", .version = 2};
static char *const NAMES[] = {"plain", "", "na\xc3\xafve, \"quoted\"\n"};
/* past eight, HDF5 moves attributes out of the header */
constexpr int WIDTH = 3;
constexpr int FACTS = 12;

static double *sample_values(int64_t rows, struct pool *pool) {
  lockstep_error error = {};
  double *values = pool_array(pool, double, rows *WIDTH, &error);
  for (int64_t index = 0; index < rows * WIDTH; index++) values[index] = random_normal(1, (uint64_t)index);
  return values;
}

static bool write_sample(const char *path, int64_t rows, lockstep_error *error) {
  struct pool pool = {};
  const double *values = sample_values(rows, &pool);
  struct store store;
  store_create(&store, path, SAMPLE, true, error);
  for (int fact = 0; fact < FACTS; fact++) store_put_real(&store, (char[]){(char)('a' + fact), 0}, fact);
  store_put_word(&store, "word", "logistic");
  store_define(&store, "a1/b/values", (struct store_shape){.rows = rows, .width = WIDTH});
  store_write(&store, "a1/b/values", 0, rows / 3, values);
  store_write(&store, "a1/b/values", rows / 3, rows - rows / 3, values + rows / 3 * WIDTH);
  store_put_texts(&store, "a1/names", NAMES, COUNT_OF(NAMES));
  pool_free(&pool);
  return store_close(&store);
}

/* False if the file is refused. What is not refused must be right. */
static bool read_sample(const char *path, int64_t rows, lockstep_error *error) {
  struct pool pool = {};
  struct store store;
  store_open(&store, path, SAMPLE, error);
  bool right = true;
  for (int fact = 0; fact < FACTS; fact++)
    right &= store_real(&store, (char[]){(char)('a' + fact), 0}) == fact;
  right &= !strcmp(store_word(&store, "word").text, "logistic");
  double *values = pool_array(&pool, double, rows *WIDTH, error);
  store_get(&store, "a1/b/values", (struct store_shape){.rows = rows, .width = WIDTH}, values);
  char **names = store_texts(&store, "a1/names", COUNT_OF(NAMES), &pool);
  if (store_close(&store)) {
    assert_true(right);
    assert_memory_equal(values, sample_values(rows, &pool), (size_t)rows * WIDTH * sizeof *values);
    for (int index = 0; index < COUNT_OF(NAMES); index++) assert_string_equal(names[index], NAMES[index]);
  }
  pool_free(&pool);
  return !failed(error);
}

static void arrays_come_back(void **) {
  const int64_t sizes[] = {0, 1, 10922, 10923, 200001};
  for (int index = 0; index < COUNT_OF(sizes); index++) {
    lockstep_error error = {};
    assert_true(write_sample("file", sizes[index], &error) && read_sample("file", sizes[index], &error));
    struct store store;
    store_open(&store, "file", SAMPLE, &error);
    store_verify(&store);
    assert_true(store_close(&store));
  }
}

static void the_time_leaves_no_trace(void **) {
  lockstep_error error = {};
  assert_true(write_sample("first", 5, &error));
  sleep(1);
  assert_true(write_sample("second", 5, &error));
  assert_same_bytes("first", "second");
}

static void other_files_are_named(void **) {
  lockstep_error error = {};
  assert_true(write_sample("file", 5, &error));
  assert_true(store_is("file", "sample"));
  struct store store;
  store_open(&store, "file", (struct store_format){.kind = "sample", .version = 1}, &error);
  assert_false(store_close(&store));
  assert_error(&error, LOCKSTEP_INVALID, "format version 2");
  store_open(&store, "file", (struct store_format){.kind = "model", .version = 2}, &error);
  assert_false(store_close(&store));
  assert_error(&error, LOCKSTEP_INVALID, "not a model");
  assert_false(read_sample("file", 6, &error));
  assert_error(&error, LOCKSTEP_INVALID, "wrong type or size");
  assert_int_equal(truncate("file", 1000), 0);
  assert_false(read_sample("file", 5, &error));
  assert_error(&error, LOCKSTEP_INVALID, "truncated");
}

static void no_damage_reads_as_good_data(void **) {
  constexpr int ROWS = 4;
  constexpr int SECTOR = 256;
  lockstep_error error = {};
  assert_true(write_sample("file", ROWS, &error));
  struct pool pool = {};
  struct contents good = file_contents("file", &pool);
  int file = open("file", O_WRONLY);
  size_t refused = 0;
  for (size_t at = 0; at < good.size; at++) {
    char flipped = (char)(good.bytes[at] ^ (1 << random_below(2, at, 8)));
    assert_int_equal(pwrite(file, &flipped, 1, (off_t)at), 1);
    refused += !read_sample("file", ROWS, &error);
    error_clear(&error);
    assert_int_equal(pwrite(file, good.bytes + at, 1, (off_t)at), 1);
  }
  assert_true(refused > good.size / 4); /* the rest is unused space */
  for (size_t at = 0; at < good.size; at += SECTOR / 4) {
    size_t size = (size_t)least(SECTOR, (int64_t)(good.size - at));
    assert_int_equal(pwrite(file, (char[SECTOR]){}, size, (off_t)at), size);
    read_sample("file", ROWS, &error);
    error_clear(&error);
    assert_int_equal(pwrite(file, good.bytes + at, size, (off_t)at), size);
  }
  assert_true(read_sample("file", ROWS, &error));
  close(file);
  pool_free(&pool);
}

/* A limit on the size of files fails writes as a full disk does. */
static void a_full_disk_keeps_the_old_file(void **) {
  constexpr int ROWS = 30000;
  lockstep_error error = {};
  assert_true(write_sample("file", ROWS, &error));
  struct stat whole;
  struct rlimit usual;
  assert_int_equal(stat("file", &whole) | getrlimit(RLIMIT_FSIZE, &usual), 0);
  (void)signal(SIGXFSZ, SIG_IGN);
  for (off_t missing = 1; missing < whole.st_size; missing += missing / 2 + 1) {
    assert_int_equal(
        setrlimit(RLIMIT_FSIZE, &(struct rlimit){(rlim_t)(whole.st_size - missing), usual.rlim_max}), 0);
    bool written = write_sample("file", ROWS, &error);
    assert_int_equal(setrlimit(RLIMIT_FSIZE, &usual), 0);
    assert_false(written);
    assert_error(&error, LOCKSTEP_FAILED, "File too large");
    assert_int_equal(files_here(), 1);
    assert_true(read_sample("file", ROWS, &error));
  }
}

int main() {
  lockstep_prepare();
  const struct CMUnitTest tests[] = {
      test_in_own_folder(arrays_come_back), test_in_own_folder(the_time_leaves_no_trace),
      test_in_own_folder(other_files_are_named), test_in_own_folder(no_damage_reads_as_good_data),
      test_in_own_folder(a_full_disk_keeps_the_old_file)};
  return cmocka_run_group_tests(tests, nullptr, nullptr);
}
