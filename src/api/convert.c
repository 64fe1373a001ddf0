#include "api/shard_files.h"
#include "base/numbers.h"
#include "base/options.h"
#include "data/import.h"
#include "data/open.h"
#include "io/store.h"
#include "objective/model_file.h"

/* HDF5 input streams through this much memory unless the user says otherwise. */
constexpr int DEFAULT_MEMORY = 256 << 20;
constexpr int IDS_AT_ONCE = 1 << 16;

struct conversion {
  struct pool pool, ids;
  struct comm alone;
  struct shard_files files;
  struct row_source source;
  lockstep_options options;
  const struct schema *like; /* that of the model or of the example, or null */
  lockstep_model *model;
  lockstep_data *example, *data;
  struct import *import;
  int block; /* of `data`: the one last read */
};

static bool read_shard(void *context, int64_t first, int64_t limit, struct row_piece *piece,
                       lockstep_error *error) {
  struct conversion *job = context;
  struct shard *shard = &job->data->shard;
  if (!first) job->block = 0;
  while (shard->block_starts[job->block + 1] <= first) job->block++;
  const row_block *block = shard_block_in_turn(shard, job->block, error);
  if (!block) return false;
  int64_t skipped = first - shard->block_starts[job->block];
  row_block *rows = &piece->rows;
  *rows = *block;
  rows->count = least(least(limit, IDS_AT_ONCE), block->count - skipped);
  if (rows->starts)
    rows->starts += skipped;
  else
    rows->values =
        (const char *)rows->values + (size_t)(skipped * rows->columns) * precision_bytes(rows->precision);
  if (rows->labels) rows->labels += skipped;
  if (rows->weights) rows->weights += skipped;
  if (rows->offsets) rows->offsets += skipped;
  pool_free(&job->ids);
  if (shard->identified) piece->ids = shard_ids(shard, first, rows->count, &job->ids, error);
  return !failed(error);
}

static bool open_hdf5(struct conversion *job, const char *const *paths, int count, lockstep_error *error) {
  if (job->like)
    return refuse(
        error, "--like applies to text, .npy and IDX files; HDF5 files are matched to a model as they are");
  if (!data_open(MPI_COMM_NULL, paths, count, &job->options, DATA_AS_IS, nullptr, &job->data, error))
    return false;
  const struct shard *shard = &job->data->shard;
  job->source = (struct row_source){.rows = shard->total_rows,
                                    .columns = shard->schema.columns,
                                    .precision = shard->precision,
                                    .stored = element_of(shard->precision),
                                    .sparse = shard->sparse,
                                    .labelled = shard->labelled,
                                    .weighted = shard->weighted,
                                    .offset = shard->offset,
                                    .identified = shard->identified,
                                    .names = shard->schema.names,
                                    .label_count = shard->schema.class_count,
                                    .label_names = shard->schema.class_names,
                                    .recipe = shard->schema.recipe,
                                    .loss = shard->schema.loss,
                                    .read = read_shard,
                                    .context = job};
  return true;
}

static bool open_like(struct conversion *job, const char *like, lockstep_error *error) {
  lockstep_options plain = lockstep_default_options();
  plain.memory = job->options.memory;
  if (store_is(like, MODEL_KIND)) {
    job->model = model_load(&job->alone, like, error);
    if (job->model) job->like = &job->model->schema;
  } else if (data_open(MPI_COMM_NULL, &like, 1, &plain, DATA_AS_IS, nullptr, &job->example, error)) {
    job->like = &job->example->shard.schema;
  }
  return job->like;
}

static bool name_outputs(struct conversion *job, const char *const *paths, int count, const char *like,
                         int shards, lockstep_error *error) {
  const lockstep_options *options = &job->options;
  const char *others[] = {like,       options->y, options->weights, options->offset, options->exposure,
                          options->id};
  const char **inputs = pool_array(&job->pool, const char *, count + COUNT_OF(others), error);
  for (int index = 0; inputs && index < count + COUNT_OF(others); index++)
    inputs[index] = index < count ? paths[index] : others[index - count];
  return inputs && shard_files_name(&job->files, options, shards, 1, inputs, count + COUNT_OF(others), error);
}

static bool convert(struct conversion *job, const char *const *given, int given_count, const char *like,
                    int shards, lockstep_error *error) {
  int count = 0;
  const char *const *paths = (const char *const *)paths_expand(&job->pool, given, given_count, &count, error);
  if (paths && !count) return refuse(error, "there is no file to convert");
  if (!paths || !name_outputs(job, paths, count, like, shards, error) ||
      (like && !open_like(job, like, error)))
    return false;
  bool opened = !import_wanted(paths[0], &job->options, job->like)
                    ? open_hdf5(job, paths, count, error)
                    : import_open(&job->import, paths, count, &job->options, job->like, job->files.paths[0],
                                  job->files.count == 1, &job->source, error);
  return opened && shard_files_write(&job->files, &job->alone, &job->source, &job->options, error);
}

lockstep_status lockstep_convert(MPI_Comm comm, const char *const *paths, int path_count, const char *like,
                                 int shards, const lockstep_options *options, lockstep_error *error) {
  error_clear(error);
  struct comm ranks;
  if (!comm_open(&ranks, comm, error)) return error->status;
  struct conversion job = {.options = *options};
  if (!options->memory) job.options.memory = DEFAULT_MEMORY;
  if (ranks.rank == 0 && options_check(options, error) && comm_open(&job.alone, MPI_COMM_NULL, error)) {
    convert(&job, paths, path_count, like, shards, error);
    comm_close(&job.alone);
  }
  import_close(job.import);
  lockstep_data_free(job.data);
  lockstep_data_free(job.example);
  lockstep_model_free(job.model);
  pool_free(&job.files.pool);
  pool_free(&job.ids);
  pool_free(&job.pool);
  comm_agree(&ranks, error);
  comm_close(&ranks);
  return error->status;
}
