/* A data set made of rows that the caller holds. */
#include "data/wrap.h"

#include "base/numbers.h"
#include "data/check.h"
#include "data/labels.h"
#include "data/share.h"
#include "io/element.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

/* What each rank tells the others about its rows. */
struct outline {
  int64_t count, values;
  struct {
    int32_t columns, precision, sparse, labelled, weighted, offset;
  } form;
};

static bool check_structure(const char *name, const lockstep_rows *rows, lockstep_error *error) {
  if (rows->count < 0 || rows->count > ROW_LIMIT)
    return refuse(error, "%s: the count must be from 0 to %d", name, ROW_LIMIT);
  if (rows->count == 0) return true;
  if (rows->columns < 1) return refuse(error, "%s: there are no columns", name);
  if (rows->precision != LOCKSTEP_F32 && rows->precision != LOCKSTEP_F64)
    return refuse(error, "%s: the precision must be LOCKSTEP_F32 or LOCKSTEP_F64", name);
  if (!rows->starts) return rows->values || refuse(error, "%s: the values are NULL", name);
  if (rows->starts[0] != 0) return refuse(error, "%s: starts[0] must be 0", name);
  for (int64_t row = 0; row < rows->count; row++)
    if (rows->starts[row + 1] < rows->starts[row])
      return refuse(error, "%s: the starts fall at row %" PRId64 " (counted from 0)", name, row);
  return rows->starts[rows->count] == 0 || (rows->values && rows->indices) ||
         refuse(error, "%s: the values or the indices are NULL", name);
}

/* Fills in the shard's description. Ranks without rows have no say in it. */
static bool agree_on_form(struct comm *comm, const lockstep_rows *rows, struct shard *shard,
                          lockstep_error *error) {
  struct outline mine = {.count = rows->count,
                         .form = {rows->columns, (int32_t)rows->precision, rows->starts != nullptr,
                                  rows->labels != nullptr, rows->weights != nullptr,
                                  rows->offsets != nullptr}};
  if (!failed(error) && rows->count) mine.values = row_start(rows, rows->count);
  int64_t bytes = 0;
  const struct outline *all = share_bytes(comm, &shard->pool, &mine, sizeof mine, &bytes, error);
  if (!all) return false;
  const struct outline *first = nullptr;
  for (int rank = 0; rank < comm->size; rank++) {
    if (rank == comm->rank) shard->first_row = shard->total_rows;
    if (all[rank].count == 0) continue;
    if (!first) first = &all[rank];
    if (memcmp(&first->form, &all[rank].form, sizeof first->form) != 0)
      return refuse(error,
                    "the rows of ranks %d and %d differ in columns, precision or which arrays are given",
                    (int)(first - all), rank);
    shard->total_rows += all[rank].count;
    shard->total_values += all[rank].values;
  }
  if (!first) return refuse(error, "no rank has any rows");
  if (shard->schema.columns && shard->schema.columns != first->form.columns)
    return refuse(error, "the rows have %d columns, and the model has %d", first->form.columns,
                  shard->schema.columns);
  shard->schema.columns = first->form.columns;
  shard->precision = (lockstep_precision)first->form.precision;
  shard->sparse = first->form.sparse;
  shard->labelled = first->form.labelled;
  shard->weighted = first->form.weighted;
  shard->offset = first->form.offset;
  shard->rows = (int32_t)rows->count;
  return true;
}

static row_block no_rows(const struct shard *shard) {
  static const int64_t start = 0;
  static const int32_t index = 0;
  static const double number = 0;
  return (row_block){.columns = shard->schema.columns,
                     .precision = shard->precision,
                     .values = &number,
                     .starts = shard->sparse ? &start : nullptr,
                     .indices = shard->sparse ? &index : nullptr,
                     .labels = shard->labelled ? &number : nullptr,
                     .weights = shard->weighted ? &number : nullptr,
                     .offsets = shard->offset ? &number : nullptr};
}

static bool narrow(struct shard *shard, lockstep_error *error) {
  row_block *rows = &shard->resident;
  int64_t count = row_start(rows, rows->count);
  float *values = pool_array(&shard->pool, float, count, error);
  if (!values) return false;
  elements_convert(rows->values, ELEMENT_F64, count, values, ELEMENT_F32, 1);
  rows->values = values;
  rows->precision = shard->precision = LOCKSTEP_F32;
  return true;
}

static bool check_rows(struct origin origin, struct shard *shard, bool narrowed, int threads,
                       lockstep_error *error) {
  const row_block *rows = &shard->resident;
  int64_t repeat = rows->count;
  if (rows->starts && !check_indices(origin, rows, threads, &repeat, error)) return false;
  if (repeat < rows->count)
    return refuse(error, "%s: row %" PRId64 " (counted from 0) names a column twice", origin.name, repeat);
  return check_values(origin, rows, narrowed, threads, error);
}

/* The caller's labels and weights stay as they are, so encode copies. */
static bool encode(const struct labels *labels, struct shard *shard, int threads, lockstep_error *error) {
  row_block *rows = &shard->resident;
  if (!shard->labelled) return true;
  double *values = pool_array(&shard->pool, double, rows->count, error);
  double *weights = labels->reweighted ? pool_array(&shard->pool, double, rows->count, error) : nullptr;
  if (failed(error)) return false;
  memcpy(values, rows->labels, (size_t)rows->count * sizeof(double));
  for (int64_t row = 0; weights && row < rows->count; row++)
    weights[row] = rows->weights ? rows->weights[row] : 1;
  labels_encode(labels, &shard->schema, rows->count, values, weights, threads);
  rows->labels = values;
  if (weights) rows->weights = weights;
  return true;
}

bool shard_wrap(struct shard *shard, struct comm *comm, const lockstep_rows *rows,
                const lockstep_options *options, enum data_purpose purpose, bool unscanned,
                lockstep_error *error) {
  char name[32];
  (void)snprintf(name, sizeof name, "the rows of rank %d", comm->rank);
  (void)check_structure(name, rows, error);
  if (!agree_on_form(comm, rows, shard, error)) return false;
  if (purpose == DATA_TO_TRAIN && !shard->labelled) return refuse(error, "training needs labels");
  shard->resident = rows->count ? *rows : no_rows(shard);

  struct origin origin = {.name = name};
  struct labels labels = {.name = "the data", .purpose = purpose, .may_be_missing = purpose != DATA_TO_TRAIN};
  shard->unscanned = unscanned;
  int threads = shard->threads;
  bool narrowed = options->precision == LOCKSTEP_F32 && shard->precision == LOCKSTEP_F64;
  if ((!narrowed || narrow(shard, error)) &&
      (unscanned || check_rows(origin, shard, narrowed, threads, error)) &&
      check_labels(origin, &shard->resident, shard->schema.loss, labels.may_be_missing, error))
    (void)labels_count(&labels, shard->schema.loss, &shard->resident, error);
  bool done = labels_settle(&labels, comm, options, shard, error) && encode(&labels, shard, threads, error);
  labels_free(&labels);
  return done;
}
