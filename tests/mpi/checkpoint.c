/* A state list with every kind of entry, saved under one division among ranks and restored under others. */
#include "support/files.h"

#include "base/random.h"
#include "solve/checkpoint.h"

/* The split entries each need several slabs. */
constexpr int ROWS = 400003;
constexpr int WIDTH = 3;
constexpr int RANGE = 1100001;
constexpr int SHARED = 7;

struct run {
  struct comm comm;
  lockstep_options options;
  struct checkpoint_owner owner;
  struct checkpoint *checkpoint;
  struct state state;
  int64_t awake, asleep;
  lockstep_error error;
};

/* With `skew`, rank 0 holds nothing unless it is alone. */
static int64_t start_of(const struct comm *comm, int rank, int64_t total, bool skew) {
  skew &= comm->size > 1;
  return share_start(total, comm->size - skew, greatest(rank - skew, 0));
}

static void declare(struct run *run, struct state_entry entry) {
  entry.values = pool_take(&run->state.pool, entry.count, state_type_bytes(entry.type), &run->error);
  state_declare(&run->state, entry, &run->error);
}

static void run_begin(struct run *run, MPI_Comm parent, bool skew, bool resume) {
  *run = (struct run){.options = lockstep_default_options()};
  struct comm *comm = &run->comm;
  assert_true(comm_open(comm, parent, &run->error));
  run->options.checkpoint = "state.h5";
  run->options.resume = resume;
  int64_t first = start_of(comm, comm->rank, ROWS, skew);
  int64_t rows = start_of(comm, comm->rank + 1, ROWS, skew) - first;
  run->owner = (struct checkpoint_owner){comm, &run->options, nullptr, first, rows, ROWS, "train", nullptr};
  int64_t low = start_of(comm, comm->rank, RANGE, !skew);
  state_integer(&run->state, "awake", &run->awake, &run->error);
  state_integer(&run->state, "asleep", &run->asleep, &run->error);
  declare(run, (struct state_entry){.name = "shared", .count = SHARED});
  declare(run, (struct state_entry){.name = "empty", .type = STATE_I32});
  declare(run, (struct state_entry){.name = "a/b/idle", .count = SHARED, .live = &run->asleep});
  declare(run, (struct state_entry){.name = "a/table",
                                    .spread = STATE_BY_ROW,
                                    .count = rows * WIDTH,
                                    .width = WIDTH,
                                    .first = first * WIDTH,
                                    .live = &run->awake});
  declare(run, (struct state_entry){.name = "a/b/history",
                                    .type = STATE_F32,
                                    .spread = STATE_BY_RANGE,
                                    .first = low,
                                    .total = RANGE,
                                    .count = start_of(comm, comm->rank + 1, RANGE, !skew) - low});
}

/* Sets every array from its elements' global places, or checks that it holds what that would set. */
static void pattern(const struct run *run, bool set) {
  for (const struct state_entry *entry = run->state.first->next->next; entry; entry = entry->next) {
    size_t size = state_type_bytes(entry->type);
    bool right = true;
    for (int64_t index = 0; index < entry->count; index++) {
      uint64_t bits = set || entry->live != &run->asleep
                          ? random_bits(strlen(entry->name), (uint64_t)(entry->first + index))
                          : 0;
      char *element = (char *)entry->values + (size_t)index * size;
      if (set) memcpy(element, &bits, size);
      right &= !memcmp(element, &bits, size);
    }
    assert_true(right);
  }
}

static bool run_open(struct run *run) {
  bool found = false;
  return checkpoint_open(&run->owner, &run->checkpoint, &found, &run->error) && found;
}

static bool run_restore(struct run *run) {
  bool same_order = false;
  return run_open(run) && checkpoint_restore(run->checkpoint, &run->state, &same_order, &run->error) &&
         same_order;
}

static void run_end(struct run *run) {
  assert_no_error(&run->error);
  checkpoint_close(run->checkpoint);
  pool_free(&run->state.pool);
  comm_close(&run->comm);
}

static void state_moves_between_divisions(void **) {
  struct run run;
  run_begin(&run, MPI_COMM_WORLD, false, true);
  assert_false(run_open(&run));
  run.awake = 1;
  pattern(&run, true);
  assert_true(checkpoint_write(run.checkpoint, &run.state, &(lockstep_progress){}, &run.error));
  run_end(&run);
  for (int alone = 0; alone <= (world_rank() == 0); alone++) {
    run_begin(&run, alone ? MPI_COMM_NULL : MPI_COMM_WORLD, true, true);
    assert_true(run_restore(&run));
    assert_int_equal(run.awake, 1);
    pattern(&run, false);
    run_end(&run);
  }
  if (world_rank() == 0) assert_int_equal(files_here(), 1);
}

/* These use the file that the first test left. */
static void another_run_is_refused(void **) {
  const char *causes[] = {"exists",
                          "--seed is 2, but was 1",
                          "--init is m.h5, but was none",
                          "this run is 'path'",
                          "other data",
                          "state/shared"};
  for (int change = 0; change < COUNT_OF(causes); change++) {
    struct run run;
    run_begin(&run, MPI_COMM_WORLD, false, change > 0);
    run.options.epochs = 99; /* a budget may change */
    if (change == 1) run.options.seed = 2;
    if (change == 2) run.options.init = "m.h5";
    if (change == 3) run.owner.job = "path";
    if (change == 4) run.owner.total_rows++;
    if (change == 5) run.state.first->next->next->count--;
    assert_false(run_restore(&run));
    assert_error(&run.error, LOCKSTEP_INVALID, causes[change]);
    run_end(&run);
  }
}

static void damage_in_the_last_slab_stops_every_rank(void **) {
  if (world_rank() == 0) {
    struct pool pool = {};
    struct contents file = file_contents("state.h5", &pool);
    file.bytes[file.size - 10000] ^= 4;
    file_fill("state.h5", file.bytes, file.size);
    pool_free(&pool);
  }
  struct run run;
  run_begin(&run, MPI_COMM_WORLD, false, true);
  assert_false(run_restore(&run));
  assert_error(&run.error, LOCKSTEP_INVALID, "damaged");
  run_end(&run);
}

/* Saves a table whose rows hold their labels, or restores it and checks that they do. */
static bool move_labels(int64_t memory, bool save) {
  lockstep_error error = {};
  lockstep_options options = lockstep_default_options();
  options.checkpoint = "labels.h5";
  options.resume = true;
  options.memory = memory;
  lockstep_data *data = nullptr;
  assert_int_equal(
      lockstep_data_open(MPI_COMM_WORLD, (const char *[]){"data.h5"}, 1, &options, nullptr, &data, &error),
      LOCKSTEP_OK);
  struct shard *shard = &data->shard;
  assert_int_equal(shard->in_order, memory == 0);
  struct state state = {};
  double *table = pool_array(&state.pool, double, shard->rows, &error);
  state_declare(
      &state,
      (struct state_entry){
          .name = "table", .spread = STATE_BY_ROW, .values = table, .count = shard->rows, .width = 1},
      &error);
  struct checkpoint *checkpoint = nullptr;
  bool found = false;
  bool same_order = true;
  assert_true(checkpoint_open(&(struct checkpoint_owner){&data->comm, &options, shard, .job = "train"},
                              &checkpoint, &found, &error));
  assert_true(save || checkpoint_restore(checkpoint, &state, &same_order, &error));
  for (int index = 0; index < shard->block_count; index++) {
    const row_block *block = shard_block(shard, index, NO_BLOCK, &error);
    if (save)
      memcpy(table + shard->block_starts[index], block->labels, (size_t)block->count * sizeof(double));
    assert_memory_equal(table + shard->block_starts[index], block->labels,
                        (size_t)block->count * sizeof(double));
  }
  assert_true(!save || checkpoint_write(checkpoint, &state, &(lockstep_progress){}, &error));
  checkpoint_close(checkpoint);
  pool_free(&state.pool);
  lockstep_data_free(data);
  return same_order;
}

static void row_state_follows_its_rows(void **) {
  lockstep_error error;
  lockstep_options options = lockstep_default_options();
  options.output = "data.h5";
  options.loss = LOCKSTEP_SQUARED;
  assert_int_equal(lockstep_generate(MPI_COMM_WORLD, &(lockstep_synthetic){.rows = 20000, .columns = 30}, 0,
                                     &options, &error),
                   LOCKSTEP_OK);
  move_labels(512 << 10, true);
  assert_true(move_labels(512 << 10, false));
  assert_false(move_labels(768 << 10, false));
  assert_false(move_labels(0, false));
}

int main() {
  const struct CMUnitTest tests[] = {cmocka_unit_test(state_moves_between_divisions),
                                     cmocka_unit_test(another_run_is_refused),
                                     cmocka_unit_test(row_state_follows_its_rows),
                                     cmocka_unit_test(damage_in_the_last_slab_stops_every_rank)};
  return run_mpi_tests(tests);
}
