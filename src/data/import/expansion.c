#include "data/import/expansion.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

constexpr int DENSE_SPREAD = 4; /* columns for each feature, past which rows are stored sparse */

/* Runs of numbers and of indicators. HDF5's time to join them grows with the square. */
constexpr int MOST_RUNS = 1024;

bool expansion_is_sparse(const struct plan *plan) {
  int64_t columns = 0;
  int32_t runs = 1;
  for (const struct field *field = plan->features; field < plan->features + plan->count; field++) {
    if (field->levels && plan->hash) return true;
    columns += field->levels ? field->levels->words.count : 1;
    runs += field > plan->features && !field->levels != !field[-1].levels;
  }
  return columns > (int64_t)DENSE_SPREAD * plan->count || runs > MOST_RUNS;
}

static int compare_levels(const void *first, const void *second, void *words) {
  return strcmp(((char **)words)[*(const int32_t *)first], ((char **)words)[*(const int32_t *)second]);
}

/* Sorted levels make the columns independent of the order of the rows. */
static int32_t *rank_levels(struct pool *pool, const struct lexicon *levels, lockstep_error *error) {
  int32_t *order = pool_array(pool, int32_t, levels->count, error);
  int32_t *ranks = pool_array(pool, int32_t, levels->count, error);
  if (failed(error)) return nullptr;
  for (int32_t level = 0; level < levels->count; level++) order[level] = level;
  qsort_r(order, (size_t)levels->count, sizeof *order, compare_levels, (void *)levels->words);
  for (int32_t rank = 0; rank < levels->count; rank++) ranks[order[rank]] = rank;
  return ranks;
}

bool expansion_open(struct expansion *expansion, struct plan *plan, int32_t number_slots,
                    lockstep_error *error) {
  struct pool *pool = &plan->pool;
  *expansion = (struct expansion){.count = plan->count,
                                  .spreads = pool_array(pool, struct spread, plan->count, error),
                                  .hashes = pool_array(pool, int32_t, plan->count + 3, error)};
  int64_t columns = 0;
  int32_t numbers = 0;
  for (int32_t feature = 0; feature < plan->count && !failed(error); feature++) {
    struct field *field = &plan->features[feature];
    if (field->levels && !plan->hash) field->ranks = rank_levels(pool, &field->levels->words, error);
    int32_t slot = field->slot - ROLE_COUNT;
    expansion->spreads[feature] = (struct spread){.start = (int32_t)columns,
                                                  .slot = slot < number_slots ? slot : slot - number_slots,
                                                  .words = field->levels,
                                                  .coded = slot >= number_slots,
                                                  .ranks = field->ranks};
    columns += !field->levels ? 1 : plan->hash ? 0 : field->levels->words.count;
    numbers += !field->levels;
  }
  if (failed(error)) return false;
  if (numbers == plan->count) plan->hash = 0;
  for (int32_t feature = 0; plan->hash && feature < plan->count; feature++)
    if (expansion->spreads[feature].words) expansion->spreads[feature].start = numbers;
  if (plan->hash) columns += (int64_t)1 << plan->hash;
  if (columns > INT32_MAX || !columns)
    return refuse(error, "the levels make %" PRId64 " columns; the limit is 1 to %d", columns, INT32_MAX);
  expansion->columns = (int32_t)columns;
  expansion->indicator_count = expansion->columns - numbers;
  return true;
}

/* If so, the first one's number gives the others'. */
static bool numbers_adjoin(const struct plan *plan) {
  for (int32_t feature = 0; feature < plan->count; feature++)
    if (plan->features[feature].levels || plan->features[feature].home != plan->features[0].home + feature)
      return false;
  return true;
}

char **expansion_names(const struct expansion *expansion, struct plan *plan, lockstep_error *error) {
  if (plan->hash || (!plan->named && numbers_adjoin(plan))) return nullptr;
  char **names = pool_array(&plan->pool, char *, expansion->columns, error);
  for (int32_t feature = 0; feature < plan->count && !failed(error); feature++) {
    const struct field *field = &plan->features[feature];
    char **own = names + expansion->spreads[feature].start;
    if (!field->levels) *own = (char *)field->name;
    for (int32_t level = 0; field->levels && level < field->levels->words.count; level++) {
      const char *word = field->levels->words.words[level];
      size_t size = strlen(field->name) + strlen(word) + 2;
      char *name = own[field->ranks[level]] = pool_take(&plan->pool, 1, size, error);
      if (name) (void)snprintf(name, size, "%s=%s", field->name, word);
    }
  }
  return names;
}

static int compare_hashes(const void *first, const void *second) {
  return *(const int32_t *)first - *(const int32_t *)second;
}

/* Of a few, each goes to the place that a count of the smaller ones gives, with no branch to mispredict.
 * False, with `sorted` spoilt, for many or if two are equal. There is room for 3 more hashes. */
static bool sort_distinct(const int32_t *hashes, int32_t count, int32_t *sorted) {
  constexpr int FEW = 256;
  typedef int32_t four [[gnu::vector_size(16)]];
  if (count > FEW) return false;
  int32_t places[FEW];
  for (int32_t first = 0; first < count; first += 4) {
    four own;
    four smaller = {};
    memcpy(&own, hashes + first, sizeof own);
    for (int32_t other = 0; other < count; other++) smaller -= own > hashes[other];
    memcpy(places + first, &smaller, sizeof smaller);
  }
  int32_t total = 0;
  for (int32_t index = 0; index < count; index++) {
    sorted[places[index]] = hashes[index];
    total += places[index];
  }
  return 2 * total == count * (count - 1);
}

/* Levels that collide add up. Returns the number of entries. */
static int32_t put_hashes(int32_t *hashes, int32_t count, double *values, int32_t *indices) {
  for (int32_t index = 0; index < count; index++) values[index] = 1;
  if (sort_distinct(hashes, count, indices)) return count;
  qsort(hashes, (size_t)count, sizeof *hashes, compare_hashes);
  int32_t entries = 0;
  for (int32_t index = 0; index < count; index++)
    if (index && hashes[index] == hashes[index - 1])
      values[entries - 1]++;
    else
      indices[entries++] = hashes[index];
  return entries;
}

int32_t expand_sparse(const struct expansion *expansion, const double *numbers, const int32_t *codes,
                      double *restrict values, int32_t *restrict indices) {
  int32_t *restrict hashes = expansion->hashes;
  int32_t count = 0;
  int32_t hashed = 0;
  for (const struct spread *spread = expansion->spreads, *end = spread + expansion->count; spread < end;
       spread++) {
    if (!spread->words) {
      double number = numbers[spread->slot];
      indices[count] = spread->start;
      values[count] = number;
      count += number != 0;
      continue;
    }
    int32_t code = spread_code(spread, numbers, codes);
    if (code != NO_WORD && spread->ranks) {
      indices[count] = spread->start + spread->ranks[code];
      values[count++] = 1;
    } else if (code != NO_WORD) {
      hashes[hashed++] = spread->start + code;
    }
  }
  return !hashed ? count : count + put_hashes(hashes, hashed, values + count, indices + count);
}
