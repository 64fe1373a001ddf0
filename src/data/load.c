/* From paths to a shard: headers, then labels, whose faults are quick to find, and last the features. */
#include "data/load.h"

#include "base/note.h"
#include "base/numbers.h"
#include "data/datasets.h"
#include "data/import.h"
#include "data/memory.h"
#include "data/share.h"
#include "data/space.h"
#include "data/spool.h"
#include "data/stream.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

constexpr int LABEL_SLAB = 1 << 17;

struct loading {
  struct shard *shard;
  struct files *files;
  struct comm *comm;
  const lockstep_options *options;
  const struct schema *like;
  bool once; /* the rows get a single pass */
  char **paths;
  int32_t path_count;
};

/* Rank 0 alone reads the lists. */
static bool list_paths(struct loading *loading, const char *const *paths, int count, lockstep_error *error) {
  struct pool pool = {};
  int listed = 0;
  char **list = loading->comm->rank == 0 ? paths_expand(&pool, paths, count, &listed, error) : nullptr;
  loading->paths =
      share_words(loading->comm, &loading->files->pool, list, listed, &loading->path_count, error);
  pool_free(&pool);
  return loading->paths != nullptr;
}

static bool name_parts(struct loading *loading, lockstep_error *error) {
  struct files *files = loading->files;
  int count = loading->path_count;
  files->per_rank = strstr(loading->paths[0], "{rank}") != nullptr;
  for (int i = 0; i < count; i++)
    if ((strstr(loading->paths[i], "{rank}") != nullptr) != files->per_rank)
      return refuse(error, "either every path has {rank} or none does, but %s and %s differ",
                    loading->paths[0], loading->paths[i]);
  int64_t total = files->per_rank ? (int64_t)count * loading->comm->size : count;
  files->parts = pool_array(&files->pool, struct part, total, error);
  for (; files->count < total && !failed(error); files->count++) {
    struct part *part = &files->parts[files->count];
    const char *path = loading->paths[files->count % count];
    part->path = part->name =
        files->per_rank ? path_for_rank(&files->pool, path, files->count / count, error) : path;
  }
  char name[512];
  const char *first = strcmp(loading->paths[0], "-") == 0 ? "standard input" : loading->paths[0];
  (void)snprintf(name, sizeof name, count > 1 ? "%.400s (with %d more files)" : "%.400s", first, count - 1);
  files->labels.name = pool_text(&files->pool, name, error);
  return !failed(error);
}

/* The first file decides, and rank 0 alone looks at it. */
static bool is_imported(const struct loading *loading) {
  bool imported = loading->comm->rank == 0 && !loading->files->per_rank &&
                  import_wanted(loading->paths[0], loading->options, loading->like);
  comm_broadcast(loading->comm, 0, &imported, sizeof imported);
  return imported;
}

static bool check_hdf5_options(const lockstep_options *options, const char *name, lockstep_error *error) {
  const struct {
    bool given;
    const char *option;
  } for_text[] = {{options->drop != nullptr, "--drop"},
                  {options->categorical != nullptr, "--categorical"},
                  {options->hash != 0, "--hash"},
                  {options->divide > 0 && options->divide != 1, "--divide"}};
  for (int i = 0; i < COUNT_OF(for_text); i++)
    if (for_text[i].given)
      return refuse(error, "%s does not apply to the HDF5 matrix in %s", for_text[i].option, name);
  return true;
}

static bool survey_hdf5(const struct loading *loading, lockstep_error *error) {
  struct files *files = loading->files;
  if (loading->like || check_hdf5_options(loading->options, files->labels.name, error))
    (void)datasets_choose(&files->choice, loading->options, loading->shard->schema.recipe, &files->pool,
                          error);
  return comm_agree(loading->comm, error) &&
         files_survey(loading->shard, loading->comm, loading->options, loading->like, error);
}

/* Any other format is converted to one HDF5 file, which has no name once every rank has it open. */
static bool survey_imported(const struct loading *loading, lockstep_error *error) {
  struct files *files = loading->files;
  struct spool spool = {};
  if (spool_import(&spool, loading->comm, (const char *const *)loading->paths, loading->path_count,
                   loading->options, loading->like, files->choice.needs_labels, error)) {
    files->count = 1;
    files->temporary = true;
    files->parts[0] =
        (struct part){.path = pool_text(&files->pool, spool.path, error), .name = files->labels.name};
    if (!failed(error)) (void)files_source(files, files->parts, true, error);
  }
  bool open = comm_agree(loading->comm, error);
  spool_remove(&spool);
  return open && files_survey(loading->shard, loading->comm, loading->options, loading->like, error);
}

/* Counts this rank's labels. Those of a resident shard stay in the space. */
static bool count_labels(struct shard *shard, bool resident, struct row_space *space, lockstep_error *error) {
  struct pool scratch = {};
  struct row_space slab = {};
  int64_t length = resident ? shard->rows : least(shard->rows, LABEL_SLAB);
  if (!resident) space = &slab;
  (void)space_take_labels(space, shard, length, resident ? &shard->pool : &scratch, error);
  for (int64_t done = 0; done < shard->rows && !failed(error); done += length) {
    row_block rows = space_rows(space, least(length, shard->rows - done), 0);
    if (files_read_labels(shard, shard->first_row + done, rows.count, space, 0, error))
      (void)labels_count(&shard->files->labels, shard->schema.loss, &rows, error);
  }
  pool_free(&scratch);
  return !failed(error);
}

/* True if every label was counted, and the classes turned out to be 0, 1, 2 and so on. */
static bool labels_are_encoded(const struct shard *shard, const struct row_space *space) {
  const struct labels *labels = &shard->files->labels;
  if (labels->purpose != DATA_TO_TRAIN || labels->may_be_missing || labels->text || space->weights)
    return false;
  for (int32_t class = 0; class < shard->schema.class_count; ++class)
    if (!shard->schema.class_values || shard->schema.class_values[class] != class) return false;
  return true;
}

static bool read_resident(struct shard *shard, struct row_space *space, int64_t values,
                          lockstep_error *error) {
  struct files *files = shard->files;
  if (!space_take_labels(space, shard, shard->rows, &shard->pool, error) ||
      !space_take_features(space, shard, shard->rows, values, &shard->pool, error) ||
      !files_read_rows(shard, shard->first_row, shard->rows, space, 0, error))
    return false;
  if (!labels_are_encoded(shard, space))
    labels_encode(&files->labels, &shard->schema, shard->rows, space->labels, space->weights, files->threads);
  shard->resident = space_rows(space, shard->rows, shard->schema.columns);
  if (!files->temporary || !shard->identified) files_close_sources(files);
  return true;
}

static bool check_model_fits(const struct loading *loading, lockstep_error *error) {
  const struct schema *schema = &loading->shard->schema;
  const struct labels *labels = &loading->files->labels;
  char model[600];
  (void)snprintf(model, sizeof model, "%s: a model of %d columns x %d outputs", labels->name, schema->columns,
                 schema_outputs(schema));
  return labels->purpose != DATA_TO_TRAIN ||
         memory_check_model(loading->comm, loading->shard->memory,
                            (double)schema->columns * schema_outputs(schema), model, error);
}

/* `bytes` is 0 on a rank whose rows would fit. */
static void announce_streaming(const struct loading *loading, int64_t bytes) {
  struct shard *shard = loading->shard;
  double figures[] = {shard->stream ? (double)bytes : 0, shard->stream ? shard->block_count : 0};
  comm_max(loading->comm, figures, COUNT_OF(figures));
  shard->streaming = figures[1] > 0;
  if (figures[0] > 0 && loading->comm->rank == 0 && loading->files->labels.purpose != DATA_AS_IS)
    note(loading->options,
         "streaming %s in %.0f blocks: a rank's %.4g MB of rows do not fit in %.4g MB of memory%s",
         loading->files->labels.name, figures[1], figures[0] / 1e6, (double)shard->memory / 1e6,
         figures[0] < (double)shard->memory ? " beside the rest of the run" : "");
}

/* Once the labels are settled, which fixes the size of the model. */
static int64_t cede_to_method(const struct loading *loading) {
  const struct shard *shard = loading->shard;
  if (loading->files->labels.purpose != DATA_TO_TRAIN) return 0;
  int64_t bytes = memory_for_method(&shard->schema, loading->options);
  if (bytes > shard->memory && loading->comm->rank == 0)
    note(loading->options,
         "the method keeps about %.4g MB for a model this large, beyond the %.4g MB of memory",
         (double)bytes / 1e6, (double)shard->memory / 1e6);
  return memory_ceded(shard->memory, bytes);
}

/* Rows that only --memory keeps out will lie in the page cache. */
static int64_t room_to_stream(const struct loading *loading, int64_t room) {
  const struct shard *shard = loading->shard;
  bool cached = shard->held_bytes <= memory_for_rows(memory_share(loading->comm));
  int64_t block = cached ? stream_cached_bytes(shard) : 0;
  return block ? least(room, 2 * block) : room;
}

static bool read_shard(const struct loading *loading, lockstep_error *error) {
  struct shard *shard = loading->shard;
  int64_t values = 0;
  if (shard->sparse)
    (void)files_count_values(loading->files, shard->first_row, shard->first_row + shard->rows, &values,
                             error);
  int64_t bytes = shard->held_bytes = space_bytes(shard, shard->rows, values);
  int64_t room = memory_for_rows(shard->memory);
  int64_t passing = loading->once && bytes <= room ? stream_passing_bytes(shard) : 0;
  bool resident = bytes <= room && !passing;
  struct row_space space = {};
  if (!failed(error)) (void)count_labels(shard, resident, &space, error);
  if (labels_settle(&loading->files->labels, loading->comm, loading->options, shard, error) &&
      check_model_fits(loading, error)) {
    int64_t ceded = cede_to_method(loading);
    room -= ceded;
    (void)(resident && bytes <= room
               ? read_resident(shard, &space, values, error)
               : stream_open(shard, passing ? 2 * passing : room_to_stream(loading, room), !passing, error));
    shard->held_bytes += ceded;
  }
  if (!comm_agree(loading->comm, error)) return false;
  announce_streaming(loading, bytes > room ? bytes : 0);
  return true;
}

bool shard_load(struct shard *shard, struct comm *comm, const char *const *paths, int path_count,
                const lockstep_options *options, enum data_purpose purpose, lockstep_error *error) {
  struct files *files = shard->files = pool_array(&shard->pool, struct files, 1, error);
  if (!comm_agree(comm, error)) return false;
  bool once = purpose == DATA_TO_APPLY_ONCE && options->device != LOCKSTEP_CUDA;
  bool every_row = purpose == DATA_TO_APPLY_ONCE || purpose == DATA_AS_IS;
  if (purpose == DATA_TO_APPLY_ONCE) purpose = DATA_TO_APPLY;
  files->threads = shard->threads;
  files->labels.purpose = purpose;
  files->labels.may_be_missing = purpose != DATA_TO_TRAIN || options->missing == LOCKSTEP_MISSING_DROP;
  files->choice.needs_labels = purpose == DATA_TO_TRAIN;
  shard->in_order = purpose != DATA_TO_TRAIN;
  struct loading loading = {.shard = shard,
                            .files = files,
                            .comm = comm,
                            .options = options,
                            .once = once,
                            .like = purpose == DATA_TO_APPLY ? &shard->schema : nullptr};
  if (list_paths(&loading, paths, path_count, error)) (void)name_parts(&loading, error);
  if (!comm_agree(comm, error) || !(is_imported(&loading) ? survey_imported : survey_hdf5)(&loading, error) ||
      !files_partition(shard, comm, error) ||
      (!files->temporary && !gaps_settle(shard, comm, options, every_row, error)) ||
      !read_shard(&loading, error))
    return false;
  shard->in_order |= !shard->streaming;
  return true;
}

void shard_unload(struct shard *shard) {
  stream_close(shard->stream);
  if (!shard->files) return;
  files_close_sources(shard->files);
  labels_free(&shard->files->labels);
  pool_free(&shard->files->pool);
}
