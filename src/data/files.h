/* The files of a data set as one sequence of global rows. */
#ifndef DATA_FILES_H
#define DATA_FILES_H

#include "data/gaps.h"
#include "data/labels.h"
#include "io/source.h"

struct part {
  const char *path, *name; /* the name is for messages */
  struct source_shape shape;
  int64_t first_row, first_value; /* in the data set */
  bool by_name;                   /* its columns differ from the schema's, and their names say how */
  /* While this rank has it open: */
  struct source *source;
  struct pool pool;
  int32_t *column_map; /* [shape.columns]: the schema's column or -1; null if they are the same */
};

struct files {
  struct pool pool;
  struct part *parts; /* [count] */
  int count;
  bool per_rank;  /* every rank has count / ranks files that only it may be able to see */
  bool temporary; /* the one file has been deleted, and lasts while it is open */
  struct source_choice choice;
  struct labels labels;
  struct gaps gaps;
  int threads;
  int open_count;
  struct part *newest; /* of the open ones */
};

/* Collective. Reads each file's header on one rank, checks that the files belong together and suit the model,
 * and describes the data set in the shard. The parts have their paths. */
bool files_survey(struct shard *shard, struct comm *comm, const lockstep_options *options,
                  const struct schema *like, lockstep_error *error);

/* Collective. Gives this rank its range of rows. */
bool files_partition(struct shard *shard, struct comm *comm, lockstep_error *error);

/* The rest are local, and count rows over the whole data set. */

/* Opens a part unless it is open, and may close another. Null on failure. */
struct source *files_source(struct files *files, struct part *part, bool thorough, lockstep_error *error);
void files_close_sources(struct files *files);

/* The part that holds a row. */
struct part *files_part(const struct files *files, int64_t row);

/* At least as many as the values in the rows [first, end). */
bool files_count_values(struct files *files, int64_t first, int64_t end, int64_t *values,
                        lockstep_error *error);

/* Each reads and checks rows, and puts them in the space from its row `place` on. Labels come as they are
 * given, with the weights and offsets that the space has room for. */
bool files_read_labels(struct shard *shard, int64_t first, int64_t count, const struct row_space *space,
                       int64_t place, lockstep_error *error);
bool files_read_rows(struct shard *shard, int64_t first, int64_t count, const struct row_space *space,
                     int64_t place, lockstep_error *error);

#endif
