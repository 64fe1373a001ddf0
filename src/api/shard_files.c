#include "api/shard_files.h"

#include "base/note.h"
#include "base/numbers.h"
#include "data/open.h"
#include "io/output.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

/* "data.h5" gives "data-0007.h5", so that a shell's wildcard lists the shards in order. */
static char *shard_path(struct pool *pool, const char *output, int index, lockstep_error *error) {
  if (strstr(output, "{rank}")) return path_for_rank(pool, output, index, error);
  const char *name = strrchr(output, '/') ? strrchr(output, '/') + 1 : output;
  const char *extension = strrchr(name, '.') ? strrchr(name, '.') : strchr(name, '\0');
  size_t size = strlen(output) + 16;
  char *path = pool_take(pool, 1, size, error);
  if (path) (void)snprintf(path, size, "%.*s-%04d%s", (int)(extension - output), output, index, extension);
  return path;
}

bool shard_files_name(struct shard_files *files, const lockstep_options *options, int shards, int ranks,
                      const char *const *inputs, int input_count, lockstep_error *error) {
  const char *output = options->output;
  if (!output) return refuse(error, "name the output with -o FILE.h5");
  if (shards < 0 || shards > MOST_SHARDS) return refuse(error, "--shards must be from 1 to %d", MOST_SHARDS);
  if (!shards && strstr(output, "{rank}")) shards = ranks;
  *files = (struct shard_files){.count = shards ? shards : 1, .replace = options->force};
  files->paths = pool_array(&files->pool, char *, files->count, error);
  for (int index = 0; !failed(error) && index < files->count; index++) {
    char *path =
        shards ? shard_path(&files->pool, output, index, error) : pool_text(&files->pool, output, error);
    if (path && output_check(path, files->replace, inputs, input_count, error)) files->paths[index] = path;
  }
  const char *beyond = shards && !failed(error) ? shard_path(&files->pool, output, shards, error) : nullptr;
  if (beyond && !access(beyond, F_OK))
    return refuse(error, "%s is left from a larger set of shards and would pass for one of these; remove it",
                  beyond);
  return !failed(error);
}

static void report(const struct shard_files *files, const struct row_source *source,
                   const lockstep_options *options) {
  bool several = files->count > 1;
  note(options, "wrote %" PRId64 " rows x %d columns (%s, %s) to %s%s%s", source->rows, source->columns,
       source->sparse ? "sparse" : "dense", source->precision == LOCKSTEP_F32 ? "float32" : "float64",
       files->paths[0], several ? " ... " : "", several ? files->paths[files->count - 1] : "");
}

bool shard_files_write(struct shard_files *files, struct comm *comm, const struct row_source *source,
                       const lockstep_options *options, lockstep_error *error) {
  /* Rounding up gives a lone file to rank 0, and shard r to rank r when the counts are equal. */
  int first = (int)divide_up((int64_t)files->count * comm->rank, comm->size);
  int count = (int)divide_up((int64_t)files->count * (comm->rank + 1), comm->size) - first;
  struct output *outputs = pool_array(&files->pool, struct output, count, error);
  struct data_part *parts = pool_array(&files->pool, struct data_part, count, error);
  for (int index = 0; !failed(error) && index < count; index++) {
    const char *path = files->paths[first + index];
    int64_t start = share_start(source->rows, files->count, first + index);
    parts[index] = (struct data_part){
        .path = outputs[index].temporary,
        .name = path,
        .lasting = true,
        .first = start,
        .rows = share_start(source->rows, files->count, first + index + 1) - start,
    };
    output_begin(&outputs[index], path, files->replace, error);
  }
  if (!failed(error)) data_file_measure(source, parts, count, error);
  for (int index = 0; !failed(error) && index < count; index++) data_file_write(source, &parts[index], error);

  comm_agree(comm, error);
  for (int index = 0; outputs && index < count; index++) output_end(&outputs[index], error);
  if (!comm_agree(comm, error)) return false;
  if (comm->rank == 0) report(files, source, options);
  return true;
}
