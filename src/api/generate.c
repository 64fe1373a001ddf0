#include "api/shard_files.h"
#include "base/options.h"
#include "comm/threads.h"
#include "data/synthetic.h"

lockstep_status lockstep_generate(MPI_Comm comm, const lockstep_synthetic *shape, int shards,
                                  const lockstep_options *options, lockstep_error *error) {
  error_clear(error);
  struct comm ranks;
  if (!comm_open(&ranks, comm, error)) return error->status;
  struct shard_files files = {};
  struct row_source source = {};
  if (options_check(options, error) &&
      shard_files_name(&files, options, shards, ranks.size, nullptr, 0, error))
    synthetic_open(&source, &files.pool, shape, options, thread_count(&ranks, options), error);
  if (comm_agree(&ranks, error)) shard_files_write(&files, &ranks, &source, options, error);
  pool_free(&files.pool);
  comm_close(&ranks);
  return error->status;
}
