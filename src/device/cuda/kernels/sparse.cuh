/* Sparse rows. Threads add their terms x d to the gradient atomically, in fixed point. The values are below
 * 2, so the number of rows and the peak of the derivatives settle where the point goes. */
#ifndef DEVICE_CUDA_KERNELS_SPARSE_CUH
#define DEVICE_CUDA_KERNELS_SPARSE_CUH

#include "device/cuda/kernels/settle.cuh"

constexpr uint32_t INFINITE_PEAK = 0x7ff00000U;

INLINE int shift_for(const pass &p, uint32_t peak) {
  return fixed_shift(p.request.rows.count) - ((int)(peak >> 20) - 1022);
}

/* Also readies the peaks. */
KERNEL sparse_pack(const pass p) {
  int64_t outputs = p.request.outputs;
  for (int64_t k = thread_number(); p.peaks && k < outputs; k += thread_total())
    p.peaks[k] = peak_of(p.bound);
  for (int64_t i = thread_number(); p.request.parameters && i < (p.matrix.columns + 1LL) * outputs;
       i += thread_total()) {
    int64_t column = i / outputs;
    ((real *)p.coefficients)[p.matrix.slots[column] * outputs + i % outputs] =
        (real)(p.request.parameters[i] * p.matrix.units[column]);
  }
}

/* A derivative that is not finite spoils its whole output, so that divergence shows. */
KERNEL sparse_collect(const pass p) {
  int64_t outputs = p.request.outputs;
  for (int64_t i = thread_number(); i < (p.matrix.columns + 1LL) * outputs; i += thread_total()) {
    int64_t column = i / outputs;
    int32_t k = (int32_t)(i % outputs);
    double unit = p.matrix.units[column];
    double sum = fixed_take(p.totals + (p.matrix.slots[column] * outputs + k) * WORDS);
    sum = ldexp(sum, -shift_for(p, p.peaks[k])) * unit * (p.squaring ? unit : 1);
    deliver(p, column, k, p.peaks[k] < INFINITE_PEAK ? sum : NAN);
  }
}

/* ---- One output: a team shares a row, and the commonest columns stay in shared memory ---- */

struct hot_table {
  int32_t hot;
  real *coefficients; /* [hot] */
  uint32_t *halves;   /* [words][2][hot]: shared memory adds only 32 bits at full speed */
};

INLINE hot_table open_table(const pass &p) {
  extern __shared__ real table_memory[];
  hot_table table = {p.hot, table_memory, (uint32_t *)(table_memory + p.hot)};
  for (int32_t slot = threadIdx.x; !p.settled && slot < p.hot; slot += blockDim.x)
    table.coefficients[slot] = ((const real *)p.coefficients)[slot];
  for (int32_t i = threadIdx.x; p.summing && i < 2 * WORDS * p.hot; i += blockDim.x) table.halves[i] = 0;
  __syncthreads();
  return table;
}

INLINE real coefficient_at(const pass &p, const hot_table &table, int32_t slot) {
  return slot < table.hot ? table.coefficients[slot] : __ldg((const real *)p.coefficients + slot);
}

INLINE void add_term(const pass &p, const hot_table &table, int32_t slot, real term) {
  UNROLLED for (int word = 0; word < WORDS; word++) {
    fixed bits = fixed_word(term, word);
    if (slot < table.hot) {
      uint32_t *low = table.halves + 2 * word * table.hot + slot;
      bool carry = atomicAdd(low, (uint32_t)bits) > ~(uint32_t)bits;
      atomicAdd(low + table.hot, (uint32_t)(bits >> 32) + carry);
    } else {
      atomicAdd(p.totals + (int64_t)slot * WORDS + word, bits);
    }
  }
}

INLINE void flush_table(const pass &p, const hot_table &table) {
  __syncthreads();
  for (int32_t i = threadIdx.x; i < table.hot * WORDS; i += blockDim.x) {
    const uint32_t *low = table.halves + 2 * (i % WORDS) * table.hot + i / WORDS;
    fixed bits = (fixed)low[table.hot] << 32 | *low;
    if (bits) atomicAdd(p.totals + i, bits);
  }
}

struct extent {
  int64_t begin, end;
};

/* Empty past the last position. */
INLINE extent extent_at(const pass &p, int64_t position) {
  if (position >= p.request.rows.count) return {0, 0};
  const int64_t *starts = p.matrix.starts + selected_row(&p.request.rows, (int32_t)position);
  return {__ldg(starts), __ldg(starts + 1)};
}

/* Brings the start of a row into the L2 cache, one line for each member of the team. */
INLINE void prefetch_row(const pass &p, extent row, int member) {
  constexpr int LINE = 128 / sizeof(stored);
  int64_t entry = row.begin + member * LINE;
  if (entry >= row.end + LINE - 1 || row.begin == row.end) return;
  entry = least(entry, row.end - 1);
  asm volatile("prefetch.global.L2 [%0];" ::"l"(p.matrix.indices + entry));
  asm volatile("prefetch.global.L2 [%0];" ::"l"((const stored *)p.matrix.values + entry));
}

/* One thread's entries of a row, which are `team` apart. The first few stay in registers, and those of a long
 * row are read again. */
struct row_share {
  static constexpr int HELD = HELD_BYTES / sizeof(real);
  const int32_t *indices;
  const stored *values;
  int32_t length;
  int32_t held_slots[HELD];
  stored held_values[HELD];

  __device__ __forceinline__ row_share(const pass &p, extent row, int member)
      : indices(p.matrix.indices + row.begin + member),
        values((const stored *)p.matrix.values + row.begin + member),
        length((int32_t)(row.end - row.begin) - member) {
    UNROLLED for (int i = 0; i < HELD; i++) {
      held_slots[i] = i * p.team < length ? __ldg(indices + i * p.team) : 0;
      held_values[i] = i * p.team < length ? __ldg(values + i * p.team) : 0;
    }
  }

  __device__ __forceinline__ real multiply(const pass &p, const hot_table &table) const {
    real w[HELD];
    UNROLLED for (int i = 0; i < HELD; i++) w[i] = coefficient_at(p, table, held_slots[i]);
    real product = 0;
    UNROLLED for (int i = 0; i < HELD; i++) product = fma((real)held_values[i], w[i], product);
#pragma unroll 2
    for (int32_t at = HELD * p.team; at < length; at += p.team)
      product = fma((real)__ldg(values + at), coefficient_at(p, table, __ldg(indices + at)), product);
    return product;
  }

  __device__ __forceinline__ void add_to(const pass &p, const hot_table &table, real factor) const {
    auto add = [&](int32_t slot, real x) { add_term(p, table, slot, x * (p.squaring ? x : 1) * factor); };
    UNROLLED for (int i = 0; i < HELD; i++) if (i * p.team < length) add(held_slots[i], held_values[i]);
#pragma unroll 1
    for (int32_t at = HELD * p.team; at < length; at += p.team) add(__ldg(indices + at), __ldg(values + at));
  }
};

/* Finds the derivatives, or sums the gradient of settled ones, or does both where the host knows a bound. */
KERNEL __launch_bounds__(SPARSE_THREADS, 1) sparse_fused(const pass p) {
  hot_table table = open_table(p);
  int member = threadIdx.x & (p.team - 1);
  uint32_t teams = (uint32_t)thread_total() / p.team;
  uint32_t count = p.request.rows.count;
  int shift = p.summing ? shift_for(p, p.settled ? p.peaks[0] : peak_of(p.bound)) : 0;
  sums tally = {};
  uint32_t peak = 0;
  uint32_t position = (uint32_t)thread_number() / p.team;
  for (extent row = extent_at(p, position); __any_sync(WHOLE_WARP, position < count); position += teams) {
    row_share share(p, row, member);
    row = extent_at(p, position + teams);
    bool leads = member == 0 && position < count;
    real derivative = p.settled && position < count ? ((const real *)p.entries)[position] : 0;
    row_facts facts = {};
    if (leads && !p.settled) facts = facts_at(p, position);
    prefetch_row(p, row, member);
    if (!p.settled) {
      real product = team_sum(share.multiply(p, table), p.team);
      if (leads) derivative = settle_scalar(p, facts, product, table.coefficients[0], &tally);
      derivative = __shfl_sync(WHOLE_WARP, derivative, 0, p.team);
      peak = max(peak, peak_of(derivative));
    }
    if (!p.summing || derivative == 0) continue;
    real factor = ldexp(derivative, shift);
    share.add_to(p, table, factor);
    if (leads) add_term(p, table, 0, factor);
  }
  if (p.summing) flush_table(p, table);
  if (p.settled) return;
  if (p.peaks) raise_peak(p.peaks, peak);
  store_tally(p, tally);
}

/* ---- Several outputs: a thread takes one output of one row, so neighbours share their reads ---- */

KERNEL sparse_margins(const pass p) {
  int64_t outputs = p.request.outputs;
  for (int64_t i = thread_number(); i < p.request.rows.count * outputs; i += thread_total()) {
    extent row = extent_at(p, i / outputs);
    const real *coefficients = (const real *)p.coefficients + i % outputs;
    real product = 0;
#pragma unroll 8
    for (int64_t entry = row.begin; entry < row.end; entry++)
      product = fma((real)__ldg((const stored *)p.matrix.values + entry),
                    __ldg(coefficients + __ldg(p.matrix.indices + entry) * outputs), product);
    ((real *)p.entries)[i % outputs * p.pitch + i / outputs] = product;
  }
}

KERNEL sparse_gradient(const pass p) {
  int64_t outputs = p.request.outputs;
  for (int64_t i = thread_number(); i < p.request.rows.count * outputs; i += thread_total()) {
    int64_t k = i % outputs;
    real factor = ldexp(((const real *)p.entries)[k * p.pitch + i / outputs], shift_for(p, p.peaks[k]));
    if (factor == 0) continue;
    extent row = extent_at(p, i / outputs);
    fixed_add(p.totals + k * WORDS, factor);
#pragma unroll 4
    for (int64_t entry = row.begin; entry < row.end; entry++) {
      real x = __ldg((const stored *)p.matrix.values + entry);
      fixed_add(p.totals + (__ldg(p.matrix.indices + entry) * outputs + k) * WORDS,
                x * (p.squaring ? x : 1) * factor);
    }
  }
}

#endif
