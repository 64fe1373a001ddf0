#include "data/shard.h"

#include "base/clock.h"
#include "base/numbers.h"
#include "data/stream.h"

#include <string.h>
#define XXH_INLINE_ALL
#include <xxhash.h>

const row_block *shard_block(struct shard *shard, int index, int next, lockstep_error *error) {
  const struct escape *escape = &shard->escape;
  if ((escape->flag && *escape->flag) || (escape->time > 0 && clock_now() >= escape->time)) {
    error_record(error, LOCKSTEP_INTERRUPTED, "interrupted in a pass over the rows");
    return nullptr;
  }
  return shard->stream ? stream_block(shard, index, next, error) : &shard->resident;
}

const row_block *shard_block_in_turn(struct shard *shard, int index, lockstep_error *error) {
  if (index == shard->block_count || failed(error)) return nullptr;
  return shard_block(shard, index, shard->block_count > 1 ? (index + 1) % shard->block_count : NO_BLOCK,
                     error);
}

bool shard_scan_block(struct shard *shard, int32_t start, lockstep_error *error) {
  if (!shard->stream || !shard->unscanned) return true;
  stream_forget(shard->stream);
  shard->unscanned = false;
  int index = 0;
  while (shard->block_starts[index] < start) index++;
  return stream_block(shard, index, NO_BLOCK, error);
}

int64_t shard_global_row(const struct shard *shard, int32_t row) {
  return shard->stream && !shard->in_order ? stream_global_row(shard, row) : shard->first_row + row;
}

int32_t shard_local_row(const struct shard *shard, int64_t global_row) {
  return shard->stream ? stream_local_row(shard, global_row) : (int32_t)(global_row - shard->first_row);
}

char **shard_ids(struct shard *shard, int64_t first, int64_t count, struct pool *pool,
                 lockstep_error *error) {
  stream_pause(shard->stream);
  char **ids = pool_array(pool, char *, count, error);
  for (int64_t done = 0; ids && done < count;) {
    struct part *part = files_part(shard->files, first + done);
    int64_t row = first + done - part->first_row;
    int64_t length = least(count - done, part->shape.rows - row);
    struct source *source = files_source(shard->files, part, false, error);
    char **some = source ? source_read_ids(source, row, length, pool, error) : nullptr;
    if (!some) return nullptr;
    for (int64_t i = 0; i < length; i++) ids[done++] = some[i];
  }
  return ids;
}

static uint64_t hash_row(const row_block *rows, int64_t row, int64_t global_row) {
  /* Balanced weights come from sums over ranks, whose last bits depend on the number of ranks. */
  double beside[] = {(double)global_row, rows->labels ? rows->labels[row] : 0,
                     rows->weights ? (double)(float)rows->weights[row] : 1,
                     rows->offsets ? rows->offsets[row] : 0};
  uint64_t hash = XXH3_64bits(beside, sizeof beside);
  size_t start = (size_t)row_start(rows, row);
  size_t count = (size_t)row_start(rows, row + 1) - start;
  size_t size = precision_bytes(rows->precision);
  if (count == 0) return hash;
  uint64_t parts[] = {hash, XXH3_64bits((const char *)rows->values + start * size, count * size),
                      rows->starts ? XXH3_64bits(rows->indices + start, count * sizeof(int32_t)) : 0};
  return XXH3_64bits(parts, sizeof parts);
}

static uint64_t hash_schema(const struct schema *schema, uint64_t hash) {
  hash = XXH3_64bits_withSeed(&schema->columns, sizeof schema->columns, hash);
  for (int32_t i = 0; i < schema->class_count; i++)
    hash = schema->class_names
               ? XXH3_64bits_withSeed(schema->class_names[i], strlen(schema->class_names[i]), hash)
               : XXH3_64bits_withSeed(&schema->class_values[i], sizeof(double), hash);
  return hash;
}

bool shard_fingerprint(struct shard *shard, struct comm *comm, uint64_t *fingerprint, lockstep_error *error) {
  uint64_t sum = 0;
  const row_block *rows = nullptr;
  for (int block = 0; (rows = shard_block_in_turn(shard, block, error)); block++) {
#pragma omp parallel for num_threads(shard->threads) reduction(+ : sum)
    for (int32_t row = 0; row < (int32_t)rows->count; row++)
      sum += hash_row(rows, row, shard_global_row(shard, shard->block_starts[block] + row));
  }
  if (!comm_agree(comm, error)) return false;
  int64_t total = (int64_t)sum;
  comm_sum_integers(comm, &total, 1);
  *fingerprint = hash_schema(&shard->schema, (uint64_t)total);
  return true;
}
