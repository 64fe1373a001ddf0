/* Runs the command and prints the most that its pools held at once. Simulated ranks share one process, so the
 * system cannot say what each uses; but each has its own copy of the variables here. For one thread only. */
#include "base/pool.h"

#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

int command_main(int count, char **words);
void *__real_pool_take(struct pool *pool, int64_t count, size_t size, lockstep_error *error);
char *__real_pool_text(struct pool *pool, const char *text, lockstep_error *error);
void __real_pool_free(struct pool *pool);

constexpr int MOST_ALLOCATIONS = 1 << 14;

static struct record {
  const struct allocation *allocation, *older;
  size_t bytes;
} live[MOST_ALLOCATIONS];
static size_t live_count, held, peak;

static void record(const struct pool *pool, const struct allocation *older, size_t bytes) {
  if (live_count == MOST_ALLOCATIONS) abort();
  live[live_count++] = (struct record){pool->newest, older, bytes};
  held += bytes;
  if (held > peak) peak = held;
}

void *__wrap_pool_take(struct pool *pool, int64_t count, size_t size, lockstep_error *error) {
  const struct allocation *older = pool->newest;
  void *memory = __real_pool_take(pool, count, size, error);
  if (memory) record(pool, older, (size_t)count * size);
  return memory;
}

char *__wrap_pool_text(struct pool *pool, const char *text, lockstep_error *error) {
  const struct allocation *older = pool->newest;
  char *copy = __real_pool_text(pool, text, error);
  if (copy) record(pool, older, strlen(copy) + 1);
  return copy;
}

/* Records stay in order of age, so one walk from the newest meets all of a pool's. */
void __wrap_pool_free(struct pool *pool) {
  const struct allocation *next = pool->newest;
  for (size_t index = live_count; next && index-- > 0;) {
    if (live[index].allocation != next) continue;
    next = live[index].older;
    held -= live[index].bytes;
    memmove(live + index, live + index + 1, (--live_count - index) * sizeof *live);
  }
  __real_pool_free(pool);
}

/* Every rank has a host to itself, which the simulator need not spend messages to find out. */
int __wrap_MPI_Comm_split_type(MPI_Comm, int, int, MPI_Info, MPI_Comm *host) {
  return MPI_Comm_dup(MPI_COMM_SELF, host);
}

/* The simulator finds main by name. */
[[gnu::visibility("default")]] int main(int count, char **words) {
  int status = command_main(count, words);
  printf("peak bytes %zu\n", peak);
  return status;
}
