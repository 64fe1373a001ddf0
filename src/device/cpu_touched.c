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

struct row_span {
  int64_t start, length;
};

enum { ROWS_AHEAD = 8 };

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
  enum { LINE = 16 };
  const int32_t *indices = sweep->block->indices;
  memset(numbering->cache, 0xff, sizeof *numbering->cache << numbering->bits);
  for (int32_t row = 0; row < sweep->end - sweep->begin; row++) {
    struct row_span coming = spans[row + ROWS_AHEAD];
    for (int64_t entry = 0; entry < coming.length; entry += LINE)
      __builtin_prefetch(indices + coming.start + entry);
    __builtin_prefetch(indices + coming.start + greatest(coming.length - 1, 0));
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
  if (worker->sweep.end - worker->sweep.begin > 1) {
    number_rows(&numbering, &worker->sweep, spans, slots);
  } else {
    memcpy(numbering.columns, worker->sweep.block->indices + spans->start, (size_t)entries * sizeof *slots);
    for (int32_t slot = 0; slot < entries; slot++) slots[slot] = slot;
    numbering.count = (uint64_t)entries;
  }
  worker->sweep.slots = slots;
  list->next = NULL;
  list->starts[0] = 0;
  list->starts[1] = list->count = (int32_t)numbering.count;
  return true;
}

/* One row's coefficients are too few to hide their own cache misses, so the step before starts on them. */
PORTABLE void fetch_next_coefficients(const struct sweep *sweep) {
  if (sweep->ahead == 0 || sweep->end - sweep->begin > 1) return;
  const struct request *request = sweep->request;
  const int64_t *start = sweep->block->starts + request->rows.list[sweep->end] - sweep->block_start;
  for (int64_t entry = start[0]; entry < start[1]; entry++)
    __builtin_prefetch(request->parameters + (int64_t)sweep->block->indices[entry] * request->outputs);
}

/* The kernel adds the gradient straight into the list's values. */
static bool sweep_into(struct worker *worker, const struct row_kernels *kernels, const double *parameters,
                       const struct touched *shape, struct column_list *list, lockstep_error *error) {
  struct sweep *sweep = &worker->sweep;
  int64_t bytes = packed_bytes(kernels, (struct packing){list->count, shape->outputs, true});
  void *coefficients = worker_reserve(worker, WORKER_COEFFICIENTS, bytes, error);
  if (!coefficients) return false;
  struct request request = {
      .outputs = shape->outputs, .parameters = parameters, .lazy = sweep->request->lazy};
  kernels->pack_listed(&request, listed_columns(shape, list), list->count, coefficients);
  fetch_next_coefficients(sweep);
  sweep->coefficients = coefficients;
  sweep->gradient = memset(listed_values(shape, list), 0, (size_t)bytes);
  kernels->sweep(sweep);
  return true;
}

struct column_list *sweep_touched(struct worker *worker, const struct row_kernels *kernels,
                                  const double *parameters, bool again, lockstep_error *error) {
  const struct touched *touched = worker->sweep.request->touched;
  int64_t rows = worker->sweep.end - worker->sweep.begin;
  struct row_span *spans =
      worker_reserve(worker, WORKER_SPANS, (rows + ROWS_AHEAD) * (int64_t)sizeof *spans, error);
  if (!spans) return NULL;
  int64_t entries = find_rows(&worker->sweep, spans);
  if (entries > INT32_MAX) (void)fail(error, "a batch has too many non-zeros for one thread: lower --batch");
  if (failed(error)) return NULL;
  struct touched shape = {.outputs = touched->outputs, .buckets = 1, .precision = touched->precision};
  int64_t room = list_index_bytes(&shape, entries) +
                 packed_bytes(kernels, (struct packing){(int32_t)entries, shape.outputs, true});
  struct column_list *list = touched->buckets == 1 ? take_list(worker, room, again, error)
                                                   : worker_reserve(worker, WORKER_UNSORTED, room, error);
  if (!list || !number_columns(worker, spans, entries, list, error) ||
      !sweep_into(worker, kernels, parameters, &shape, list, error))
    return NULL;
  if (touched->buckets == 1) return list;
  struct column_list *sorted = take_list(worker, list_bytes(touched, list->count), again, error);
  if (sorted) list_sort(touched, list, sorted);
  return sorted;
}
