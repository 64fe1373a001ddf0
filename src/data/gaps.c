#include "data/gaps.h"

#include "base/note.h"
#include "base/numbers.h"
#include "data/files.h"
#include "data/memory.h"
#include "data/recipe.h"
#include "data/space.h"

#include <math.h>

constexpr int SLAB_BYTES = 16 << 20;
constexpr int MOST_REPORTED_COLUMNS = 20;

/* [columns] each. Sums are kept to twice the precision, so that the means do not depend on how ranks divide
 * the rows: a resumed run must see the same data. */
struct tally {
  double *missing; /* and then the rows that have a gap */
  double *sums, *remainders;
};

static void add_exactly(double *sum, double *remainder, double value) {
  double total = *sum + value;
  double taken = total - *sum;
  *remainder += (*sum - (total - taken)) + (value - taken);
  *sum = total;
}

static void tally_rows(struct shard *shard, const struct tally *tally, const row_block *rows, int64_t first) {
  uint64_t *dropped = shard->files->gaps.dropped;
  for (int64_t row = 0; row < rows->count; row++) {
    int64_t start = row_start(rows, row);
    int64_t end = row_start(rows, row + 1);
    bool gaps = false;
    for (int64_t place = start; place < end; place++) {
      int64_t column = rows->starts ? rows->indices[place] : place - start;
      double value = row_value(rows, place);
      if (isfinite(value)) add_exactly(&tally->sums[column], &tally->remainders[column], value);
      if (!isnan(value)) continue;
      tally->missing[column]++;
      gaps = true;
    }
    tally->missing[rows->columns] += gaps;
    if (gaps && dropped) dropped[(first + row) / 64] |= (uint64_t)1 << (first + row) % 64;
  }
}

/* A matrix that is stored by column, or in long chunks, is read whole for any of its rows. */
static int64_t slab_rows(struct shard *shard, lockstep_error *error) {
  int64_t values = 0;
  (void)files_count_values(shard->files, shard->first_row, shard->first_row + shard->rows, &values, error);
  int64_t row_bytes = divide_up(space_bytes(shard, shard->rows, values), shard->rows);
  const struct source_shape *shape = &files_part(shard->files, shard->first_row)->shape;
  int64_t wanted =
      shape->by_column ? shard->rows : round_up(divide_up(SLAB_BYTES, row_bytes), shape->chunk_rows);
  return clamp(memory_for_rows(shard->memory) / 2 / row_bytes, 1, least(wanted, shard->rows));
}

static void tally_shard(struct shard *shard, const struct tally *tally, lockstep_error *error) {
  struct pool pool = {};
  struct row_space space = {};
  int64_t length = slab_rows(shard, error);
  shard->files->gaps.surveying = true;
  for (int64_t done = 0; done < shard->rows && !failed(error); done += length) {
    int64_t first = shard->first_row + done;
    int64_t count = least(length, shard->rows - done);
    int64_t values = 0;
    if (shard->sparse) (void)files_count_values(shard->files, first, first + count, &values, error);
    if (!space.values || values > space.capacity) {
      pool_free(&pool);
      (void)space_take_features(&space, shard, length, values + values / 8, &pool, error);
    }
    if (failed(error) || !files_read_rows(shard, first, count, &space, 0, error)) break;
    row_block rows = space_rows(&space, count, shard->schema.columns);
    tally_rows(shard, tally, &rows, done);
  }
  shard->files->gaps.surveying = false;
  pool_free(&pool);
}

/* Each rank's sum is cut at one common bit, above which the ranks' parts add up without rounding. */
static void find_means(const struct shard *shard, struct comm *comm, const struct tally *tally,
                       double *means) {
  int32_t columns = shard->schema.columns;
  for (int32_t column = 0; column < columns; column++) means[column] = fabs(tally->sums[column]);
  comm_max(comm, means, columns);
  for (int32_t column = 0; column < columns; column++) {
    double shift = means[column] * comm->size * 4;
    double high = tally->sums[column] + shift - shift;
    tally->remainders[column] += tally->sums[column] - high;
    tally->sums[column] = high;
  }
  comm_sum(comm, tally->sums, 2 * (int64_t)columns);
  for (int32_t column = 0; column < columns; column++)
    means[column] = (tally->sums[column] + tally->remainders[column]) /
                    ((double)shard->total_rows - tally->missing[column]);
}

struct column_name {
  char text[80];
};

static struct column_name name_column(const struct schema *schema, int32_t column) {
  struct column_name name;
  if (schema->names)
    (void)snprintf(name.text, sizeof name.text, "\"%.60s\"", schema->names[column]);
  else
    (void)snprintf(name.text, sizeof name.text, "%d (counted from 0)", column);
  return name;
}

static bool report(const struct shard *shard, const struct comm *comm, const lockstep_options *options,
                   const double *missing, lockstep_error *error) {
  static const char *const FATES[] = {[LOCKSTEP_MISSING_DROP] = "they count for nothing",
                                      [LOCKSTEP_MISSING_MEAN] = "they get its mean",
                                      [LOCKSTEP_MISSING_ZERO] = "they get zero"};
  const struct schema *schema = &shard->schema;
  const struct files *files = shard->files;
  double rows = (double)shard->total_rows;
  int32_t worst = 0;
  for (int32_t column = 0, reported = 0; column < schema->columns; column++) {
    if (missing[column] > missing[worst]) worst = column;
    if (files->gaps.means && !isfinite(files->gaps.means[column]))
      return refuse(error, "%s: column %s has no mean to fill in; give --missing zero", files->labels.name,
                    name_column(schema, column).text);
    if (missing[column] > 0 && reported++ < MOST_REPORTED_COLUMNS && comm->rank == 0)
      note(options, "column %s has no value in %.0f of %.0f rows; %s", name_column(schema, column).text,
           missing[column], rows, FATES[files->gaps.policy]);
  }
  return !files->gaps.dropped || 2 * missing[schema->columns] <= rows ||
         refuse(error,
                "%s: --missing drop would lose %.0f of %.0f rows, mostly through column %s. Give --missing "
                "mean or zero",
                files->labels.name, missing[schema->columns], rows, name_column(schema, worst).text);
}

static bool survey(struct shard *shard, struct comm *comm, const lockstep_options *options, struct pool *pool,
                   lockstep_error *error) {
  struct files *files = shard->files;
  struct gaps *gaps = &files->gaps;
  int64_t columns = shard->schema.columns;
  double *all = pool_array(pool, double, 3 * columns + 1, error);
  double *means =
      gaps->policy == LOCKSTEP_MISSING_MEAN ? pool_array(&files->pool, double, columns, error) : nullptr;
  if (gaps->policy == LOCKSTEP_MISSING_DROP)
    gaps->dropped = pool_array(&files->pool, uint64_t, divide_up(shard->rows, 64), error);
  if (!comm_agree(comm, error)) return false;
  struct tally tally = {all, all + columns + 1, all + 2 * columns + 1};
  if (shard->rows) tally_shard(shard, &tally, error);
  if (!comm_agree(comm, error)) return false;
  comm_sum(comm, tally.missing, columns + 1);
  if (means) find_means(shard, comm, &tally, means);
  gaps->means = means;
  enum data_purpose purpose = files->labels.purpose;
  bool remembered = purpose == DATA_TO_TRAIN || (purpose == DATA_AS_IS && tally.missing[columns] > 0);
  return report(shard, comm, options, tally.missing, error) &&
         (!remembered || recipe_put_fills(&shard->schema, (struct fills){gaps->policy, means}, error));
}

bool gaps_settle(struct shard *shard, struct comm *comm, const lockstep_options *options, bool every_row,
                 lockstep_error *error) {
  struct gaps *gaps = &shard->files->gaps;
  bool applying = shard->files->labels.purpose == DATA_TO_APPLY;
  struct fills known = applying ? recipe_fills(&shard->schema, &shard->files->pool, error) : (struct fills){};
  *gaps = (struct gaps){.policy = options->missing ? options->missing : known.policy, .means = known.means};
  if (gaps->policy != LOCKSTEP_MISSING_MEAN) gaps->means = nullptr;
  if ((gaps->policy == LOCKSTEP_MISSING_MEAN && applying && !gaps->means) ||
      (gaps->policy == LOCKSTEP_MISSING_DROP && (every_row || !shard->labelled)))
    gaps->policy = LOCKSTEP_MISSING_ERROR;
  struct pool pool = {};
  if (comm_agree(comm, error) && (gaps->policy == LOCKSTEP_MISSING_DROP || (gaps->policy && !applying)))
    survey(shard, comm, options, &pool, error);
  pool_free(&pool);
  return comm_agree(comm, error);
}

void gaps_fill(const struct shard *shard, const row_block *rows, void *values, const int32_t *map) {
  const double *means = shard->files->gaps.means;
  int64_t end = row_start(rows, rows->count);
  for (int64_t place = row_start(rows, 0); place < end; place++) {
    if (!isnan(row_value(rows, place))) continue;
    int64_t column = rows->starts ? rows->indices[place] : place % rows->columns;
    if (map) column = map[column];
    double fill = means && column >= 0 && column < shard->schema.columns ? means[column] : 0;
    number_set(values, rows->precision, place, fill);
  }
}

void gaps_drop(const struct shard *shard, int64_t first, int64_t count, double *labels) {
  const uint64_t *dropped = shard->files->gaps.dropped;
  first -= shard->first_row;
  for (int64_t row = 0; dropped && row < count; row++)
    if (dropped[(first + row) / 64] >> (first + row) % 64 & 1) labels[row] = NAN;
}
