/* Conversions between the solvers' float64 arrays and the kernels' own, and this compilation's table. */
#include "kernels/cpu/tile.h"

static bool transposed(struct packing packing) { return !packing.sparse && packing.outputs > 1; }

static void pack(struct packing packing, int32_t begin, int32_t end, const double *restrict parameters,
                 void *packed) {
  real *restrict out = packed;
  int64_t outputs = packing.outputs;
  int64_t stride = round_up(packing.columns, MAX_LANES);
  if (transposed(packing))
    for (int64_t k = 0; k < outputs; k++)
      for (int64_t j = begin; j < end; j++) out[k * stride + j] = (real)parameters[j * outputs + k];
  else
    for (int64_t i = begin * outputs; i < end * outputs; i++) out[i] = (real)parameters[i];
  /* The padding meets zeros from the rows, and 0 times a stale NaN would not be 0. */
  for (int64_t k = 0; !packing.sparse && end == packing.columns && k < outputs; k++)
    for (int64_t j = end; j < stride; j++) out[k * stride + j] = 0;
}

PORTABLE void hand_over(real *restrict from, bool add, double *restrict to) {
  *to = add ? *to + *from : *from;
  *from = 0;
}

static void collect(struct packing packing, int32_t begin, int32_t end, void *packed, bool add,
                    double *sums) {
  real *in = packed;
  int64_t outputs = packing.outputs;
  int64_t stride = round_up(packing.columns, MAX_LANES);
  if (transposed(packing))
    for (int64_t k = 0; k < outputs; k++)
      for (int64_t j = begin; j < end; j++) hand_over(&in[k * stride + j], add, &sums[j * outputs + k]);
  else
    for (int64_t i = begin * outputs; i < end * outputs; i++) hand_over(&in[i], add, &sums[i]);
}

static void pack_listed(const struct request *request, const int32_t *columns, int32_t count, void *packed) {
  real *restrict out = packed;
  const double *restrict parameters = request->parameters;
  int64_t outputs = request->outputs;
  struct lazy lazy = *request->lazy;
  double decay = lazy.ticks[lazy.now].decay;
  if (!columns)
    for (int64_t j = 0; j < count * outputs; j++) out[j] = (real)(decay * parameters[j]);
  else if (outputs == 1 && !lazy.stamps)
    for (int64_t slot = 0; slot < count; slot++) {
      __builtin_prefetch(parameters + columns[least(slot + 128, count - 1)]);
      out[slot] = (real)(decay * parameters[columns[slot]]);
    }
  else if (!lazy.stamps)
    for (int64_t slot = 0; slot < count; slot++, out += outputs) {
      fetch_column(parameters, columns[least(slot + 8, count - 1)], outputs);
      for (int64_t k = 0; k < outputs; k++) out[k] = (real)(decay * parameters[columns[slot] * outputs + k]);
    }
  else
    for (int64_t slot = 0; slot < count; slot++) {
      lazy_fetch(&lazy, parameters, columns[least(slot + 16, count - 1)], outputs);
      for (int64_t j = columns[slot] * outputs, k = 0; k < outputs; j++, k++)
        *out++ = (real)lazy_value(&lazy, columns[slot], j, parameters[j]);
    }
}

/* Sets x[0 .. column_count) to the chosen columns of one row, less the centre. */
static void centre_row(const struct gram_request *request, const row_block *block, int64_t row,
                       const int32_t *places, real *restrict x) {
  const stored *values = block->values;
  const double *centre = request->centre;
  if (block->starts) {
    for (int32_t j = 0; j < request->column_count; j++) x[j] = (real)-centre[j];
    for (int64_t entry = block->starts[row]; entry < block->starts[row + 1]; entry++) {
      int32_t j = places[block->indices[entry]];
      if (j >= 0) x[j] = (real)(values[entry] - centre[j]);
    }
    return;
  }
  values += row * block->columns;
  if (request->columns)
    for (int32_t j = 0; j < request->column_count; j++)
      x[j] = (real)(values[request->columns[j]] - centre[j]);
  else
    for (int32_t j = 0; j < request->column_count; j++) x[j] = (real)(values[j] - centre[j]);
}

static void expand(const struct gram_request *request, const row_block *block, int32_t block_start,
                   int32_t begin, int32_t end, const int32_t *places, void *rows) {
  int64_t outputs = request->outputs;
  int64_t width = request->column_count + 1;
  real *z = rows;
  for (int32_t position = begin; position < end; position++, z += width * outputs) {
    const double *multipliers = request->multipliers + position * outputs;
    centre_row(request, block, selected_row(&request->rows, position) - block_start, places, z);
    z[width - 1] = 1;
    real first = (real)multipliers[0];
    if (outputs == 1)
      for (int64_t j = 0; j < width; j++) z[j] *= first;
    else
      for (int64_t j = width - 1; j >= 0; j--) { /* backwards, as it spreads out in place */
        real x = z[j];
        for (int64_t k = 0; k < outputs; k++) z[j * outputs + k] = x * (real)multipliers[k];
      }
  }
}

static real dot(const real *a, const real *b, int64_t count) {
  lanes sums[4] = {};
  int64_t i = 0;
  for (; i + 4 * (int64_t)LANES <= count; i += 4 * (int64_t)LANES) {
    UNROLLED for (int64_t v = 0; v < 4; v++) sums[v] += load(a + i + v * LANES) * load(b + i + v * LANES);
  }
  for (; i < count; i += LANES) {
    int width = (int)least(count - i, LANES);
    sums[0] += load_first(a + i, width) * load_first(b + i, width);
  }
  return sum_lanes((sums[0] + sums[1]) + (sums[2] + sums[3]));
}

/* Our own, since every rank repeats it and must get the same bits, whatever its BLAS would choose. */
static void cholesky_solve(const void *factor, int64_t size, void *vector) {
  real *restrict x = vector;
  const real *restrict row = factor;
  for (int64_t i = 0; i < size; row += ++i) x[i] = (x[i] - dot(row, x, i)) / row[i];
  for (int64_t i = size - 1; i >= 0; i--) {
    row -= i + 1;
    real solved = x[i] /= row[i];
    for (int64_t j = 0; j < i; j++) x[j] -= solved * row[j];
  }
}

static void exponentiate(void *numbers, int64_t count) {
  real *x = numbers;
  for (; count >= LANES; count -= LANES, x += LANES) store(x, lanes_exp(load(x)));
  lanes last = lanes_exp(load_first(x, (int)count));
  memcpy(x, &last, (size_t)count * sizeof *x);
}

/* The smaller probability is not one minus the larger, which would lose its digits. */
static void logistic(const void *margins, int64_t count, void *probabilities) {
  constexpr int AT_ONCE = 256;
  for (int64_t first = 0; first < count; first += AT_ONCE) {
    const real *z = (const real *)margins + first;
    real *restrict out = (real *)probabilities + 2 * first;
    int64_t length = least(AT_ONCE, count - first);
    real odds[AT_ONCE];
    for (int64_t i = 0; i < length; i++) odds[i] = z[i] > 0 ? -z[i] : z[i];
    exponentiate(odds, length);
    for (int64_t i = 0; i < length; i++) {
      real likely = 1 / (1 + odds[i]);
      out[2 * i] = (z[i] > 0 ? odds[i] : 1) * likely;
      out[2 * i + 1] = (z[i] > 0 ? 1 : odds[i]) * likely;
    }
  }
}

const struct row_kernels IN_VARIANT(rows) = {BY_PRECISION(LOCKSTEP_F32, LOCKSTEP_F64),
                                             &layer_table,
                                             sweep_rows,
                                             sweep_single_row,
                                             pack,
                                             collect,
                                             pack_listed,
                                             expand,
                                             cholesky_solve,
                                             exponentiate,
                                             logistic};
