/* The life of a data set's handle. */
#include "data/open.h"

#include "base/clock.h"
#include "comm/threads.h"
#include "data/load.h"
#include "data/memory.h"
#include "data/wrap.h"

/* Null on failure, on which the ranks have agreed. */
static lockstep_data *begin(MPI_Comm parent, const lockstep_options *options, const struct schema *like,
                            lockstep_error *error) {
  struct comm comm;
  if (!comm_open(&comm, parent, error)) return nullptr;
  struct pool pool = {};
  lockstep_data *data = pool_array(&pool, lockstep_data, 1, error);
  int32_t *block_starts = pool_array(&pool, int32_t, 2, error);
  if (!comm_agree(&comm, error)) {
    pool_free(&pool);
    comm_close(&comm);
    return nullptr;
  }
  data->comm = comm;
  data->shard = (struct shard){.schema = {.loss = options->loss},
                               .in_order = true,
                               .block_count = 1,
                               .block_starts = block_starts,
                               .memory = memory_limit(&comm, options),
                               .load_seconds = -clock_now(),
                               .pool = pool,
                               .threads = thread_count(&comm, options)};
  if (like) (void)schema_copy(&data->shard.schema, like, error);
  return data;
}

static bool finish(lockstep_data **data, lockstep_error *error) {
  struct shard *shard = &(*data)->shard;
  if (!shard->stream) shard->block_starts[1] = shard->rows;
  shard->load_seconds += clock_now();
  if (comm_agree(&(*data)->comm, error)) return true;
  lockstep_data_free(*data);
  *data = nullptr;
  return false;
}

bool data_open(MPI_Comm parent, const char *const *paths, int path_count, const lockstep_options *options,
               enum data_purpose purpose, const struct schema *like, lockstep_data **data,
               lockstep_error *error) {
  *data = begin(parent, options, like, error);
  if (!*data) return false;
  (void)shard_load(&(*data)->shard, &(*data)->comm, paths, path_count, options, purpose, error);
  return finish(data, error);
}

bool data_wrap(MPI_Comm parent, const lockstep_rows *rows, const lockstep_options *options,
               const struct schema *like, bool unscanned, lockstep_data **data, lockstep_error *error) {
  *data = begin(parent, options, like, error);
  if (!*data) return false;
  (void)shard_wrap(&(*data)->shard, &(*data)->comm, rows, options, like ? DATA_TO_APPLY : DATA_TO_TRAIN,
                   unscanned, error);
  return finish(data, error);
}

void lockstep_data_free(lockstep_data *data) {
  if (!data) return;
  shard_unload(&data->shard);
  comm_close(&data->comm);
  pool_free(&data->shard.schema.pool);
  pool_free(&data->shard.pool);
}
