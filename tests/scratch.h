/* A folder that a test works in, and whole files as bytes. */
#ifndef TESTS_SCRATCH_H
#define TESTS_SCRATCH_H

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#undef fail /* the library has its own */

#include "base/pool.h"

#include <ftw.h>
#include <glob.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

/* cmocka's set-up and tear-down: the test runs inside a new, empty folder. */
static inline int scratch_enter(void **folder) {
  char path[] = "/tmp/lockstep-test-XXXXXX";
  if (!mkdtemp(path)) return -1;
  *folder = strdup(path);
  return chdir(path);
}

static inline int scratch_remove(const char *path, const struct stat *status, int kind, struct FTW *place) {
  (void)status, (void)kind, (void)place;
  return remove(path);
}

static inline int scratch_leave(void **folder) {
  int status = chdir("/") || nftw(*folder, scratch_remove, 8, FTW_DEPTH | FTW_PHYS);
  free(*folder);
  return status;
}

#define scratch_test(test) cmocka_unit_test_setup_teardown(test, scratch_enter, scratch_leave)

/* Hidden ones included. */
static inline size_t files_here(void) {
  glob_t found;
  assert_int_equal(glob("*", GLOB_PERIOD, NULL, &found), 0);
  size_t count = found.gl_pathc - 2;
  globfree(&found);
  return count;
}

struct contents {
  char *bytes; /* ended by a zero */
  size_t size;
};

static inline struct contents file_contents(const char *path, struct pool *pool) {
  struct stat status;
  assert_int_equal(stat(path, &status), 0);
  lockstep_error error = {0};
  struct contents contents = {pool_take(pool, status.st_size + 1, 1, &error), (size_t)status.st_size};
  FILE *file = fopen(path, "rb");
  assert_int_equal(fread(contents.bytes, 1, contents.size, file), contents.size);
  assert_int_equal(fclose(file), 0);
  return contents;
}

static inline void file_fill(const char *path, const void *bytes, size_t size) {
  FILE *file = fopen(path, "wb");
  assert_int_equal(fwrite(bytes, 1, size, file), size);
  assert_int_equal(fclose(file), 0);
}

/* Checks the cause, and clears it for the next call. */
static inline void assert_cause(lockstep_error *error, lockstep_status status, const char *words) {
  if (error->status != status || !strstr(error->message, words))
    print_error("wanted status %d and '%s', got %d and '%s'\n", status, words, error->status, error->message);
  assert_true(error->status == status && strstr(error->message, words));
  error_clear(error);
}

#endif
