#include "data/subset.h"

#include "base/parallel.h"

#include <string.h>

int64_t subset_bytes(const struct shard *shard, const struct subset_plan *plan) {
  int64_t value = (int64_t)(precision_bytes(shard->precision) + (shard->sparse ? sizeof(int32_t) : 0));
  int64_t beside = shard->sparse + (shard->block_count > 1 ? 1 + shard->weighted + shard->offset : 0);
  return plan->values * value + shard->rows * beside * (int64_t)sizeof(double);
}

struct copying {
  const struct subset_plan *plan;
  const row_block *block;
  int64_t first;   /* the shard's number for the block's row 0 */
  int32_t *places; /* sparse: [columns], each column's number in the subset, plus 1; else 0 */
  int64_t *starts;
  int32_t *indices;
  char *values;
};

static void count_part(void *context, int part, int parts) {
  const struct copying c = *(struct copying *)context;
  const row_block *block = c.block;
  for (int64_t row = share_start(block->count, parts, part); row < share_start(block->count, parts, part + 1);
       row++) {
    int64_t count = 0;
    for (int64_t at = block->starts[row]; at < block->starts[row + 1]; at++)
      count += c.places[block->indices[at]] > 0;
    c.starts[c.first + row + 1] = count;
  }
}

/* Every value is written and only the chosen are kept, as a branch on that could not be foreseen. */
PORTABLE void copy_row(const struct copying *c, int64_t row, int64_t size) {
  const row_block *block = c->block;
  const char *values = block->values;
  if (!c->starts) {
    char *to = c->values + (c->first + row) * c->plan->count * size;
    for (int64_t j = 0; j < c->plan->count; j++)
      memcpy(to + j * size, values + (row * block->columns + c->plan->columns[j]) * size, (size_t)size);
    return;
  }
  const int32_t *indices = block->indices;
  int64_t end = c->starts[c->first + row + 1];
  for (int64_t at = block->starts[row], to = c->starts[c->first + row]; to < end; at++) {
    int32_t place = c->places[indices[at]];
    c->indices[to] = place - 1;
    memcpy(c->values + to * size, values + at * size, (size_t)size);
    to += place > 0;
  }
}

static void copy_part(void *context, int part, int parts) {
  const struct copying c = *(struct copying *)context;
  for (int64_t row = share_start(c.block->count, parts, part);
       row < share_start(c.block->count, parts, part + 1); row++)
    if (c.block->precision == LOCKSTEP_F32)
      copy_row(&c, row, sizeof(float));
    else
      copy_row(&c, row, sizeof(double));
}

static void copy_block(struct copying *copying, int threads) {
  int64_t count = copying->block->count;
  int parts = threads_for(threads, count * 16);
  if (copying->starts) in_parallel(parts, count_part, copying);
  for (int64_t row = copying->first; copying->starts && row < copying->first + count; row++)
    copying->starts[row + 1] += copying->starts[row];
  in_parallel(parts, copy_part, copying);
}

/* Labels, weights or offsets. A shard's only block stays put, so its own will do. */
static void keep_beside(struct shard *subset, const struct copying *copying, const double *from,
                        const double **to, lockstep_error *error) {
  if (!from) return;
  if (copying->block->count == subset->rows) {
    *to = from;
    return;
  }
  if (!*to) *to = pool_array(&subset->pool, double, subset->rows, error);
  if (*to) memcpy((double *)*to + copying->first, from, (size_t)copying->block->count * sizeof *from);
}

static struct shard outline(const struct shard *shard, const struct subset_plan *plan) {
  struct shard subset = *shard;
  subset.schema.columns = plan->count;
  subset.schema.names = nullptr;
  subset.total_values = plan->total_values;
  subset.identified = subset.streaming = false;
  subset.block_count = 1;
  subset.held_bytes += subset_bytes(shard, plan);
  subset.pool = (struct pool){};
  subset.resident = (row_block){.count = shard->rows, .columns = plan->count, .precision = shard->precision};
  subset.files = nullptr;
  subset.stream = nullptr;
  return subset;
}

static void renumber_part(void *context, int part, int parts) {
  const struct copying c = *(struct copying *)context;
  int64_t end = share_start(c.plan->values, parts, part + 1);
  for (int64_t at = share_start(c.plan->values, parts, part); at < end; at++)
    c.indices[at] = c.places[c.block->indices[at]] - 1;
}

/* If the columns left out are empty, a resident shard's rows need only new column numbers. */
static bool keeps_all(const struct shard *shard, const struct subset_plan *plan) {
  const int64_t *starts = shard->stream ? nullptr : shard->resident.starts;
  return starts && starts[0] == 0 && starts[shard->rows] == plan->values;
}

/* The part of a copy that sparse rows always need. */
static bool number_columns(struct shard *subset, const struct shard *shard, struct copying *copying,
                           lockstep_error *error) {
  const struct subset_plan *plan = copying->plan;
  copying->places = pool_array(&subset->pool, int32_t, shard->schema.columns, error);
  subset->resident.indices = copying->indices = pool_array(&subset->pool, int32_t, plan->values, error);
  if (!copying->places || !copying->indices) return false;
  for (int32_t j = 0; j < plan->count; j++) copying->places[plan->columns[j]] = j + 1;
  return true;
}

static void borrow_rows(struct shard *subset, const struct shard *shard, struct copying *copying) {
  copying->block = &shard->resident;
  in_parallel(threads_for(shard->threads, copying->plan->values), renumber_part, copying);
  subset->resident = shard->resident;
  subset->resident.columns = copying->plan->count;
  subset->resident.indices = copying->indices;
}

static void copy_rows(struct shard *subset, struct shard *shard, struct copying *copying,
                      lockstep_error *error) {
  row_block *rows = &subset->resident;
  rows->values = copying->values =
      pool_take(&subset->pool, copying->plan->values, precision_bytes(shard->precision), error);
  if (copying->places)
    rows->starts = copying->starts = pool_array(&subset->pool, int64_t, (int64_t)shard->rows + 1, error);
  for (int index = 0; (copying->block = shard_block_in_turn(shard, index, error)); index++) {
    copying->first = shard->block_starts[index];
    copy_block(copying, shard->threads);
    keep_beside(subset, copying, copying->block->labels, &rows->labels, error);
    keep_beside(subset, copying, copying->block->weights, &rows->weights, error);
    keep_beside(subset, copying, copying->block->offsets, &rows->offsets, error);
  }
}

void subset_create(struct shard *subset, struct shard *shard, const struct subset_plan *plan,
                   lockstep_error *error) {
  *subset = outline(shard, plan);
  struct copying copying = {.plan = plan};
  subset->block_starts = pool_array(&subset->pool, int32_t, 2, error);
  if (!subset->block_starts || (shard->sparse && !number_columns(subset, shard, &copying, error))) return;
  subset->block_starts[1] = shard->rows;
  if (copying.places && keeps_all(shard, plan))
    borrow_rows(subset, shard, &copying);
  else
    copy_rows(subset, shard, &copying, error);
}
