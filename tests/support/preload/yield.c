/* Preloaded into MPICH's ranks by mpiexec.sh. They spin while they wait, and have no setting to stop it, so
 * with more ranks than cores each collective would take whole time slices. Every turn of their loop polls
 * UCX. */
#include <dlfcn.h>
#include <sched.h>

unsigned ucp_worker_progress(void *worker) {
  static unsigned (*poll)(void *worker);
  if (!poll) *(void **)&poll = dlsym(RTLD_NEXT, "ucp_worker_progress");
  unsigned events = poll(worker);
  if (events == 0) (void)sched_yield();
  return events;
}
