/* cmocka, and what every C test shares. Tests run in an empty folder, so they name their files freely. */
#ifndef SUPPORT_TEST_H
#define SUPPORT_TEST_H

#include "base/error.h"
#undef fail /* in a test, that name is cmocka's */

#include <setjmp.h>
#include <stdarg.h>

#include <cmocka.h>

/* |value - truth| <= tolerance * max(1, |truth|), which NaN fails. */
#define assert_close(value, truth, tolerance) check_close(value, truth, tolerance, __FILE__, __LINE__)
void check_close(double value, double truth, double tolerance, const char *file, int line);

/* cmocka 2 deprecates its own, and cmocka 1 lacks the one that replaces it. */
#define assert_between(value, low, high) assert_true((value) >= (low) && (value) <= (high))

/* No error is recorded. */
#define assert_no_error(error) check_error(error, LOCKSTEP_OK, "", __FILE__, __LINE__)

/* The error has this status and its message holds this text. Clears it for the next call. */
#define assert_error(error, status, text) check_error(error, status, text, __FILE__, __LINE__)
void check_error(lockstep_error *error, lockstep_status status, const char *text, const char *file, int line);

/* fopen, which must succeed. */
FILE *must_open(const char *path, const char *mode);

/* Of MPI_COMM_WORLD. */
int world_rank();
int world_size();

/* The whole main function of a test in tests/mpi. A failure on any rank ends them all. */
#define run_mpi_tests(tests) run_on_ranks(tests, sizeof(tests) / sizeof *(tests))
int run_on_ranks(const struct CMUnitTest *tests, size_t count);

#endif
