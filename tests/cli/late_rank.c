/* Preloaded by slurm.sh. Rank 0 learns late that MPI_Init's exchange of addresses is over, as on a busy node.
 * If the launcher's next barrier does not hold the other ranks, their first message then crashes it. */
#include <dlfcn.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

typedef void release(int status, void *context);
typedef int fence(const void *ranks, size_t rank_count, const void *options, size_t option_count,
                  release *done, void *context);
fence PMIx_Fence_nb; // NOLINT(readability-identifier-naming): PMIx's name

static release *first;

static void *release_late(void *context) {
  usleep(800000);
  first(0, context);
  return nullptr;
}

static void hold(int status, void *context) {
  pthread_t thread;
  if (status != 0 || pthread_create(&thread, nullptr, release_late, context) != 0) abort();
}

int PMIx_Fence_nb(const void *ranks, size_t rank_count, const void *options, size_t option_count,
                  release *done, void *context) {
  const char *rank = getenv("PMIX_RANK");
  if (!first && rank && strcmp(rank, "0") == 0) {
    first = done;
    done = hold;
  }
  fence *real = (fence *)dlsym(dlopen("libpmix.so.2", RTLD_LAZY), "PMIx_Fence_nb");
  return real(ranks, rank_count, options, option_count, done, context);
}
