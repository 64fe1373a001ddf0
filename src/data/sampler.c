#include "data/sampler.h"

#include "base/parallel.h"
#include "base/permutation.h"

#include <stdlib.h>
#include <string.h>

static uint64_t epoch_key(const struct sampler *sampler) {
  return random_bits(sampler->key, sampler->rule == LOCKSTEP_CYCLIC ? 0 : (uint64_t)sampler->epoch);
}

static int64_t bucket_count(const struct sampler *sampler) {
  return ((sampler->steps - 1) >> sampler->shift) + 1;
}

/* Each sorting thread has a tally for every bucket, and those must not outweigh the rows. */
static int sorting_threads(const struct sampler *sampler) {
  return (int)least(threads_for(sampler->threads, 8 * (int64_t)sampler->rows.count),
                    greatest(sampler->rows.count / bucket_count(sampler), 1));
}

struct shuffling {
  const struct sampler *sampler;
  struct permutation permutation;
};

PORTABLE void tally_rows(const struct sampler *sampler, const struct permutation *permutation, int part,
                         int parts) {
  int32_t *restrict tallies = sampler->tallies + part * bucket_count(sampler);
  int32_t *restrict buckets = sampler->buckets;
  memset(tallies, 0, (size_t)bucket_count(sampler) * sizeof *tallies);
  /* Half a position above a multiple, the product with the reciprocal rounds to the right side. */
  double reciprocal = 1 / (double)(sampler->batch << sampler->shift);
  int64_t begin = share_start(sampler->rows.count, parts, part);
  int64_t end = share_start(sampler->rows.count, parts, part + 1);
  int64_t first = sampler->rows.first;
  for (int64_t row = begin; row < end; row++)
    buckets[row] = (int32_t)(((double)permuted(permutation, first + row) + 0.5) * reciprocal);
  for (int64_t row = begin; row < end; row++) tallies[buckets[row]]++;
}

static void tally_part(void *context, int part, int parts) {
  const struct shuffling shuffling = *(const struct shuffling *)context;
  if (shuffling.permutation.tables && shuffling.permutation.rounds == USUAL_ROUNDS) {
    tally_rows(shuffling.sampler, &shuffling.permutation, part,
               parts); /* a copy with neither loop nor test */
    return;
  }
  tally_rows(shuffling.sampler, &shuffling.permutation, part, parts);
}

static void place_part(void *context, int part, int parts) {
  const struct sampler *sampler = context;
  int32_t *restrict places = sampler->tallies + part * bucket_count(sampler);
  int32_t *restrict order = sampler->order;
  const int32_t *buckets = sampler->buckets;
  int64_t end = share_start(sampler->rows.count, parts, part + 1);
  for (int64_t row = share_start(sampler->rows.count, parts, part); row < end; row++) {
    int32_t *place = order + places[buckets[row]]++;
    __builtin_prefetch(place + 16, 1); /* too many streams for the processor to follow */
    *place = (int32_t)row;
  }
}

/* A counting sort of this rank's rows by step, which leaves each batch in memory order. */
static void shuffle(struct sampler *sampler) {
  int threads = sorting_threads(sampler);
  int64_t buckets = bucket_count(sampler);
  struct shuffling shuffling = {sampler, permutation_of(sampler->rows.total, epoch_key(sampler))};
  if (sampler->tables) permutation_tabulate(&shuffling.permutation, sampler->tables);
  in_parallel(threads, tally_part, &shuffling);
  int32_t place = 0;
  for (int64_t bucket = 0; bucket < buckets; bucket++) {
    sampler->starts[bucket] = place;
    for (int part = 0; part < threads; part++) {
      int32_t *tally = &sampler->tallies[part * buckets + bucket];
      place += *tally;
      *tally = place - *tally;
    }
  }
  sampler->starts[buckets] = place;
  in_parallel(threads, place_part, sampler);
}

static bool shuffles(const struct sampler *sampler) {
  return sampler->rule == LOCKSTEP_SHUFFLE && !sampler->rows.streamed;
}

static bool resize(struct sampler *sampler, int64_t batch, lockstep_error *error) {
  pool_free(&sampler->pool);
  sampler->run = greatest(sampler->run, 1);
  sampler->batch = batch;
  sampler->steps = divide_up(sampler->rows.total, batch);
  int64_t longest = batch + 2 * sampler->run;
  if (sampler->rule != LOCKSTEP_RANDOM) longest = least(longest, sampler->rows.count);
  sampler->list = pool_array(&sampler->pool, int32_t, longest, error);
  if (!shuffles(sampler)) return !failed(error);
  /* With more steps than this rank has rows, steps share buckets, so memory follows the rank's rows alone. */
  for (sampler->shift = 0; bucket_count(sampler) > greatest(sampler->rows.count, 1);) sampler->shift++;
  sampler->order = pool_array(&sampler->pool, int32_t, sampler->rows.count, error);
  sampler->buckets = pool_array(&sampler->pool, int32_t, sampler->rows.count, error);
  sampler->starts = pool_array(&sampler->pool, int32_t, bucket_count(sampler) + 1, error);
  struct permutation permutation = permutation_of(sampler->rows.total, 0);
  int64_t entries = permutation_table_size(&permutation);
  sampler->tables =
      entries < sampler->rows.count ? pool_array(&sampler->pool, uint32_t, entries, error) : nullptr;
  sampler->tallies =
      pool_array(&sampler->pool, int32_t, bucket_count(sampler) * sorting_threads(sampler), error);
  return !failed(error);
}

bool sampler_plan(struct sampler *sampler, int64_t epoch, int64_t batch, lockstep_error *error) {
  if (sampler->batch == batch && sampler->epoch == epoch) return true;
  sampler->epoch = epoch;
  if (sampler->batch != batch && !resize(sampler, batch, error)) return false;
  if (shuffles(sampler)) shuffle(sampler);
  return true;
}

static struct batch shuffled_batch(struct sampler *sampler, int64_t step) {
  const int32_t *start = sampler->starts + (step >> sampler->shift);
  struct batch batch = {{.list = sampler->order + start[0], .count = start[1] - start[0]},
                        (double)least(sampler->batch, sampler->rows.total - step * sampler->batch),
                        sampler->shift == 0 ? sampler->rows.count - start[1] : 0};
  if (sampler->shift == 0) return batch;
  struct permutation permutation = permutation_of(sampler->rows.total, epoch_key(sampler));
  int32_t count = 0;
  for (int32_t i = 0; i < batch.rows.count; i++)
    if (permuted(&permutation, sampler->rows.first + batch.rows.list[i]) / sampler->batch == step)
      sampler->list[count++] = batch.rows.list[i];
  batch.rows = (struct selection){.list = sampler->list, .count = count};
  return batch;
}

static int compare_rows(const void *a, const void *b) { return *(const int32_t *)a - *(const int32_t *)b; }

static struct batch random_batch(struct sampler *sampler, int64_t step) {
  uint64_t key = random_bits(epoch_key(sampler), (uint64_t)step);
  int32_t *list = sampler->list;
  int32_t count = 0;
  for (int64_t draw = 0; draw < sampler->batch; draw++) {
    int64_t row = random_below(key, (uint64_t)draw, sampler->rows.total) - sampler->rows.first;
    if (row >= 0 && row < sampler->rows.count) list[count++] = (int32_t)row;
  }
  if (!sampler->distinct || sampler->batch == 1)
    return (struct batch){.rows = {.list = list, .count = count}, .size = (double)sampler->batch};
  qsort(list, (size_t)count, sizeof *list, compare_rows);
  int32_t kept = 0;
  for (int32_t i = 0; i < count; i++)
    if (i == 0 || list[i] != list[kept - 1]) list[kept++] = list[i];
  double total = (double)sampler->rows.total;
  return (struct batch){.rows = {.list = list, .count = kept},
                        .size = -total * expm1((double)sampler->batch * log1p(-1 / total))};
}

static struct batch cyclic_batch(struct sampler *sampler, int64_t step) {
  const struct holding *rows = &sampler->rows;
  int64_t run = sampler->run;
  int64_t period = sampler->steps * run;
  int32_t count = 0;
  for (int64_t start = rows->first / period * period + step * run - rows->first; start < rows->count;
       start += period)
    for (int64_t row = greatest(start, 0); row < least(start + run, rows->count); row++)
      sampler->list[count++] = (int32_t)row;
  int64_t size = rows->total / period * run + clamp(rows->total % period - step * run, 0, run);
  return (struct batch){.rows = {.list = sampler->list, .count = count}, .size = (double)size};
}

static struct batch streamed_batch(struct sampler *sampler, int64_t step) {
  const struct shard *shard = sampler->rows.streamed;
  uint64_t key = random_bits(epoch_key(sampler), (uint64_t)shard->first_row);
  int64_t position = share_start(shard->rows, sampler->steps, step);
  int64_t end = share_start(shard->rows, sampler->steps, step + 1);
  int32_t count = 0;
  bool replaced = sampler->rule == LOCKSTEP_RANDOM && !sampler->distinct;
  for (int block = 0; position < end; block++) {
    int32_t start = shard->block_starts[block];
    int32_t stop = shard->block_starts[block + 1];
    if (position >= stop) continue;
    struct permutation permutation = permutation_of(stop - start, random_bits(key, (uint64_t)block));
    for (; position < least(stop, end); position++)
      sampler->list[count++] =
          start + (int32_t)(replaced ? random_below(key, (uint64_t)position, stop - start)
                                     : permuted(&permutation, position - start));
  }
  return (struct batch){.rows = {.list = sampler->list, .count = count},
                        .size = (double)sampler->rows.total / (double)sampler->steps};
}

struct batch sampler_batch(struct sampler *sampler, int64_t step) {
  if (sampler->rows.streamed) return streamed_batch(sampler, step);
  switch (sampler->rule) {
  case LOCKSTEP_SHUFFLE: return shuffled_batch(sampler, step);
  case LOCKSTEP_RANDOM: return random_batch(sampler, step);
  default: return cyclic_batch(sampler, step);
  }
}

void sampler_free(struct sampler *sampler) {
  pool_free(&sampler->pool);
  sampler->batch = 0;
}

/* Each block is a fair sample, so a sample reads as few as it can. What is kept for its rows must fit beside
 * them. */
static int32_t leading_rows(const struct shard *shard, int64_t size) {
  int64_t most = shard->memory / (512 * (int64_t)schema_outputs(&shard->schema));
  int blocks = 1;
  while (blocks < shard->block_count && shard->block_starts[blocks] < size &&
         shard->block_starts[blocks + 1] <= most)
    blocks++;
  return shard->block_starts[blocks];
}

struct selection sample_rows(struct holding rows, int64_t size, uint64_t key, struct pool *pool,
                             lockstep_error *error) {
  bool listed = false; /* as a range over several blocks would be taken for more than can be held */
  if (rows.streamed) {
    size = (int64_t)ceil((double)size * rows.count / (double)rows.total);
    int32_t held = leading_rows(rows.streamed, size);
    listed = held > rows.streamed->block_starts[1];
    rows = (struct holding){.total = held, .count = held};
  }
  int64_t stride = greatest(rows.total / greatest(size, 1), 1);
  if (stride < 2 && !listed) return (struct selection){.count = rows.count};
  int32_t *list = pool_array(pool, int32_t, rows.count / stride + 2, error);
  int32_t count = 0;
  for (int64_t stratum = rows.first / stride; list && stratum * stride < rows.first + rows.count; stratum++) {
    int64_t row = stratum * stride + random_below(key, (uint64_t)stratum, stride) - rows.first;
    if (row >= 0 && row < rows.count) list[count++] = (int32_t)row;
  }
  return (struct selection){.list = list, .count = count};
}
