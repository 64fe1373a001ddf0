/* Sparse rows. Threads add their terms x d to the gradient atomically, in fixed point. The values are below
 * 2, so the number of rows and the peak of the derivatives settle where the point goes. */
#ifndef DEVICE_CUDA_KERNELS_SPARSE_CUH
#define DEVICE_CUDA_KERNELS_SPARSE_CUH

#include "device/cuda/kernels/settle.cuh"

constexpr uint32_t INFINITE_PEAK = 0x7ff00000U;

INLINE int shift_for(const pass &p, uint32_t peak) {
  return fixed_shift(p.request.rows.count) - ((int)(peak >> 20) - 1022);
}

struct extent {
  int64_t begin, end;
};

INLINE extent extent_of(const pass &p, int32_t row) {
  return {__ldg(p.matrix.starts + row), __ldg(p.matrix.starts + row + 1)};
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
    double sum = fixed_value(p.totals + (p.matrix.slots[column] * outputs + k) * WORDS);
    sum = ldexp(sum, -shift_for(p, p.peaks[k])) * unit * (p.squaring ? unit : 1);
    deliver(p, column, k, p.peaks[k] < INFINITE_PEAK ? sum : NAN);
  }
}

/* ---- One output: a team shares a row, and the commonest columns stay in shared memory ----
 * The limit is the number of requests that the L2 cache takes, and every other column costs it two. */

/* Rows are read in aligned groups of entries. One that is another row's has slot -1. */
struct group {
  run<int32_t, GROUP> slots;
  run<stored, GROUP> values;
};

/* One thread's groups of a row, each known by its distance in entries from the thread's first. */
struct row_share {
  int64_t start;  /* of the row's first group */
  int32_t lead;   /* from there to the thread's first */
  int32_t offset; /* from the row's first entry to the thread's: at least 1 - GROUP */
  int32_t length; /* of the row */

  __device__ __forceinline__ row_share(extent row, int member)
      : start(row.begin & -GROUP), lead(member * GROUP), offset(lead - (int32_t)(row.begin & (GROUP - 1))),
        length((int32_t)(row.end - row.begin)) {}

  __device__ __forceinline__ bool reaches(int32_t distance) const { return offset + distance < length; }

  /* Past the end it reads the first group again, which costs less than a branch. */
  __device__ __forceinline__ group read(const pass &p, int32_t distance) const {
    int32_t at = reaches(distance) ? lead + distance : 0;
    return {read_run((const run<int32_t, GROUP> *)(p.matrix.indices + start + at)),
            read_run((const run<stored, GROUP> *)((const stored *)p.matrix.values + start + at))};
  }

  __device__ __forceinline__ group trim(group g, int32_t distance) const {
    UNROLLED for (int i = 0; i < GROUP; i++) if ((uint32_t)(offset + distance + i) >= (uint32_t)length)
        g.slots.at[i] = -1;
    return g;
  }
};

/* What shared memory holds for a slot: its coefficient, then the two halves of each word of its sum, since
 * shared memory adds only 32 bits at full speed. After the hot slots comes a spare one for each lane, with a
 * coefficient of 0, which takes the place of all others so that nothing branches. */
template <bool MULTIPLYING, bool SUMMING> struct hot_table {
  static constexpr int FIRST_HALF = MULTIPLYING ? WORDS : 0;
  static constexpr int CELLS = FIRST_HALF + (SUMMING ? 2 * WORDS : 0);
  uint32_t *cells; /* [hot + WARP][CELLS] */
  uint32_t spare;

  __device__ __forceinline__ uint32_t *at(int32_t slot) const {
    return cells + min((uint32_t)slot, spare) * CELLS;
  }
  __device__ __forceinline__ real coefficient(int32_t slot) const { return *(const real *)at(slot); }

  __device__ __forceinline__ hot_table(const pass &p) : spare(p.hot + threadIdx.x % WARP) {
    extern __shared__ double table_memory[];
    cells = (uint32_t *)table_memory;
    for (int32_t cell = threadIdx.x; cell < (p.hot + WARP) * CELLS; cell += SPARSE_THREADS) cells[cell] = 0;
    __syncthreads();
#pragma unroll 8
    for (int32_t slot = threadIdx.x; MULTIPLYING && slot < p.hot; slot += SPARSE_THREADS)
      *(real *)(cells + slot * CELLS) = __ldg((const real *)p.coefficients + slot);
    __syncthreads();
  }

  template <int COUNT> __device__ __forceinline__ real multiply(const pass &p, const group *groups) const {
    real w[COUNT * GROUP]; /* all are asked for before any is used */
    UNROLLED for (int i = 0; i < COUNT * GROUP; i++) w[i] =
        coefficient(groups[i / GROUP].slots.at[i % GROUP]);
    UNROLLED for (int i = 0; i < COUNT * GROUP; i++) {
      int32_t slot = groups[i / GROUP].slots.at[i % GROUP];
      if (slot >= p.hot) w[i] = __ldcg((const real *)p.coefficients + slot);
    }
    real product = 0;
    UNROLLED for (int i = 0; i < COUNT * GROUP; i++) product =
        fma((real)groups[i / GROUP].values.at[i % GROUP], w[i], product);
    return product;
  }

  __device__ __forceinline__ void add(const pass &p, const group &g, real factor, bool squaring) const {
    UNROLLED for (int word = 0; word < WORDS; word++) {
      fixed bits[GROUP];
      uint32_t before[GROUP];
      UNROLLED for (int i = 0; i < GROUP; i++) {
        real x = g.values.at[i];
        bits[i] = fixed_word((squaring ? x * x : x) * factor, word);
        before[i] = atomicAdd(at(g.slots.at[i]) + FIRST_HALF + 2 * word, (uint32_t)bits[i]);
      }
      UNROLLED for (int i = 0; i < GROUP; i++) if (g.slots.at[i] >= p.hot)
          atomicAdd(p.totals + word + (int64_t)g.slots.at[i] * WORDS, bits[i]);
      UNROLLED for (int i = 0; i < GROUP; i++)
          atomicAdd(at(g.slots.at[i]) + FIRST_HALF + 2 * word + 1, (uint32_t)((bits[i] + before[i]) >> 32));
    }
  }

  __device__ __forceinline__ void flush(const pass &p, const fixed (&intercept)[WORDS]) const {
    __syncthreads();
    for (int32_t i = threadIdx.x; i < p.hot * WORDS; i += SPARSE_THREADS) {
      const uint32_t *low = at(i / WORDS) + FIRST_HALF + 2 * (i % WORDS);
      fixed bits = (fixed)low[1] << 32 | low[0];
      if (bits != 0) atomicAdd(p.totals + i, bits);
    }
    UNROLLED for (int word = 0; word < WORDS; word++) {
      fixed bits = team_sum(intercept[word], WARP);
      if (threadIdx.x % WARP == 0) atomicAdd(p.totals + word, bits);
    }
  }
};

/* A thread's first groups stay in registers from the margin to the gradient; those of a long row are read
 * again. Where a row lies is fetched a turn ahead. */
template <bool MULTIPLYING, bool SUMMING> INLINE void sweep_sparse(const pass &p) {
  constexpr int HELD = HELD_BYTES / GROUP / sizeof(real);
  hot_table<MULTIPLYING, SUMMING> table(p);
  int member = threadIdx.x & (p.team - 1);
  int32_t step = p.team * GROUP;
  uint32_t teams = (uint32_t)thread_total() / p.team;
  uint32_t count = p.request.rows.count;
  int shift = SUMMING ? shift_for(p, MULTIPLYING ? peak_of(p.bound) : p.peaks[0]) : 0;
  bool squaring = !MULTIPLYING && p.squaring;
  sums tally = {};
  fixed intercept[WORDS] = {};
  uint32_t peak = 0;
  uint32_t position = (uint32_t)thread_number() / p.team;
  int32_t next_row = row_or_last(p, position);
  for (extent next = extent_of(p, next_row); __any_sync(WHOLE_WARP, position < count); position += teams) {
    bool leads = member == 0 && position < count;
    int32_t row = next_row;
    row_share share(position < count ? next : extent{}, member);
    next_row = row_or_last(p, position + teams);
    next = extent_of(p, next_row);
    row_facts facts = MULTIPLYING && leads ? facts_of(p, position, row) : row_facts{};
    real derivative = !MULTIPLYING && position < count ? ((const real *)p.entries)[position] : 0;
    group held[HELD];
    UNROLLED for (int i = 0; i < HELD; i++) held[i] = share.read(p, i * step);
    UNROLLED for (int i = 0; i < HELD; i++) held[i] = share.trim(held[i], i * step);
    if (MULTIPLYING) {
      real product = table.template multiply<HELD>(p, held);
      for (int32_t distance = HELD * step; share.reaches(distance); distance += step) {
        group more = share.trim(share.read(p, distance), distance);
        product += table.template multiply<1>(p, &more);
      }
      product = team_sum(product, p.team);
      if (leads) derivative = settle_scalar(p, facts, product, *(const real *)table.cells, &tally);
      peak = max(peak, SUMMING ? (isnan(derivative) ? INFINITE_PEAK : 0) : peak_of(derivative));
    }
    if (!SUMMING) continue;
    real factor = __shfl_sync(WHOLE_WARP, ldexp(derivative, shift), 0, p.team);
    UNROLLED for (int word = 0; word < WORDS; word++) intercept[word] += leads ? fixed_word(factor, word) : 0;
    UNROLLED for (int i = 0; i < HELD; i++) if (share.reaches(i * step))
        table.add(p, held[i], factor, squaring);
    for (int32_t distance = HELD * step; share.reaches(distance); distance += step)
      table.add(p, share.trim(share.read(p, distance), distance), factor, squaring);
  }
  if (SUMMING) table.flush(p, intercept);
  if (MULTIPLYING && p.peaks) raise_peak(p.peaks, peak);
  if (MULTIPLYING) store_tally(p, tally);
}

KERNEL __launch_bounds__(SPARSE_THREADS, 1) sparse_derivatives(const pass p) { sweep_sparse<true, false>(p); }
KERNEL __launch_bounds__(SPARSE_THREADS, 1) sparse_terms(const pass p) { sweep_sparse<false, true>(p); }

/* Both at once, where the host knows a bound. Setting what the host has checked lets the compiler prune. */
KERNEL __launch_bounds__(SPARSE_THREADS, 1) sparse_logistic(pass p) {
  p.request.loss.kind = LOCKSTEP_LOGISTIC;
  p.request.outputs = 1;
  p.request.baseline = p.request.derivatives = p.request.margins = p.request.curvatures = nullptr;
  p.entries = nullptr;
  sweep_sparse<true, true>(p);
}

/* ---- Several outputs: a thread takes one output of one row, so neighbours share their reads ---- */

KERNEL sparse_margins(const pass p) {
  int64_t outputs = p.request.outputs;
  for (int64_t i = thread_number(); i < p.request.rows.count * outputs; i += thread_total()) {
    extent row = extent_of(p, row_or_last(p, i / outputs));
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
    extent row = extent_of(p, row_or_last(p, i / outputs));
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
