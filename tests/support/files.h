/* Whole files as bytes, and what a test has left in its folder. */
#ifndef SUPPORT_FILES_H
#define SUPPORT_FILES_H

#include "base/pool.h"
#include "support/test.h"

#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

/* For a test of one process that needs a folder with nothing from the tests before it. */
#define test_in_own_folder(test) cmocka_unit_test_setup_teardown(test, folder_enter, folder_leave)
int folder_enter(void **unused);
int folder_leave(void **unused);

/* Hidden ones included. */
size_t files_here();

struct contents {
  char *bytes; /* ended by a zero */
  size_t size;
};

struct contents file_contents(const char *path, struct pool *pool);
void file_fill(const char *path, const void *bytes, size_t size);
void assert_same_bytes(const char *first_path, const char *second_path);

#endif
