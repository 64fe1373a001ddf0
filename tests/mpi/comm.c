/* Collectives whose buffers are split, as those past 2^31 elements are, and the exchange of a step. */
#include "base/random.h"
#include "comm/exchange.h"
#include "support/requests.h"

#include <string.h>

constexpr int COUNT = 50;
constexpr int MOST_RANKS = 4;

static struct comm open_with_limit(int64_t limit) {
  struct comm comm;
  lockstep_error error = {};
  assert_true(comm_open(&comm, MPI_COMM_WORLD, &error));
  comm.message_limit = limit;
  return comm;
}

/* A whole number, so that sums are exact in any order. */
static int number(int rank, int64_t index) {
  return (int)random_below((uint64_t)rank, (uint64_t)index, 200) - 99;
}

static void check_reductions(struct comm *comm, int count) {
  double sums[COUNT + 1];
  double peaks[COUNT + 1];
  double rooted[COUNT + 1];
  float floats[2][COUNT + 1];
  int64_t integers[COUNT + 1];
  for (int i = 0; i <= count; i++) {
    sums[i] = peaks[i] = rooted[i] = floats[0][i] = floats[1][i] = (float)number(comm->rank, i);
    integers[i] = number(comm->rank, i) * ((int64_t)1 << 50);
  }
  comm_sum(comm, sums, count);
  comm_max(comm, peaks, count);
  comm_sum_floats(comm, floats[0], count);
  comm_sum_integers(comm, integers, count);
  comm_sum_to(comm, comm->size - 1, rooted, count, LOCKSTEP_F64);
  comm_sum_to(comm, 0, floats[1], count, LOCKSTEP_F32);
  for (int i = 0; i <= count; i++) { /* the element after the last stays as it was */
    int64_t sum = 0;
    int64_t peak = -100;
    for (int rank = 0; rank < comm->size; rank++) {
      if (i == count && rank != comm->rank) continue;
      sum += number(rank, i);
      peak = greatest(peak, number(rank, i));
    }
    assert_true(sums[i] == (double)sum && floats[0][i] == (float)sum && peaks[i] == (double)peak);
    assert_int_equal(integers[i], sum * ((int64_t)1 << 50));
    if (comm->rank == comm->size - 1) assert_true(rooted[i] == (double)sum);
    if (comm->rank == 0) assert_true(floats[1][i] == (float)sum);
  }
}

static void check_copies(struct comm *comm, int count) {
  char truth[MOST_RANKS * COUNT + 3];
  char bytes[sizeof truth] = {};
  for (int i = 0; i < COUNT_OF(truth); i++) truth[i] = (char)(i % 100 + 1);
  if (comm->rank == comm->size - 1) memcpy(bytes, truth, (size_t)count);
  comm_broadcast(comm, comm->size - 1, bytes, count);
  assert_true(memcmp(bytes, truth, (size_t)count) == 0 && bytes[count] == 0);

  int64_t starts[MOST_RANKS + 1] = {2};
  for (int rank = 0; rank < comm->size; rank++)
    starts[rank + 1] = starts[rank] + (rank == 1 ? 0 : count / (rank + 1));
  memset(bytes, 0, sizeof bytes);
  for (int64_t i = starts[comm->rank]; i < starts[comm->rank + 1]; i++) bytes[i] = truth[i];
  comm_gather(comm, bytes, starts);
  for (int i = 0; i < COUNT_OF(bytes); i++)
    assert_int_equal(bytes[i], i >= starts[0] && i < starts[comm->size] ? truth[i] : 0);

  memset(bytes, 0, sizeof bytes);
  if (comm->rank == 0 && comm->size > 1) comm_send(comm, 1, truth, count);
  if (comm->rank != 1) return;
  comm_receive(comm, 0, bytes, count);
  assert_true(memcmp(bytes, truth, (size_t)count) == 0 && bytes[count] == 0);
}

static void long_buffers_are_split(void **) {
  struct comm comm = open_with_limit(7);
  const int counts[] = {0, 1, 6, 7, 8, 14, COUNT};
  for (int index = 0; index < COUNT_OF(counts); index++) {
    check_reductions(&comm, counts[index]);
    check_copies(&comm, counts[index]);
  }
  comm_close(&comm);
}

static void all_take_the_error_of_the_lowest_rank(void **) {
  struct comm comm = open_with_limit(100);
  lockstep_error error = {};
  assert_true(comm_agree(&comm, &error));
  if (comm.rank >= comm.size / 2) error_record(&error, LOCKSTEP_INVALID, "rank %d objects", comm.rank);
  assert_false(comm_agree(&comm, &error));
  char expected[32];
  (void)snprintf(expected, sizeof expected, "rank %d objects", comm.size / 2);
  assert_error(&error, LOCKSTEP_INVALID, expected);
  comm_close(&comm);
}

static struct tally tally_of(const struct comm *comm) {
  return (struct tally){.loss = comm->rank, .calls = comm->rank == comm->size - 1, .mark_square = 1};
}

static void assert_tally_summed(const struct comm *comm, struct tally tally) {
  assert_true(2 * tally.loss == comm->size * (comm->size - 1) && tally.mark_square == comm->size);
  assert_true(tally.calls == 1 && tally.failures == 0);
}

static void a_dense_exchange_carries_the_tally(void **) {
  struct comm comm = open_with_limit(3);
  double values[2 + TALLY_ROOM] = {1, -2};
  for (int bare = 0; bare < 2; bare++) {
    struct tally tally = tally_of(&comm);
    exchange_dense(&comm, bare ? nullptr : values, 2, &tally);
    assert_tally_summed(&comm, tally);
    assert_true(values[0] == comm.size && values[1] == -2 * comm.size);
  }
  comm_close(&comm);
}

static void a_narrow_exchange_sends_half_the_bytes(void **) {
  constexpr int LONG = 1301;
  struct comm comm = open_with_limit(700);
  double values[LONG + TALLY_ROOM];
  for (int i = 0; i < LONG; i++) values[i] = i + comm.rank / 4.0;
  struct tally tally = {.calls = comm.rank == 0};
  exchange_narrow(&comm, values, LONG, &tally);
  for (int i = 0; i < LONG; i++) assert_true(values[i] == comm.size * (i + (comm.size - 1) / 8.0));
  assert_true(tally.calls == 1 && tally.failures == 0);
  assert_true(comm.bytes_sent <= sizeof values / 2.0);
  comm_close(&comm);
}

constexpr int WIDTH = 1400;
constexpr int CLASSES = 3;

/* Ranks have two lists, none or one, whose columns overlap. Each is added to the truth in the order of the
 * ranks. */
static void check_sparse_exchange(struct comm *comm, struct sparse_exchange *exchange, int32_t outputs,
                                  int32_t every) {
  double intercepts[CLASSES];
  struct touched touched = {
      .outputs = outputs, .buckets = every > 9 ? 1 : 2, .precision = LOCKSTEP_F64, .intercepts = intercepts};
  struct column_list **last = &touched.lists;
  double truth[(WIDTH + 1) * CLASSES] = {};
  double entries = 0;
  for (int rank = 0; rank < comm->size; rank++) {
    for (int k = 0; k < outputs; k++) truth[WIDTH * outputs + k] += number(rank, k);
    for (int list = 0; list < (rank + 2) % 3; list++) {
      int32_t columns[WIDTH];
      double values[WIDTH * CLASSES];
      int32_t count = 0;
      for (int32_t column = WIDTH - 1; column >= 0; column -= every + list, count++) {
        columns[count] = column;
        for (int k = 0; k < outputs; k++)
          truth[column * outputs + k] += values[count * outputs + k] = number(rank, column + k + list);
      }
      if (rank != comm->rank) continue;
      *last = list_of(exchange->pool, &touched, columns, values, count);
      last = &(*last)->next;
      entries += count;
    }
  }
  for (int k = 0; k < outputs; k++) intercepts[k] = number(comm->rank, k);
  struct tally tally = tally_of(comm);
  struct tally calm = {};
  lockstep_error error = {};
  double before = comm->bytes_sent;
  exchange_touched(comm, exchange, &touched, &calm, &error);
  assert_true(comm->bytes_sent - before < entries * (4 + 8 * outputs) + 200);
  double sums[COUNT_OF(truth)] = {};
  add_touched(&touched, WIDTH, sums);
  assert_memory_equal(sums, truth, sizeof sums);
  touched.lists = nullptr;
  exchange_touched(comm, exchange, &touched, &tally, &error);
  assert_tally_summed(comm, tally);
  assert_no_error(&error);
}

static void a_sparse_exchange_sends_only_its_lists(void **) {
  struct comm comm = open_with_limit(61);
  struct pool pool = {};
  lockstep_error error = {};
  struct sparse_exchange exchange;
  sparse_exchange_create(&exchange, &comm, &pool, &error);
  for (int32_t outputs = 1; outputs <= CLASSES; outputs += 2)
    for (int32_t every = 37; every > 0; every -= 18) check_sparse_exchange(&comm, &exchange, outputs, every);
  pool_free(&pool);
  comm_close(&comm);
}

int main() {
  const struct CMUnitTest tests[] = {cmocka_unit_test(long_buffers_are_split),
                                     cmocka_unit_test(all_take_the_error_of_the_lowest_rank),
                                     cmocka_unit_test(a_dense_exchange_carries_the_tally),
                                     cmocka_unit_test(a_narrow_exchange_sends_half_the_bytes),
                                     cmocka_unit_test(a_sparse_exchange_sends_only_its_lists)};
  return run_mpi_tests(tests);
}
