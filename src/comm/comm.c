#include "comm/comm.h"

#include "base/clock.h"
#include "base/numbers.h"

#include <sched.h>
#include <stdlib.h>
#include <string.h>

constexpr int MESSAGE_LIMIT = 1 << 27;
constexpr int EVERY_RANK = -1;

/* A core that k ranks of a host may run on counts 1/k for each of them. */
static int share_cores(MPI_Comm host) {
  cpu_set_t mine;
  if (sched_getaffinity(0, sizeof mine, &mine)) CPU_ZERO(&mine);
  int users[CPU_SETSIZE];
  for (size_t core = 0; core < CPU_SETSIZE; core++) users[core] = CPU_ISSET(core, &mine) != 0;
  if (host != MPI_COMM_NULL) MPI_Allreduce(MPI_IN_PLACE, users, CPU_SETSIZE, MPI_INT, MPI_SUM, host);
  double share = 1e-6;
  for (size_t core = 0; core < CPU_SETSIZE; core++)
    if (CPU_ISSET(core, &mine)) share += 1.0 / users[core];
  return share < 1 ? 1 : (int)share;
}

static void survey_hosts(struct comm *comm) {
  MPI_Comm host = MPI_COMM_NULL;
  MPI_Comm_split_type(comm->mpi, MPI_COMM_TYPE_SHARED, comm->rank, MPI_INFO_NULL, &host);
  MPI_Comm_rank(host, &comm->host_rank);
  MPI_Comm_size(host, &comm->host_size);
  comm->core_share = share_cores(host);
  MPI_Comm_free(&host);
  comm->hosts = comm->host_rank == 0;
  MPI_Allreduce(MPI_IN_PLACE, &comm->hosts, 1, MPI_INT, MPI_SUM, comm->mpi);
}

bool comm_open(struct comm *comm, MPI_Comm parent, lockstep_error *error) {
  *comm = (struct comm){
      .mpi = MPI_COMM_NULL, .size = 1, .hosts = 1, .host_size = 1, .message_limit = MESSAGE_LIMIT};
  if (parent == MPI_COMM_NULL) {
    comm->core_share = share_cores(MPI_COMM_NULL);
    return true;
  }
  int running = 0;
  MPI_Initialized(&running);
  if (!running) return refuse(error, "MPI is not running: call MPI_Init first, or pass MPI_COMM_NULL");
  MPI_Comm_dup(parent, &comm->mpi);
  /* No rank can recover from a broken network, and ending the job is better than hanging it. */
  MPI_Comm_set_errhandler(comm->mpi, MPI_ERRORS_ARE_FATAL);
  MPI_Comm_rank(comm->mpi, &comm->rank);
  MPI_Comm_size(comm->mpi, &comm->size);
  survey_hosts(comm);
  return true;
}

void comm_close(struct comm *comm) {
  if (comm->size > 0 && comm->mpi != MPI_COMM_NULL) MPI_Comm_free(&comm->mpi);
}

bool comm_agree(struct comm *comm, lockstep_error *error) {
  double lowest = failed(error) ? comm->size - comm->rank : 0;
  comm_max(comm, &lowest, 1);
  if (lowest == 0) return true;
  comm_broadcast(comm, comm->size - (int)lowest, error, sizeof *error);
  return false;
}

static int piece(const struct comm *comm, int64_t left) { return (int)least(left, comm->message_limit); }

static void account(struct comm *comm, double start, int64_t bytes) {
  comm->seconds += clock_now() - start;
  comm->bytes_sent += (double)bytes;
}

#ifdef MPICH
/* MPICH 4.0 crashes on a long MPI_Reduce in place when the root is not rank 0, so the root sends a copy. */
static void reduce_to(struct comm *comm, int root, char *values, int count, MPI_Datatype type, MPI_Op op) {
  int size = 0;
  MPI_Type_size(type, &size);
  double copy[1 << 15];
  for (int done = 0, length = 0; done < count; done += length) {
    length = (int)least(count - done, COUNT_OF(copy));
    char *part = values + (int64_t)done * size;
    if (root == comm->rank) memcpy(copy, part, (size_t)length * (size_t)size);
    MPI_Reduce(root == comm->rank ? (char *)copy : part, root == comm->rank ? part : nullptr, length, type,
               op, root, comm->mpi);
  }
}
#else
static void reduce_to(struct comm *comm, int root, char *values, int count, MPI_Datatype type, MPI_Op op) {
  MPI_Reduce(root == comm->rank ? MPI_IN_PLACE : values, root == comm->rank ? values : nullptr, count, type,
             op, root, comm->mpi);
}
#endif

static void reduce(struct comm *comm, int root, void *values, int64_t count, MPI_Datatype type, MPI_Op op) {
  if (comm->size == 1) return;
  double start = clock_now();
  int size = 0;
  MPI_Type_size(type, &size);
  for (int64_t done = 0; done < count; done += comm->message_limit) {
    char *part = (char *)values + done * size;
    int length = piece(comm, count - done);
    if (root == EVERY_RANK)
      MPI_Allreduce(MPI_IN_PLACE, part, length, type, op, comm->mpi);
    else
      reduce_to(comm, root, part, length, type, op);
  }
  account(comm, start, count * size);
}

void comm_sum(struct comm *comm, double *values, int64_t count) {
  reduce(comm, EVERY_RANK, values, count, MPI_DOUBLE, MPI_SUM);
}

void comm_max(struct comm *comm, double *values, int64_t count) {
  reduce(comm, EVERY_RANK, values, count, MPI_DOUBLE, MPI_MAX);
}

void comm_sum_floats(struct comm *comm, float *values, int64_t count) {
  reduce(comm, EVERY_RANK, values, count, MPI_FLOAT, MPI_SUM);
}

void comm_sum_integers(struct comm *comm, int64_t *values, int64_t count) {
  reduce(comm, EVERY_RANK, values, count, MPI_UINT64_T, MPI_SUM);
}

void comm_sum_to(struct comm *comm, int root, void *values, int64_t count, lockstep_precision precision) {
  reduce(comm, root, values, count, precision == LOCKSTEP_F32 ? MPI_FLOAT : MPI_DOUBLE, MPI_SUM);
}

void comm_broadcast(struct comm *comm, int root, void *bytes, int64_t count) {
  if (comm->size == 1) return;
  double start = clock_now();
  for (int64_t done = 0; done < count; done += comm->message_limit)
    MPI_Bcast((char *)bytes + done, piece(comm, count - done), MPI_BYTE, root, comm->mpi);
  account(comm, start, root == comm->rank ? count : 0);
}

void comm_gather_equal(struct comm *comm, const void *mine, int count, void *all) {
  if (comm->size == 1) {
    memcpy(all, mine, (size_t)count);
    return;
  }
  double start = clock_now();
  MPI_Allgather(mine, count, MPI_BYTE, all, count, MPI_BYTE, comm->mpi);
  account(comm, start, count);
}

void comm_gather(struct comm *comm, void *all, const int64_t *starts) {
  if (comm->size == 1) return;
  double start = clock_now();
  int counts[comm->size];
  int places[comm->size];
  /* MPI's offsets are ints, so go through the buffer one window at a time. */
  for (int64_t low = starts[0]; low < starts[comm->size]; low += comm->message_limit) {
    for (int rank = 0; rank < comm->size; rank++) {
      places[rank] = piece(comm, greatest(starts[rank] - low, 0));
      counts[rank] = piece(comm, greatest(starts[rank + 1] - low, 0)) - places[rank];
    }
    MPI_Allgatherv(MPI_IN_PLACE, 0, MPI_BYTE, (char *)all + low, counts, places, MPI_BYTE, comm->mpi);
  }
  account(comm, start, starts[comm->rank + 1] - starts[comm->rank]);
}

void comm_send(struct comm *comm, int to, const void *bytes, int64_t count) {
  double start = clock_now();
  for (int64_t done = 0; done < count; done += comm->message_limit)
    MPI_Send((const char *)bytes + done, piece(comm, count - done), MPI_BYTE, to, 0, comm->mpi);
  account(comm, start, count);
}

void comm_receive(struct comm *comm, int from, void *bytes, int64_t count) {
  double start = clock_now();
  for (int64_t done = 0; done < count; done += comm->message_limit)
    MPI_Recv((char *)bytes + done, piece(comm, count - done), MPI_BYTE, from, 0, comm->mpi,
             MPI_STATUS_IGNORE);
  account(comm, start, 0);
}
