#include "support/test.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

void check_close(double value, double truth, double tolerance, const char *file, int line) {
  if (fabs(value - truth) <= tolerance * fmax(1, fabs(truth))) return;
  print_error("%s:%d: %.17g is not within %g of %.17g\n", file, line, value, tolerance, truth);
  _fail(file, line);
}

void check_error(lockstep_error *error, lockstep_status status, const char *text, const char *file,
                 int line) {
  if (error->status != status || !strstr(error->message, text)) {
    print_error("%s:%d: expected status %d and '%s', but got %d and '%s'\n", file, line, (int)status, text,
                (int)error->status, error->message);
    _fail(file, line);
  }
  *error = (lockstep_error){};
}

FILE *must_open(const char *path, const char *mode) {
  FILE *file = fopen(path, mode);
  assert_non_null(file);
  return file;
}

int world_rank() {
  int rank = 0;
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  return rank;
}

int world_size() {
  int size = 0;
  MPI_Comm_size(MPI_COMM_WORLD, &size);
  return size;
}

int run_on_ranks(const struct CMUnitTest *tests, size_t count) {
  /* A rank that went on to the next test after a failure would leave the others waiting in a collective. */
  setenv("CMOCKA_TEST_ABORT", "1", 1);
  (void)setvbuf(stdout, nullptr, _IONBF, 0); /* an abort would lose the reason */
  int provided = 0;
  MPI_Init_thread(nullptr, nullptr, MPI_THREAD_FUNNELED, &provided);
  int failures = _cmocka_run_group_tests("ranks", tests, count, nullptr, nullptr);
  MPI_Finalize();
  return failures > 0;
}
