#include "launch.h"

#include "command.h"

#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

static volatile sig_atomic_t stop_requested;

static void request_stop(int number) { stop_requested = number; }

const volatile sig_atomic_t *catch_stop_signals() {
  static const int numbers[] = {SIGUSR1, SIGUSR2, SIGTERM, SIGINT};
  for (size_t index = 0; index < sizeof numbers / sizeof *numbers; index++) {
    struct sigaction action = {.sa_handler = request_stop, .sa_flags = SA_RESTART};
    if (numbers[index] == SIGINT) action.sa_flags |= (int)SA_RESETHAND;
    sigaction(numbers[index], &action, nullptr);
  }
  /* A closed pipe under the progress table is no reason to lose the run. */
  (void)signal(SIGPIPE, SIG_IGN);
  return &stop_requested;
}

/* The variables by which launchers are known. The first match counts, as mpirun inherits Slurm's. */
static const struct launcher {
  const char *name, *rank, *size;
} launchers[] = {{"Open MPI's mpirun", "OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE"},
                 {"a PMI launcher, such as MPICH's or Intel MPI's mpirun", "PMI_RANK", "PMI_SIZE"},
                 {"MVAPICH's mpirun_rsh", "MV2_COMM_WORLD_RANK", "MV2_COMM_WORLD_SIZE"},
                 {"srun", "SLURM_PROCID", "SLURM_STEP_NUM_TASKS"}};

/* These say that there is a launcher, but not how many processes it started. The last is the user's word. */
static const char *const launcher_signs[] = {"PMIX_RANK", "PMI_PORT", "PALS_RANKID", "ALPS_APP_PE",
                                             "LOCKSTEP_MPI"};

static int number_in(const char *variable) {
  const char *text = getenv(variable);
  return text ? (int)strtol(text, nullptr, 10) : 0;
}

static const struct launcher *find_launcher() {
  for (size_t index = 0; index < sizeof launchers / sizeof *launchers; index++) {
    /* srun --pty starts one shell, however many tasks it announces. */
    bool shell = strcmp(launchers[index].name, "srun") == 0 && getenv("SLURM_PTY_PORT");
    if (getenv(launchers[index].size) && !shell) return &launchers[index];
  }
  return nullptr;
}

static bool any_launcher_sign() {
  for (size_t index = 0; index < sizeof launcher_signs / sizeof *launcher_signs; index++)
    if (getenv(launcher_signs[index])) return true;
  return false;
}

static lockstep_status refuse_launcher(const struct launcher *launcher, struct launch *launch,
                                       lockstep_error *error) {
  launch->rank = number_in(launcher->rank);
  /* Nothing connects these processes, and the first to exit has the rest killed: let rank 0 speak first. */
  if (launch->rank > 0) sleep(2);
  char library[MPI_MAX_LIBRARY_VERSION_STRING];
  int length = 0;
  MPI_Get_library_version(library, &length);
  return usage_error(error,
                     "%d processes were started by %s, but each would run alone: this program is built with "
                     "%.*s. Start it with that MPI's own mpirun, or with srun --mpi=pmix or --mpi=pmi2",
                     number_in(launcher->size), launcher->name, (int)strcspn(library, ",\n"), library);
}

#ifdef OPEN_MPI
static const bool aborts_under_plain_srun = true;
#else
static const bool aborts_under_plain_srun = false;
#endif

/* Open MPI ends MPI_Init with the launcher's barrier, and a message that reaches a rank too early crashes it.
 * Slurm's default barrier, a tree, can let each node go alone; its ring is sound, but only srun's caller can
 * ask for that. The ranks have just exchanged addresses, so they are at most some time slices apart. */
static void wait_for_other_nodes() {
  const char *barrier = getenv("SLURM_PMIX_FENCE");
  if (getenv("PMIX_RANK") && number_in("SLURM_STEP_NUM_NODES") > 1 &&
      !(barrier && strcmp(barrier, "ring") == 0))
    nanosleep(&(struct timespec){.tv_nsec = 500'000'000}, nullptr);
}

lockstep_status launch_begin(struct launch *launch, lockstep_error *error) {
  *launch = (struct launch){.comm = MPI_COMM_NULL};
  const struct launcher *launcher = find_launcher();
  if (launcher ? number_in(launcher->size) <= 1 : !any_launcher_sign()) return LOCKSTEP_OK;
  bool srun = launcher && strcmp(launcher->name, "srun") == 0;
  if (srun && aborts_under_plain_srun && !any_launcher_sign())
    return refuse_launcher(launcher, launch, error);

  /* Under a foreign launcher Open MPI would otherwise look for ssh, and abort without it. */
  setenv("OMPI_MCA_ess_singleton_isolated", "1", 0);
  int provided = 0;
  int size = 0;
  MPI_Init_thread(nullptr, nullptr, MPI_THREAD_FUNNELED, &provided);
  if (srun) wait_for_other_nodes();
  launch->running = true;
  MPI_Comm_size(MPI_COMM_WORLD, &size);
  if (launcher && size == 1) return refuse_launcher(launcher, launch, error);
  launch->comm = MPI_COMM_WORLD;
  MPI_Comm_rank(launch->comm, &launch->rank);
  return LOCKSTEP_OK;
}

lockstep_status launch_end(struct launch *launch, lockstep_status status) {
  int code = (int)status;
  if (launch->comm != MPI_COMM_NULL) {
    MPI_Bcast(&code, 1, MPI_INT, 0, launch->comm);
    MPI_Barrier(launch->comm);
  }
  if (launch->running) MPI_Finalize();
  return (lockstep_status)code;
}
