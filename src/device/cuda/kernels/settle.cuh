/* From a row's margins to its derivatives, and to all that a request asks about the row. */
#ifndef DEVICE_CUDA_KERNELS_SETTLE_CUH
#define DEVICE_CUDA_KERNELS_SETTLE_CUH

#include "device/cuda/kernels/common.cuh"

typedef real lanes;
PORTABLE lanes splat(real value) { return value; }
PORTABLE lanes choose(bool first, lanes a, lanes b) { return first ? a : b; }
PORTABLE lanes lanes_exp(lanes x) { return exp(x); }
PORTABLE lanes lanes_log(lanes x) { return log(x); }
PORTABLE lanes lanes_sqrt(lanes x) { return sqrt(x); }

#include "kernels/losses.h"

/* As they are stored, so that nothing waits for them until the margins are there. */
struct row_facts {
  int32_t position, row;
  double label, weight, offset;
};

/* Positions past the end repeat the last row. A kernel finds all its rows before it reads any, since waiting
 * for a list would also wait for the reads that came before. */
INLINE int32_t row_or_last(const pass &p, uint32_t position) {
  return selected_row(&p.request.rows, min(position, p.request.rows.count - 1U));
}

INLINE row_facts facts_of(const pass &p, int32_t position, int32_t row) {
  row_facts facts = {position, row, 0, 1, 0};
  if (!p.request.parameters || p.request.loss.kind == LOCKSTEP_LOSS_AUTO) return facts;
  if (p.matrix.labels) facts.label = __ldg(p.matrix.labels + facts.row);
  if (p.matrix.weights) facts.weight = __ldg(p.matrix.weights + facts.row);
  if (p.matrix.offsets) facts.offset = __ldg(p.matrix.offsets + facts.row);
  const fold_mask &mask = p.request.mask;
  if (mask.folds && !(mask.chosen >> mask.folds[position] & 1)) facts.weight = 0;
  return facts;
}

/* A row of weight 0 counts for nothing, even where its loss overflows. */
INLINE real weigh(real weight, real value) { return weight > 0 ? weight * value : 0; }

INLINE void report(const pass &p, double *by_position, const row_facts &facts, int32_t k, real value) {
  if (by_position) by_position[(int64_t)facts.position * p.request.outputs + k] = value;
}

INLINE real finish_margin(const pass &p, const row_facts &facts, int32_t k, real product, real intercept) {
  real margin = product + intercept + (real)facts.offset;
  report(p, p.request.margins, facts, k, margin);
  return margin;
}

INLINE real intercept_of(const pass &p, int32_t k) {
  return (real)__ldg(p.request.parameters + (int64_t)p.matrix.columns * p.request.outputs + k);
}

INLINE void count_row(const pass &p, real weight, const loss_terms &terms, sums *tally) {
  if (!p.request.sums) return;
  tally->loss += weigh(weight, terms.value);
  tally->correct += weight * terms.correct;
  tally->weight += weight;
}

/* Stores a derivative wherever it is wanted, and returns it less the baseline. */
INLINE real keep_derivative(const pass &p, const row_facts &facts, int32_t k, real derivative) {
  int64_t place = (int64_t)facts.row * p.request.outputs + k;
  real difference = p.request.baseline ? (real)(derivative - p.request.baseline[place]) : derivative;
  if (p.request.derivatives) p.request.derivatives[place] = derivative;
  if (p.entries) ((real *)p.entries)[(int64_t)k * p.pitch + facts.position] = difference;
  return difference;
}

INLINE real keep_terms(const pass &p, const row_facts &facts, int32_t k, const loss_terms &terms) {
  report(p, p.request.curvatures, facts, k, weigh((real)facts.weight, terms.curvature));
  return keep_derivative(p, facts, k, weigh((real)facts.weight, terms.derivative));
}

INLINE real keep_class(const pass &p, const row_facts &facts, int32_t k, real probability) {
  if (p.request.couplings) report(p, p.request.couplings, facts, k, sqrt((real)facts.weight) * probability);
  return keep_terms(p, facts, k, softmax_class(probability, k, (real)facts.label));
}

/* All of it for a row with one output, given x.w. */
INLINE real settle_scalar(const pass &p, const row_facts &facts, real product, real intercept, sums *tally) {
  real margin = finish_margin(p, facts, 0, product, intercept);
  if (p.request.loss.kind == LOCKSTEP_LOSS_AUTO) return keep_derivative(p, facts, 0, margin);
  loss_terms terms = scalar_loss(&p.request.loss, margin, (real)facts.label, p.request.sums);
  count_row(p, (real)facts.weight, terms, tally);
  return keep_terms(p, facts, 0, terms);
}

INLINE void settle_softmax(const pass &p, const row_facts &facts, real *entries, sums *tally) {
  real label = (real)facts.label;
  real weight = (real)facts.weight;
  count_row(p, weight, softmax_loss(entries, p.pitch, p.request.outputs, label, p.request.sums), tally);
  for (int32_t k = 0; k < p.request.outputs; k++) keep_class(p, facts, k, entries[(int64_t)k * p.pitch]);
}

INLINE void settle_entries(const pass &p, int32_t position, sums *tally) {
  const request &asked = p.request;
  row_facts facts = facts_of(p, position, row_or_last(p, position));
  real *entries = (real *)p.entries + position;
  if (!asked.parameters) {
    for (int32_t k = 0; k < asked.outputs; k++)
      keep_derivative(p, facts, k, (real)__ldg(asked.multipliers + (int64_t)position * asked.outputs + k));
  } else if (asked.outputs == 1) {
    settle_scalar(p, facts, entries[0], intercept_of(p, 0), tally);
  } else {
    for (int64_t k = 0; k < asked.outputs; k++)
      entries[k * p.pitch] = finish_margin(p, facts, k, entries[k * p.pitch], intercept_of(p, k));
    if (asked.loss.kind == LOCKSTEP_SOFTMAX) settle_softmax(p, facts, entries, tally);
  }
}

/* Every thread of the warp calls it. */
INLINE void raise_peak(uint32_t *peak, uint32_t mine) {
  for (int distance = WARP / 2; distance > 0; distance /= 2)
    mine = max(mine, __shfl_xor_sync(WHOLE_WARP, mine, distance));
  if (threadIdx.x % WARP == 0 && mine > *(volatile uint32_t *)peak) atomicMax(peak, mine);
}

/* Every thread of the block calls it. */
INLINE sums block_tally(const sums &mine) {
  return {block_sum(mine.loss), block_sum(mine.correct), block_sum(mine.weight)};
}

INLINE void store_tally(const pass &p, const sums &mine) {
  if (!p.request.sums) return;
  sums total = block_tally(mine);
  if (threadIdx.x == 0) p.tallies[blockIdx.x] = total;
}

/* Turns the entries from products x.w, or from nothing if there are multipliers, into derivatives, with zeros
 * up to the pitch. A thread takes a row. */
KERNEL __launch_bounds__(THREADS) settle_rows(const pass p) {
  sums tally = {};
  int64_t position = thread_number();
  bool present = position < p.request.rows.count;
  real *entries = (real *)p.entries + position;
  if (present) settle_entries(p, (int32_t)position, &tally);
  for (int64_t k = 0; !present && position < p.pitch && k < p.request.outputs; k++) entries[k * p.pitch] = 0;
  for (int64_t k = 0; p.peaks && k < p.request.outputs; k++)
    raise_peak(p.peaks + k, present ? peak_of(entries[k * p.pitch]) : 0);
  store_tally(p, tally);
}

/* One block. */
KERNEL add_tallies(const pass p) {
  sums mine = p.adding && threadIdx.x == 0 ? *p.request.sums : sums{};
  for (int32_t index = threadIdx.x; index < p.tally_count; index += blockDim.x)
    sums_add(&mine, p.tallies[index]);
  sums total = block_tally(mine);
  if (threadIdx.x == 0) *p.request.sums = total;
}

/* Hands the sum for one column and output to the request. The intercepts have no squares. */
INLINE void deliver(const pass &p, int64_t column, int32_t k, double sum) {
  if (p.squaring && column == p.matrix.columns) return;
  double *place = (p.squaring ? p.request.squares : p.request.gradient) + column * p.request.outputs + k;
  *place = p.adding ? *place + sum : sum;
}

#endif
