#include "io/flusher.h"

#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <semaphore.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

constexpr int PAUSE_NANOSECONDS = 2'000'000;
constexpr int SECOND = 1'000'000'000;
constexpr int LEAST_BLOCKS = (2 << 20) / 512;

struct flusher {
  int descriptor, fault;
  pthread_t thread;
  sem_t stop;
};

static bool stopped_in_pause(struct flusher *flusher) {
  struct timespec end;
  (void)clock_gettime(CLOCK_REALTIME, &end);
  end.tv_sec += (end.tv_nsec + PAUSE_NANOSECONDS) / SECOND;
  end.tv_nsec = (end.tv_nsec + PAUSE_NANOSECONDS) % SECOND;
  return sem_timedwait(&flusher->stop, &end) == 0;
}

static void *keep_flushing(void *context) {
  struct flusher *flusher = context;
  blkcnt_t flushed = 0;
  struct stat status;
  while (!flusher->fault && !stopped_in_pause(flusher)) {
    if (fstat(flusher->descriptor, &status) || status.st_blocks < flushed + LEAST_BLOCKS) continue;
    flushed = status.st_blocks;
    if (fdatasync(flusher->descriptor)) flusher->fault = errno;
  }
  return nullptr;
}

struct flusher *flusher_start(int descriptor) {
  struct flusher *flusher = malloc(sizeof *flusher);
  if (!flusher) return nullptr;
  *flusher = (struct flusher){.descriptor = fcntl(descriptor, F_DUPFD_CLOEXEC, 0)};
  if (flusher->descriptor >= 0 && !sem_init(&flusher->stop, 0, 0) &&
      !pthread_create(&flusher->thread, nullptr, keep_flushing, flusher))
    return flusher;
  (void)close(flusher->descriptor);
  free(flusher);
  return nullptr;
}

bool flusher_stop(struct flusher **flusher) {
  if (!*flusher) return true;
  (void)sem_post(&(*flusher)->stop);
  (void)pthread_join((*flusher)->thread, nullptr);
  (void)sem_destroy(&(*flusher)->stop);
  (void)close((*flusher)->descriptor);
  int fault = (*flusher)->fault;
  free(*flusher);
  *flusher = nullptr;
  if (fault) errno = fault;
  return !fault;
}
