/* The output of convert and generate: one data file, or several shards that appear together. */
#ifndef API_SHARD_FILES_H
#define API_SHARD_FILES_H

#include "base/pool.h"
#include "comm/comm.h"
#include "io/data_file.h"

constexpr int MOST_SHARDS = 10000;

struct shard_files {
  struct pool pool;
  int count;
  char **paths; /* [count] */
  bool replace;
};

/* Local. Names the files after options->output and checks that they can be written. With `shards` 0 there is
 * one file, or one for each of `ranks` if the name holds "{rank}". The caller frees files->pool. */
bool shard_files_name(struct shard_files *files, const lockstep_options *options, int shards, int ranks,
                      const char *const *inputs, int input_count, lockstep_error *error);

/* Collective. Each shard gets an equal share of the rows, and each rank writes a run of shards. */
bool shard_files_write(struct shard_files *files, struct comm *comm, const struct row_source *source,
                       const lockstep_options *options, lockstep_error *error);

#endif
