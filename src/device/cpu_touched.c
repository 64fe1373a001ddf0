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

static bool number_columns(struct numbering *numbering, struct worker *worker, lockstep_error *error) {
  struct sweep *sweep = &worker->sweep;
  int64_t rows = sweep->end - sweep->begin;
  struct row_span *spans =
      worker_reserve(worker, WORKER_SPANS, (rows + ROWS_AHEAD) * (int64_t)sizeof *spans, error);
  if (!spans) return false;
  int64_t entries = find_rows(sweep, spans);
  if (entries > INT32_MAX) return fail(error, "a batch has too many non-zeros for one thread: lower --batch");
  /* With many outputs, a second slot costs more than a look in a larger cache. */
  int most_bits = sweep->request->outputs > 1 ? 16 : 14;
  for (numbering->bits = 4; numbering->bits < most_bits && 2 * entries >> numbering->bits;) numbering->bits++;
  numbering->cache =
      worker_reserve(worker, WORKER_NUMBERING, (int64_t)sizeof(uint64_t) << numbering->bits, error);
  int32_t *slots = worker_reserve(worker, WORKER_SLOTS, 2 * entries * (int64_t)sizeof *slots, error);
  if (!slots || !numbering->cache) return false;
  numbering->columns = slots + entries;
  number_rows(numbering, sweep, spans, slots);
  sweep->slots = slots;
  return true;
}

struct column_list *sweep_touched(struct worker *worker, const struct row_kernels *kernels, bool again,
                                  lockstep_error *error) {
  struct sweep *sweep = &worker->sweep;
  const struct touched *touched = sweep->request->touched;
  struct numbering numbering = {0};
  if (!number_columns(&numbering, worker, error)) return NULL;
  int32_t count = (int32_t)numbering.count;
  int64_t bytes = packed_bytes(kernels, (struct packing){count, touched->outputs, true});
  void *coefficients = worker_reserve(worker, WORKER_COEFFICIENTS, bytes, error);
  sweep->coefficients = coefficients;
  sweep->gradient = worker_reserve(worker, WORKER_GRADIENT, bytes, error);
  if (!again) pool_free(&worker->later_lists);
  struct column_list *list = again ? pool_take(&worker->later_lists, list_bytes(touched, count), 1, error)
                                   : worker_reserve(worker, WORKER_LIST, list_bytes(touched, count), error);
  if (failed(error)) return NULL;
  kernels->pack_listed(sweep->request, numbering.columns, count, coefficients);
  kernels->sweep(sweep);
  list->next = NULL;
  list->count = count;
  kernels->collect_listed(touched, numbering.columns, sweep->gradient, list);
  return list;
}
