#include "data/check.h"

#include "base/parallel.h"
#include "base/pool.h"
#include "io/element.h"

#include <inttypes.h>
#include <math.h>

constexpr int SLICE = 1 << 16;

static bool refuse_value(struct origin origin, const row_block *rows, int64_t place, bool narrowed,
                         lockstep_error *error) {
  double value = 0;
  for (; isfinite(value); place++) value = row_value(rows, place);
  place--;
  int64_t row = rows->starts ? 0 : place / rows->columns;
  while (rows->starts && rows->starts[row + 1] <= place) row++;
  int64_t column = rows->starts ? rows->indices[place] : place % rows->columns;
  const char *nan = origin.advice ? origin.advice : "NaN";
  const char *infinite = narrowed ? "infinite, or too large for --precision f32" : "infinite";
  return refuse(error, "%s: the value in row %" PRId64 ", column %" PRId64 " (counted from 0) is %s",
                origin.name, origin.row + row, column, isnan(value) ? nan : infinite);
}

bool check_values(struct origin origin, const row_block *rows, bool narrowed, int threads,
                  lockstep_error *error) {
  int64_t end = row_start(rows, rows->count);
  int64_t begin = row_start(rows, 0);
  int64_t fault = end;
#pragma omp parallel for num_threads(threads) reduction(min : fault)
  for (int64_t first = begin; first < end; first += SLICE) {
    const char *slice = (const char *)rows->values + (size_t)first * precision_bytes(rows->precision);
    if (!elements_finite(slice, element_of(rows->precision), least(SLICE, end - first)))
      fault = least(fault, first);
  }
  return fault == end || refuse_value(origin, rows, fault, narrowed, error);
}

static bool ascends(const int32_t *indices, int64_t count) {
  int32_t falls = 0;
  for (int64_t i = 1; i < count; i++) falls |= indices[i] <= indices[i - 1];
  return !falls;
}

static bool all_below(const int32_t *indices, int64_t count, int32_t columns) {
  int32_t outside = 0;
  for (int64_t i = 0; i < count; i++) outside |= (uint32_t)indices[i] >= (uint32_t)columns;
  return !outside;
}

/* `seen` has a bit for each column, clear before and after. */
static bool repeats(const int32_t *indices, int64_t count, uint64_t *seen) {
  uint64_t twice = 0;
  for (int64_t i = 0; i < count; i++) {
    uint64_t bit = (uint64_t)1 << (indices[i] & 63);
    twice |= seen[indices[i] >> 6] & bit;
    seen[indices[i] >> 6] |= bit;
  }
  for (int64_t i = 0; i < count; i++) seen[indices[i] >> 6] = 0;
  return twice != 0;
}

/* Lowers *outside and *repeat to the first row in [first, end) with each fault. */
static void scan_indices(const row_block *rows, int64_t first, int64_t end, int64_t *outside, int64_t *repeat,
                         lockstep_error *error) {
  struct pool pool = {};
  uint64_t *seen = nullptr;
  for (int64_t row = first; row < end && row < *outside; row++) {
    const int32_t *indices = rows->indices + rows->starts[row];
    int64_t count = rows->starts[row + 1] - rows->starts[row];
    if (count == 0 || (ascends(indices, count) && indices[0] >= 0 && indices[count - 1] < rows->columns))
      continue;
    if (!seen) seen = pool_array(&pool, uint64_t, divide_up(rows->columns, 64), error);
    if (!seen) break;
    if (!all_below(indices, count, rows->columns))
      *outside = row;
    else if (row < *repeat && repeats(indices, count, seen))
      *repeat = row;
  }
  pool_free(&pool);
}

bool check_indices(struct origin origin, const row_block *rows, int threads, int64_t *repeat,
                   lockstep_error *error) {
  int64_t outside = rows->count;
  int64_t twice = rows->count;
#pragma omp parallel for num_threads(threads) reduction(min : outside, twice)
  for (int part = 0; part < threads; part++) {
    lockstep_error own = {};
    scan_indices(rows, share_start(rows->count, threads, part), share_start(rows->count, threads, part + 1),
                 &outside, &twice, &own);
    error_merge(error, &own);
  }
  *repeat = twice;
  if (outside == rows->count) return !failed(error);
  const int32_t *index = rows->indices + rows->starts[outside];
  while (all_below(index, 1, rows->columns)) index++;
  return refuse(error,
                "%s: row %" PRId64 " has the column index %d, out of range for %d columns (counted from 0)",
                origin.name, origin.row + outside, *index, rows->columns);
}

static bool check_range(struct origin origin, const char *what, const double *values, int64_t count,
                        double low, bool may_be_missing, lockstep_error *error) {
  if (!values || (isinf(low) && elements_finite(values, ELEMENT_F64, count))) return true;
  for (int64_t row = 0; row < count; row++) {
    double value = values[row];
    if (isnan(value) ? may_be_missing : isfinite(value) && value >= low) continue;
    const char *fault = isinf(value) ? "infinite" : "negative";
    return refuse(error, "%s: the %s in row %" PRId64 " (counted from 0) is %s", origin.name, what,
                  origin.row + row, isnan(value) ? "missing or NaN" : fault);
  }
  return true;
}

bool check_labels(struct origin origin, const row_block *rows, lockstep_loss loss, bool may_be_missing,
                  lockstep_error *error) {
  bool counts = loss == LOCKSTEP_POISSON;
  return check_range(origin, counts ? "label (a count, for the poisson loss)" : "label", rows->labels,
                     rows->count, counts ? 0 : -INFINITY, may_be_missing, error) &&
         check_range(origin, "weight", rows->weights, rows->count, 0, false, error) &&
         check_range(origin, "offset", rows->offsets, rows->count, -INFINITY, false, error);
}
