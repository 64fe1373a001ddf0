#include "api/shard_files.h"
#include "base/options.h"
#include "comm/threads.h"
#include "data/synthetic.h"

lockstep_status lockstep_generate(MPI_Comm parent, const lockstep_synthetic *shape, int shards,
                                  const lockstep_options *options, lockstep_error *error) {
  error_clear(error);
  struct comm comm;
  if (!comm_open(&comm, parent, error)) return error->status;
  struct shard_files files = {0};
  struct row_source source = {0};
  if (options_check(options, error) && shard_files_name(&files, options, shards, comm.size, NULL, 0, error))
    synthetic_open(&source, &files.pool, shape, options, thread_count(&comm, options), error);
  if (comm_agree(&comm, error)) shard_files_write(&files, &comm, &source, options, error);
  pool_free(&files.pool);
  comm_close(&comm);
  return error->status;
}
