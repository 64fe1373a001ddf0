#include "data/spool.h"

#include "base/numbers.h"
#include "base/temporary.h"
#include "data/import.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

constexpr int PARCEL = 4 << 20;

/* Folders are named after rank 0's random name and their host, so that hosts never share one. */
struct address {
  char random[8], host[HOST_NAME_MAX + 1];
};

static bool cannot_write(const struct spool *spool, lockstep_error *error) {
  return fail(error, "cannot write in the temporary folder %s: %s. TMPDIR chooses another", spool->folder,
              strerror(errno));
}

static bool make_first_folder(struct spool *spool, struct address *address, lockstep_error *error) {
  (void)snprintf(spool->folder, sizeof spool->folder, "%s/lockstep-XXXXXX", temporary_root());
  spool->owned = mkdtemp(spool->folder) != nullptr;
  if (!spool->owned) return cannot_write(spool, error);
  (void)snprintf(address->random, sizeof address->random, "%s", strrchr(spool->folder, '-') + 1);
  (void)gethostname(address->host, sizeof address->host - 1);
  return true;
}

/* Of the ranks that see no such folder, the one that makes it receives the copy. */
static bool find_folder(struct spool *spool, const struct address *first, lockstep_error *error) {
  char host[sizeof first->host] = "";
  (void)gethostname(host, sizeof host - 1);
  (void)snprintf(spool->folder, sizeof spool->folder, "%s/lockstep-%s%s", temporary_root(), first->random,
                 strcmp(host, first->host) == 0 ? "" : host);
  spool->owned = mkdir(spool->folder, S_IRWXU) == 0;
  struct stat status;
  return spool->owned ||
         (errno == EEXIST && lstat(spool->folder, &status) == 0 && status.st_uid == geteuid()) ||
         cannot_write(spool, error);
}

static void name_file(struct spool *spool) {
  (void)snprintf(spool->path, sizeof spool->path, "%s/rows.h5", spool->folder);
}

static bool copy_to_hosts(const struct spool *spool, struct comm *comm, lockstep_error *error) {
  struct pool pool = {};
  char *parcel = pool_array(&pool, char, PARCEL, error);
  FILE *file = spool->owned ? fopen(spool->path, comm->rank == 0 ? "re" : "wxe") : nullptr;
  if (spool->owned && !file) (void)cannot_write(spool, error);
  for (size_t bytes = 1; bytes > 0 && comm_agree(comm, error);) {
    bool reads = comm->rank == 0 && file;
    bytes = reads && !feof(file) && !ferror(file) ? fread(parcel, 1, PARCEL, file) : 0;
    if (reads && ferror(file)) (void)fail(error, "cannot read %s: %m", spool->path);
    comm_broadcast(comm, 0, &bytes, sizeof bytes);
    comm_broadcast(comm, 0, parcel, (int64_t)bytes);
    if (comm->rank > 0 && file && !ferror(file) && fwrite(parcel, 1, bytes, file) < bytes)
      (void)cannot_write(spool, error);
  }
  if (file && fclose(file)) (void)cannot_write(spool, error);
  pool_free(&pool);
  return comm_agree(comm, error);
}

bool spool_import(struct spool *spool, struct comm *comm, const char *const *paths, int count,
                  const lockstep_options *options, const struct schema *like, bool needs_labels,
                  lockstep_error *error) {
  struct address first = {};
  if (comm->rank == 0 && make_first_folder(spool, &first, error)) {
    name_file(spool);
    (void)import_text(paths, count, options, like, needs_labels, spool->path, error);
  }
  if (!comm_agree(comm, error)) return false;
  comm_broadcast(comm, 0, &first, sizeof first);
  if (comm->rank > 0 && find_folder(spool, &first, error)) name_file(spool);
  if (!comm_agree(comm, error)) return false;
  double receivers = comm->rank > 0 && spool->owned;
  comm_max(comm, &receivers, 1);
  return receivers == 0 || copy_to_hosts(spool, comm, error);
}

void spool_remove(struct spool *spool) {
  if (!spool->owned) return;
  (void)unlink(spool->path);
  (void)rmdir(spool->folder);
}
