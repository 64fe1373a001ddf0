/* Preloaded into MPICH's ranks by mpiexec.sh. They spin while they wait, and have no setting to stop it, so
 * with more ranks than cores each collective would take whole time slices. Every turn of their loop polls
 * UCX. It has to sleep: each rank is a session of its own, and Linux does not let one session yield to
 * another. */
#include <dlfcn.h>
#include <unistd.h>

unsigned ucp_worker_progress(void *worker) {
  static unsigned (*poll)(void *worker);
  static unsigned turns;
  if (!poll) *(void **)&poll = dlsym(RTLD_NEXT, "ucp_worker_progress");
  if (++turns % 32 == 0) (void)usleep(1);
  return poll(worker);
}
