#include "base/numbers.h"
#include "data/open.h"
#include "support/test.h"

#include <stdio.h>
#include <string.h>

/* Of the rows in these files, as one process reads them. */
static uint64_t fingerprint(const char *pattern, int count) {
  char names[8][64];
  const char *paths[8];
  for (int index = 0; index < count; index++) {
    (void)snprintf(names[index], sizeof names[index], pattern, index);
    paths[index] = names[index];
  }
  lockstep_options options = lockstep_default_options();
  options.precision = LOCKSTEP_F32;
  lockstep_error error = {};
  lockstep_data *data = nullptr;
  uint64_t hash = 0;
  if (data_open(MPI_COMM_NULL, paths, count, &options, DATA_AS_IS, nullptr, &data, &error))
    shard_fingerprint(&data->shard, &data->comm, &hash, &error);
  assert_no_error(&error);
  lockstep_data_free(data);
  return hash;
}

static void generate(MPI_Comm comm, const char *output, lockstep_synthetic shape, int shards,
                     lockstep_options options) {
  lockstep_error error;
  options.output = output;
  options.force = true;
  MPI_Barrier(MPI_COMM_WORLD);
  lockstep_generate(comm, &shape, shards, &options, &error);
  assert_no_error(&error);
}

static void rows_ignore_ranks_threads_and_shards(void **) {
  char own[32];
  (void)snprintf(own, sizeof own, "own%d.h5", world_rank());
  for (lockstep_loss loss = LOCKSTEP_LOGISTIC; loss <= LOCKSTEP_SQUARED_HINGE; loss++) {
    lockstep_synthetic shape = {
        .rows = loss == LOCKSTEP_HUBER ? 3 : 101, .columns = 30, .nonzeros = loss % 2 ? 0 : 7};
    lockstep_options options = lockstep_default_options();
    options.loss = loss;
    options.threads = 1;
    generate(MPI_COMM_NULL, own, shape, 0, options);
    uint64_t expected = fingerprint(own, 1);

    options.threads = 2;
    options.precision = LOCKSTEP_F64;
    generate(MPI_COMM_WORLD, "part.h5", shape, 5, options);
    assert_int_equal(fingerprint("part-%04d.h5", 5), expected);

    shape.rows--;
    generate(MPI_COMM_WORLD, "half0.h5", shape, 0, options);
    shape.first_row = shape.rows;
    shape.rows = 1;
    generate(MPI_COMM_WORLD, "half1.h5", shape, 0, options);
    assert_int_equal(fingerprint("half%d.h5", 2), expected);

    options.seed++;
    generate(MPI_COMM_WORLD, "half1.h5", shape, 0, options);
    assert_int_not_equal(fingerprint("half%d.h5", 2), expected);
  }
}

static void bad_shapes_are_refused(void **) {
  static const struct {
    lockstep_synthetic shape;
    const char *cause;
  } CASES[] = {{{.rows = 0, .columns = 1}, "at least 1"},
               {{.rows = 1, .columns = 3, .nonzeros = 4}, "cannot exceed"},
               {{.rows = 1, .columns = 1LL << 31, .nonzeros = 4}, "at most"},
               {{.rows = INT64_MAX, .columns = 3}, "out of range"},
               {{.rows = 1, .columns = 3, .classes = 1}, "--classes"}};
  lockstep_options options = lockstep_default_options();
  options.output = "never.h5";
  for (int index = 0; index < COUNT_OF(CASES); index++) {
    lockstep_error error;
    lockstep_generate(MPI_COMM_WORLD, &CASES[index].shape, 0, &options, &error);
    assert_error(&error, LOCKSTEP_INVALID, CASES[index].cause);
  }
}

int main() {
  const struct CMUnitTest tests[] = {cmocka_unit_test(rows_ignore_ranks_threads_and_shards),
                                     cmocka_unit_test(bad_shapes_are_refused)};
  return run_mpi_tests(tests);
}
