/* A step on one row. It reads the float64 parameters where they lie, with vectors along the outputs if there
 * are several, and it is short enough that later rows must be fetched many steps ahead. */
#include "kernels/cpu/tile.h"

#include "kernels/losses.h"

struct row {
  const stored *values;
  const int32_t *indices; /* null if dense */
  int64_t length;
};

PORTABLE struct row row_at(const row_block *block, int64_t row) {
  const stored *values = block->values;
  if (!block->starts) return (struct row){values + row * block->columns, nullptr, block->columns};
  int64_t start = block->starts[row];
  return (struct row){values + start, block->indices + start, block->starts[row + 1] - start};
}

PORTABLE int32_t column_at(struct row row, int64_t entry) {
  return row.indices ? row.indices[entry] : (int32_t)entry;
}

PORTABLE void fetch_bytes(const void *first, int64_t bytes) {
  for (int64_t line = 0; line < bytes; line += CACHE_LINE) __builtin_prefetch((const char *)first + line);
  __builtin_prefetch((const char *)first + bytes);
}

/* A sparse row comes in three stages: its start, its entries, and their coefficients. */
PORTABLE void fetch_coming_rows(const struct sweep *sweep) {
  constexpr int STAGE = 4;
  constexpr int LARGE_MODEL = 1 << 16;
  const struct request *request = sweep->request;
  const row_block *block = sweep->block;
  if (request->ahead < 2 * STAGE) return;
  int64_t far = request->rows.list[2 * (int64_t)STAGE];
  if (block->starts) __builtin_prefetch(block->starts + far);
  __builtin_prefetch(sweep->classes ? (const void *)(sweep->classes + far) : block->labels + far);
  if (block->weights) __builtin_prefetch(block->weights + far);
  if (block->offsets) __builtin_prefetch(block->offsets + far);
  if (request->baseline) __builtin_prefetch(request->baseline + far * request->outputs);
  struct row near = row_at(block, request->rows.list[STAGE]);
  fetch_bytes(near.values, least(near.length, FETCHED_ENTRIES) * STORED_BYTES);
  if (!near.indices) return;
  fetch_bytes(near.indices, least(near.length, FETCHED_ENTRIES) * 4);
  if ((int64_t)block->columns * request->outputs < LARGE_MODEL) return;
  struct row next = row_at(block, request->rows.list[1]);
  for (int64_t entry = 0; entry < least(next.length, FETCHED_ENTRIES); entry++)
    __builtin_prefetch(request->parameters + (int64_t)next.indices[entry] * request->outputs);
}

PORTABLE double single_margin(struct row row, const double *restrict w) {
  double sum = 0;
  if (!row.indices) {
#pragma omp simd reduction(+ : sum)
    for (int64_t j = 0; j < row.length; j++) sum += row.values[j] * w[j];
    return sum;
  }
  double sums[4] = {};
  int64_t entry = 0;
  for (; entry + 4 <= row.length; entry += 4) {
    UNROLLED for (int i = 0; i < 4; i++) sums[i] += row.values[entry + i] * w[row.indices[entry + i]];
  }
  for (; entry < row.length; entry++) sum += row.values[entry] * w[row.indices[entry]];
  return (sums[0] + sums[1]) + (sums[2] + sums[3]) + sum;
}

/* Sets margins[outputs], without the offset. */
PORTABLE void compute_margins(const struct request *request, struct row row, const double *intercepts,
                              double *restrict margins) {
  const struct lazy *lazy = request->touched ? request->lazy : nullptr;
  double decay = lazy ? lazy->ticks[lazy->now].decay : 1;
  bool stamped = lazy && lazy->stamps;
  int64_t outputs = request->outputs;
  if (outputs == 1 && !stamped) {
    margins[0] = intercepts[0] + decay * single_margin(row, request->parameters);
    return;
  }
  memcpy(margins, intercepts, (size_t)outputs * sizeof *margins);
  for (int64_t entry = 0; entry < row.length; entry++) {
    int32_t column = column_at(row, entry);
    const double *restrict w = request->parameters + column * outputs;
    double x = decay * row.values[entry];
    if (stamped) {
      for (int64_t k = 0; k < outputs; k++)
        margins[k] += x * lazy_catch_up(lazy, column, column * outputs + k, w[k], nullptr);
    } else {
#pragma omp simd
      for (int64_t k = 0; k < outputs; k++) margins[k] += x * w[k];
    }
  }
}

/* From margins to the loss's derivatives, in place. `odds` is scratch for whole vectors. */
static void softmax_derivatives(double *restrict entries, int64_t classes, int64_t label,
                                real *restrict odds) {
  double top = entries[0];
  for (int64_t k = 1; k < classes; k++) top = larger(entries[k], top);
  store(odds + classes, splat(0));
#pragma omp simd
  for (int64_t k = 0; k < classes; k++) odds[k] = (real)(entries[k] - top);
  for (int64_t k = 0; k < classes; k += LANES) store(odds + k, decay_of(load(odds + k)));
  double total = 0;
#pragma omp simd reduction(+ : total)
  for (int64_t k = 0; k < classes; k++) total += odds[k];
  double share = 1 / total;
#pragma omp simd
  for (int64_t k = 0; k < classes; k++) entries[k] = share * odds[k];
  entries[label] -= 1;
}

/* Replaces the margins by the weighted derivatives, less the baseline. */
PORTABLE void apply_loss(const struct sweep *sweep, int32_t row, double *entries) {
  const struct request *request = sweep->request;
  const row_block *block = sweep->block;
  int64_t outputs = request->outputs;
  double label = sweep->classes ? sweep->classes[row] : block->labels[row];
  double weight = block->weights ? block->weights[row] : 1;
  double offset = block->offsets ? block->offsets[row] : 0; /* softmax does not feel one */
  if (weight == 0 || !mask_admits(request->mask, sweep->block_start + row))
    memset(entries, 0, (size_t)outputs * sizeof *entries);
  else if (request->loss.kind == LOCKSTEP_SOFTMAX)
    softmax_derivatives(entries, outputs, (int64_t)label, sweep->scratch);
  else
    entries[0] = scalar_loss(&request->loss, splat((real)(entries[0] + offset)), splat((real)label), false)
                     .derivative[0];
  for (int64_t k = 0, place = (sweep->block_start + row) * outputs; k < outputs; k++, place++) {
    double derivative = weight * entries[k];
    entries[k] = request->baseline ? derivative - request->baseline[place] : derivative;
    if (request->derivatives) request->derivatives[place] = derivative;
  }
}

PORTABLE void list_gradient(struct row row, const double *restrict d, int64_t outputs,
                            real *restrict values) {
  if (outputs == 1) {
#pragma omp simd
    for (int64_t entry = 0; entry < row.length; entry++) values[entry] = row.values[entry] * (real)d[0];
    return;
  }
  for (int64_t entry = 0; entry < row.length; entry++, values += outputs) {
#pragma omp simd
    for (int64_t k = 0; k < outputs; k++) values[k] = (real)(row.values[entry] * d[k]);
  }
}

PORTABLE void set_gradient(struct row row, const double *restrict d, int64_t outputs, int64_t columns,
                           double *restrict gradient) {
  if (outputs == 1 && !row.indices) {
#pragma omp simd
    for (int64_t j = 0; j < columns; j++) gradient[j] = row.values[j] * d[0];
    return;
  }
  if (row.indices) memset(gradient, 0, (size_t)(columns * outputs) * sizeof *gradient);
  for (int64_t entry = 0; entry < row.length; entry++) {
    double *restrict column = gradient + column_at(row, entry) * outputs;
#pragma omp simd
    for (int64_t k = 0; k < outputs; k++) column[k] = row.values[entry] * d[k];
  }
}

void sweep_single_row(struct sweep *sweep) {
  const struct request *request = sweep->request;
  int32_t number = selected_row(&request->rows, 0) - sweep->block_start;
  struct row row = row_at(sweep->block, number);
  int64_t outputs = request->outputs;
  int64_t columns = sweep->block->columns;
  /* The derivatives are also the intercepts' gradient. */
  double *entries = request->touched ? request->touched->intercepts : request->gradient + columns * outputs;
  fetch_coming_rows(sweep);
  compute_margins(request, row, request->parameters + columns * outputs, entries);
  apply_loss(sweep, number, entries);
  if (request->touched)
    list_gradient(row, entries, outputs, sweep->gradient);
  else
    set_gradient(row, entries, outputs, columns, request->gradient);
}
