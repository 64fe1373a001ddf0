#include "comm/relay.h"

#include "base/numbers.h"
#include "base/pool.h"
#include "base/temporary.h"

#include <fcntl.h>
#include <limits.h>
#include <stdlib.h>
#include <unistd.h>

/* The file has no name, so it goes when the process does. */
static FILE *open_spool() {
  char path[PATH_MAX];
  (void)snprintf(path, sizeof path, "%s/lockstep-XXXXXX", temporary_root());
  int descriptor = mkostemp(path, O_CLOEXEC);
  return descriptor < 0 || unlink(path) ? nullptr : fdopen(descriptor, "w+");
}

static void spool_failed(lockstep_error *error) {
  (void)fail(error, "cannot keep a temporary file in %s, which TMPDIR can change: %m", temporary_root());
}

void relay_put(struct relay *relay, const void *bytes, int64_t count, lockstep_error *error) {
  if (failed(error) || count == 0) return;
  if (relay->comm->rank == 0) {
    relay->take(relay->context, bytes, count, error);
    return;
  }
  if (!relay->spool) relay->spool = open_spool();
  if (!relay->spool || !fwrite(&count, sizeof count, 1, relay->spool) ||
      !fwrite(bytes, (size_t)count, 1, relay->spool)) {
    spool_failed(error);
    return;
  }
  relay->pieces++;
  relay->largest = greatest(relay->largest, count);
}

/* Each piece follows its size, and a size of 0 ends a rank's turn. */
static void send_pieces(struct relay *relay, char *buffer, lockstep_error *error) {
  int64_t count = 0;
  comm_receive(relay->comm, 0, &count, sizeof count); /* or small pieces would pile up on rank 0 */
  for (int64_t piece = 0; relay->spool && piece < relay->pieces; piece++) {
    if (!fread(&count, sizeof count, 1, relay->spool) || !fread(buffer, (size_t)count, 1, relay->spool)) {
      spool_failed(error);
      break;
    }
    comm_send(relay->comm, 0, &count, sizeof count);
    comm_send(relay->comm, 0, buffer, count);
  }
  comm_send(relay->comm, 0, &(int64_t){}, sizeof count);
}

static void receive_pieces(struct relay *relay, int rank, char *buffer, lockstep_error *error) {
  int64_t count = 0;
  comm_send(relay->comm, rank, &count, sizeof count);
  for (;;) {
    comm_receive(relay->comm, rank, &count, sizeof count);
    if (count == 0) return;
    comm_receive(relay->comm, rank, buffer, count);
    relay_put(relay, buffer, count, error);
  }
}

bool relay_finish(struct relay *relay, lockstep_error *error) {
  struct comm *comm = relay->comm;
  if (relay->spool && fseek(relay->spool, 0, SEEK_SET)) spool_failed(error);
  double largest = (double)relay->largest;
  comm_max(comm, &largest, 1);
  struct pool pool = {};
  char *buffer = pool_array(&pool, char, (int64_t)largest, error);
  if (comm_agree(comm, error)) {
    if (comm->rank > 0) send_pieces(relay, buffer, error);
    for (int rank = 1; comm->rank == 0 && rank < comm->size; rank++)
      receive_pieces(relay, rank, buffer, error);
  }
  pool_free(&pool);
  if (relay->spool) (void)fclose(relay->spool);
  relay->spool = nullptr;
  return comm_agree(comm, error);
}
