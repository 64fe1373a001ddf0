#include "support/files.h"

#include <glob.h>
#include <stdio.h>
#include <stdlib.h>

int folder_enter(void **) {
  char path[] = "folder-XXXXXX";
  return mkdtemp(path) ? chdir(path) : -1;
}

int folder_leave(void **) { return chdir(".."); }

size_t files_here() {
  glob_t found;
  assert_int_equal(glob("*", GLOB_PERIOD, nullptr, &found), 0);
  size_t count = found.gl_pathc - 2;
  globfree(&found);
  return count;
}

struct contents file_contents(const char *path, struct pool *pool) {
  struct stat status;
  assert_int_equal(stat(path, &status), 0);
  lockstep_error error = {};
  struct contents contents = {pool_take(pool, status.st_size + 1, 1, &error), (size_t)status.st_size};
  FILE *file = must_open(path, "rb");
  assert_int_equal(fread(contents.bytes, 1, contents.size, file), contents.size);
  assert_int_equal(fclose(file), 0);
  return contents;
}

void file_fill(const char *path, const void *bytes, size_t size) {
  FILE *file = must_open(path, "wb");
  assert_int_equal(fwrite(bytes, 1, size, file), size);
  assert_int_equal(fclose(file), 0);
}

void assert_same_bytes(const char *first_path, const char *second_path) {
  struct pool pool = {};
  struct contents first = file_contents(first_path, &pool);
  struct contents second = file_contents(second_path, &pool);
  assert_int_equal(first.size, second.size);
  assert_memory_equal(first.bytes, second.bytes, first.size);
  pool_free(&pool);
}
