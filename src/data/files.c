/* Finding rows among the files, and sharing them out among the ranks. */
#include "data/files.h"

#include "base/numbers.h"
#include "data/share.h"

#include <inttypes.h>

constexpr int OPEN_LIMIT = 16;

static void close_part(struct files *files, struct part *part) {
  if (!part->source) return;
  source_close(part->source);
  pool_free(&part->pool);
  part->source = nullptr;
  part->column_map = nullptr;
  files->open_count--;
}

struct source *files_source(struct files *files, struct part *part, bool thorough, lockstep_error *error) {
  if (part->source) return part->source;
  /* Streaming visits the files in a circle, where closing the oldest would close every one. */
  if (files->open_count == OPEN_LIMIT) close_part(files, files->newest);
  part->source = source_open(part->path, part->name, &files->choice, thorough, error);
  if (!part->source) return nullptr;
  files->open_count++;
  files->newest = part;
  struct source_shape shape = source_shape(part->source);
  if (thorough || (shape.rows == part->shape.rows && shape.values == part->shape.values &&
                   shape.columns == part->shape.columns && shape.sparse == part->shape.sparse &&
                   shape.text_labels == part->shape.text_labels))
    return part->source;
  close_part(files, part);
  (void)refuse(error, "%s changed while it was being read, or differs between hosts", part->name);
  return nullptr;
}

void files_close_sources(struct files *files) {
  for (int i = 0; i < files->count; i++) close_part(files, &files->parts[i]);
}

struct part *files_part(const struct files *files, int64_t row) {
  int low = 0;
  for (int high = files->count - 1; low < high;) {
    int middle = (low + high + 1) / 2;
    if (files->parts[middle].first_row <= row)
      low = middle;
    else
      high = middle - 1;
  }
  return &files->parts[low];
}

static bool values_before(struct files *files, struct part *part, int64_t row, int64_t *values,
                          lockstep_error *error) {
  *values = row == part->shape.rows ? part->shape.values : row * part->shape.columns;
  if (!part->shape.sparse || row == 0 || row == part->shape.rows) return true;
  struct source *source = files_source(files, part, false, error);
  return source && source_values_before(source, row, files->threads, values, error);
}

bool files_count_values(struct files *files, int64_t first, int64_t end, int64_t *values,
                        lockstep_error *error) {
  *values = 0;
  if (first == end) return true;
  struct part *head = files_part(files, first);
  struct part *tail = files_part(files, end - 1);
  int64_t before = 0;
  if (!values_before(files, head, first - head->first_row, &before, error) ||
      !values_before(files, tail, end - tail->first_row, values, error))
    return false;
  *values += tail->first_value - head->first_value - before;
  return *values >= 0 ||
         refuse(error, "%s: the sparse matrix's indptr falls between rows %" PRId64 " and %" PRId64,
                head->name, first - head->first_row, end - head->first_row);
}

/* The first row before which there is `work` to do, counting one for each value and each row. */
static int64_t row_at_work(struct files *files, int64_t work, lockstep_error *error) {
  struct part *part = files->parts;
  while (part + 1 < files->parts + files->count && part[1].first_value + part[1].first_row <= work) part++;
  work -= part->first_value + part->first_row;
  int64_t low = 0;
  for (int64_t high = work ? part->shape.rows : 0; low < high;) {
    int64_t middle = (low + high) / 2;
    int64_t values = 0;
    if (!values_before(files, part, middle, &values, error)) break;
    if (values + middle < work)
      low = middle + 1;
    else
      high = middle;
  }
  return part->first_row + low;
}

bool files_partition(struct shard *shard, struct comm *comm, lockstep_error *error) {
  struct files *files = shard->files;
  int64_t first = share_start(shard->total_rows, comm->size, comm->rank);
  if (files->per_rank)
    first = files->parts[(ptrdiff_t)files->count / comm->size * comm->rank].first_row;
  else if (shard->sparse)
    first = row_at_work(files, share_start(shard->total_values + shard->total_rows, comm->size, comm->rank),
                        error);
  int64_t bytes = 0;
  int64_t *firsts = share_bytes(comm, &files->pool, &first, sizeof first, &bytes, error);
  if (!firsts) return false;
  /* A falling indptr can disorder them. Whoever then reads those rows says where it falls. */
  for (int rank = 1; rank < comm->size; rank++) firsts[rank] = greatest(firsts[rank], firsts[rank - 1]);
  shard->first_row = firsts[comm->rank];
  int64_t rows =
      (comm->rank + 1 < comm->size ? firsts[comm->rank + 1] : shard->total_rows) - shard->first_row;
  if (rows > ROW_LIMIT)
    (void)refuse(error, "%s: one rank would hold %" PRId64 " rows, and the limit is %d: use more ranks",
                 files->labels.name, rows, ROW_LIMIT);
  shard->rows = (int32_t)least(rows, ROW_LIMIT);
  return comm_agree(comm, error);
}
