/* One thread's part of a request for touched columns. It renumbers the columns of its rows from 0, so that
 * the kernel works on small arrays that stay in cache however wide the model is. */
#include "device/cpu.h"

#include <string.h>

/* A direct-mapped cache of the columns' slots. An exact table would miss the processor's caches on every rare
 * column. This one forgets some columns, and gives them another slot if they come again. */
struct numbering {
  uint64_t *cache; /* [1 << bits]: a column's hash above its slot, or all ones */
  int bits;
  int32_t *columns; /* [count], by slot */
  uint64_t count;
};

/* Without a branch, which would be mispredicted about once in three entries. */
static void number_row(struct numbering *numbering, const int32_t *indices, int64_t length,
                       int32_t *restrict slots) {
  uint64_t *restrict cache = numbering->cache;
  int32_t *restrict columns = numbering->columns;
  int shift = 64 - numbering->bits;
  uint64_t count = numbering->count;
#pragma GCC unroll 2
  for (int64_t entry = 0; entry < length; entry++) {
    int32_t column = indices[entry];
    uint64_t hash = (uint64_t)column * 0x9e3779b100000000U; /* one to one */
    uint64_t found = cache[hash >> shift] ^ hash;           /* a stranger's is above every slot */
    uint64_t slot = found < count ? found : count;
    cache[hash >> shift] = hash | slot;
    slots[entry] = (int32_t)slot;
    columns[count] = column;
    count += found >= count;
  }
  numbering->count = count;
}

/* Beside common columns, the rest come again too seldom to be worth looking for: each entry gets a new slot.
 * They are few, so a first loop only marks them, in the bits of a word. */
static void number_row_beside(struct common_columns common, struct numbering *numbering,
                              const int32_t *indices, int64_t length, int32_t *restrict slots) {
  constexpr int WORD = 64;
  int32_t *restrict columns = numbering->columns;
  uint64_t count = numbering->count;
  for (int64_t first = 0; first < length; first += WORD, indices += WORD, slots += WORD) {
    uint64_t rare = 0;
#pragma GCC unroll 8
    for (int64_t entry = least(WORD, length - first); entry-- > 0;) {
      slots[entry] = common.table[indices[entry] & common.mask] ^ indices[entry];
      rare += rare + ((uint32_t)common.count - 1 < (uint32_t)slots[entry]);
    }
    for (; rare; rare &= rare - 1, count++) {
      int entry = __builtin_ctzll(rare);
      columns[count] = indices[entry];
      slots[entry] = common.count + (int32_t)count;
    }
  }
  numbering->count = count;
}

struct row_span {
  int64_t start, length;
};

constexpr int ROWS_AHEAD = 8;

/* Sets spans[rows + ROWS_AHEAD], and returns the entries in them. A loop this short overlaps its cache
 * misses. */
static int64_t find_rows(const struct sweep *sweep, struct row_span *spans) {
  int64_t entries = 0;
  for (int32_t position = sweep->begin; position < sweep->end; position++, spans++) {
    const int64_t *start =
        sweep->block->starts + selected_row(&sweep->request->rows, position) - sweep->block_start;
    *spans = (struct row_span){start[0], start[1] - start[0]};
    entries += spans->length;
  }
  memset(spans, 0, ROWS_AHEAD * sizeof *spans);
  return entries;
}

static void number_rows(struct numbering *numbering, const struct sweep *sweep, const struct row_span *spans,
                        int32_t *slots) {
  constexpr int LINE = 16;
  const int32_t *indices = sweep->block->indices;
  struct common_columns common = sweep->request->touched->common;
  if (common.count == 0) memset(numbering->cache, 0xff, sizeof *numbering->cache << numbering->bits);
  for (int32_t row = 0; row < sweep->end - sweep->begin; row++) {
    struct row_span coming = spans[row + ROWS_AHEAD];
    for (int64_t entry = 0; entry < coming.length; entry += LINE)
      __builtin_prefetch(indices + coming.start + entry);
    __builtin_prefetch(indices + coming.start + greatest(coming.length - 1, 0));
    if (common.count > 0)
      number_row_beside(common, numbering, indices + spans[row].start, spans[row].length, slots);
    else
      number_row(numbering, indices + spans[row].start, spans[row].length, slots);
    slots += spans[row].length;
  }
}

/* The memory of a list that the request will return. */
static struct column_list *take_list(struct worker *worker, int64_t bytes, bool again,
                                     lockstep_error *error) {
  if (again) return pool_take(&worker->later_lists, bytes, 1, error);
  pool_free(&worker->later_lists);
  return worker_reserve(worker, WORKER_LIST, bytes, error);
}

static void set_count(struct column_list *list, int64_t count) {
  list->next = nullptr;
  list->starts[0] = 0;
  list->starts[1] = list->count = (int32_t)count;
}

/* Sets the sweep's slots, and the count and columns of a list in one bucket. */
static bool number_columns(struct worker *worker, const struct row_span *spans, int64_t entries,
                           struct column_list *list, lockstep_error *error) {
  struct numbering numbering = {.bits = 4, .columns = listed_columns(&(struct touched){.buckets = 1}, list)};
  /* With many outputs, a second slot costs more than a look in a larger cache. */
  int most_bits = worker->sweep.request->outputs > 1 ? 16 : 14;
  while (numbering.bits < most_bits && 2 * entries >> numbering.bits) numbering.bits++;
  numbering.cache =
      worker_reserve(worker, WORKER_NUMBERING, (int64_t)sizeof(uint64_t) << numbering.bits, error);
  int32_t *slots = worker_reserve(worker, WORKER_SLOTS, entries * (int64_t)sizeof *slots, error);
  if (!slots || !numbering.cache) return false;
  number_rows(&numbering, &worker->sweep, spans, slots);
  worker->sweep.slots = slots;
  set_count(list, (int64_t)numbering.count);
  return true;
}

/* The kernel adds the gradient straight into the list. */
static bool sweep_into(struct worker *worker, const struct row_kernels *kernels, struct coefficient_copy copy,
                       const struct touched *shape, struct column_list *list, lockstep_error *error) {
  struct sweep *sweep = &worker->sweep;
  int64_t bytes =
      packed_bytes(kernels, (struct packing){shape->common.count + list->count, shape->outputs, true});
  char *coefficients = worker_reserve(worker, WORKER_COEFFICIENTS, bytes, error);
  if (!coefficients) return false;
  struct request request = {.outputs = shape->outputs, .parameters = copy.all, .lazy = sweep->request->lazy};
  kernels->pack_listed(&request, listed_columns(shape, list), list->count,
                       coefficients + common_bytes(shape));
  request.parameters = copy.common;
  kernels->pack_listed(&request, nullptr, shape->common.count, coefficients);
  sweep->coefficients = coefficients;
  sweep->gradient = memset(listed_common_sums(shape, list), 0, (size_t)bytes);
  kernels->sweep(sweep);
  return true;
}

struct column_list *sweep_touched(struct worker *worker, const struct row_kernels *kernels,
                                  struct coefficient_copy copy, bool again, lockstep_error *error) {
  const struct touched *touched = worker->sweep.request->touched;
  int64_t rows = worker->sweep.end - worker->sweep.begin;
  struct row_span *spans =
      worker_reserve(worker, WORKER_SPANS, (rows + ROWS_AHEAD) * (int64_t)sizeof *spans, error);
  if (!spans) return nullptr;
  int64_t entries = find_rows(&worker->sweep, spans);
  int64_t slots = touched->common.count + entries;
  if (slots > INT32_MAX) (void)fail(error, "a batch has too many non-zeros for one thread: lower --batch");
  if (failed(error)) return nullptr;
  struct touched shape = *touched;
  shape.buckets = 1;
  int64_t room = list_index_bytes(&shape, entries) +
                 packed_bytes(kernels, (struct packing){(int32_t)slots, shape.outputs, true});
  struct column_list *list = touched->buckets == 1 ? take_list(worker, room, again, error)
                                                   : worker_reserve(worker, WORKER_UNSORTED, room, error);
  if (!list || !number_columns(worker, spans, entries, list, error) ||
      !sweep_into(worker, kernels, copy, &shape, list, error))
    return nullptr;
  if (touched->buckets == 1) return list;
  struct column_list *sorted = take_list(worker, list_bytes(touched, list->count), again, error);
  if (sorted) list_sort(touched, list, sorted);
  return sorted;
}

struct column_list *list_single_row(struct worker *worker, int32_t row, lockstep_error *error) {
  const struct touched *touched = worker->sweep.request->touched;
  const row_block *block = worker->sweep.block;
  int64_t entries = block->starts[row + 1] - block->starts[row];
  struct column_list *list = worker_reserve(worker, WORKER_LIST, list_bytes(touched, entries), error);
  if (!list) return nullptr;
  set_count(list, entries);
  if (entries > 0)
    memcpy(listed_columns(touched, list), block->indices + block->starts[row],
           (size_t)entries * sizeof(int32_t));
  worker->sweep.gradient = listed_values(touched, list);
  return list;
}
