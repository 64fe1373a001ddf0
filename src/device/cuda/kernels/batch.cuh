/* A step on a small batch of dense rows takes as long as its kernels take to start, so it has only two. The
 * first leaves a part of the gradient for each tile of rows, and the update adds the parts as it goes. */
#ifndef DEVICE_CUDA_KERNELS_BATCH_CUH
#define DEVICE_CUDA_KERNELS_BATCH_CUH

#include "device/cuda/kernels/settle.cuh"

/* One number for each row of the tile. */
typedef run<real, BATCH_HEIGHT> by_row;

/* Sets x[columns + 1], the last being the intercept's ones. Some warps take each row. */
INLINE void read_tile(const pass &p, by_row *x) {
  constexpr int TEAM = BATCH_THREADS / BATCH_HEIGHT;
  int r = threadIdx.x / TEAM;
  int64_t row = row_or_last(p, blockIdx.x * BATCH_HEIGHT + r);
  const stored *values = (const stored *)p.matrix.values + row * p.matrix.stride;
  constexpr int AT_ONCE = 8;
  for (int32_t first = threadIdx.x % TEAM; first <= p.matrix.columns; first += AT_ONCE * TEAM) {
    stored read[AT_ONCE];
    UNROLLED for (int i = 0; i < AT_ONCE; i++) read[i] =
        first + i * TEAM < p.matrix.columns ? __ldg(values + first + i * TEAM) : 1;
    UNROLLED for (int i = 0; i < AT_ONCE; i++) if (first + i * TEAM <= p.matrix.columns) x[first + i * TEAM]
        .at[r] = read[i];
  }
}

/* A thread keeps to one output, and takes every `shares`-th column from its own. */
struct batch_place {
  int32_t outputs, shares, share, k;
};

/* The thread's part of x.w for each row. */
INLINE by_row multiply_tile(const pass &p, const batch_place &place, const by_row *x) {
  constexpr int AT_ONCE = 8;
  by_row products = {};
  for (int32_t first = place.share; first < p.matrix.columns; first += AT_ONCE * place.shares) {
    double w[AT_ONCE];
    UNROLLED for (int i = 0; i < AT_ONCE; i++) {
      int32_t j = first + i * place.shares;
      w[i] = j < p.matrix.columns ? __ldg(p.request.parameters + j * place.outputs + place.k) : 0;
    }
    UNROLLED for (int i = 0; i < AT_ONCE; i++) {
      by_row column = x[min(first + i * place.shares, p.matrix.columns)];
      UNROLLED for (int r = 0; r < BATCH_HEIGHT; r++) products.at[r] =
          fma(column.at[r], (real)w[i], products.at[r]);
    }
  }
  return products;
}

/* Adds up the threads' products into entries[outputs]. Each warp takes an output, and some lanes each row. */
INLINE void sum_shares(const batch_place &place, const by_row *products, by_row *entries) {
  int r = threadIdx.x % BATCH_HEIGHT;
  for (int32_t k = threadIdx.x / WARP; k < place.outputs; k += BATCH_THREADS / WARP) {
    real sum = 0;
#pragma unroll 8
    for (int32_t share = threadIdx.x % WARP / BATCH_HEIGHT; share < place.shares;
         share += WARP / BATCH_HEIGHT)
      sum += products[k * place.shares + share].at[r];
    for (int distance = BATCH_HEIGHT; distance < WARP; distance *= 2)
      sum += __shfl_xor_sync(WHOLE_WARP, sum, distance);
    if (threadIdx.x % WARP < BATCH_HEIGHT) entries[k].at[r] = sum;
  }
}

/* Turns the entries into derivatives. A thread that is `present` has one output of one row. */
INLINE void settle_tile(const pass &p, const row_facts &facts, bool present, real intercept,
                        by_row *entries) {
  int32_t k = threadIdx.x / BATCH_HEIGHT;
  real *entry = entries[0].at + threadIdx.x;
  real derivative = 0;
  if (p.request.outputs == 1) {
    sums unused = {};
    if (present) derivative = settle_scalar(p, facts, *entry, intercept, &unused);
  } else {
    if (present) *entry = finish_margin(p, facts, k, *entry, intercept);
    __syncthreads();
    if (present && k == 0) softmax_loss(entry, BATCH_HEIGHT, p.request.outputs, (real)facts.label, false);
    __syncthreads();
    if (present) derivative = keep_class(p, facts, k, *entry);
  }
  if (k < p.request.outputs) *entry = derivative;
}

/* Writes partials[tile][columns + 1][outputs]. It counts no sums. */
KERNEL __launch_bounds__(BATCH_THREADS) dense_batch(const pass p) {
  extern __shared__ by_row tile_memory[];
  int32_t outputs = p.request.outputs;
  by_row *products = tile_memory;
  by_row *entries = products + BATCH_THREADS;
  by_row *x = entries + outputs;
  batch_place place = {outputs, BATCH_THREADS / outputs, (int)threadIdx.x / outputs,
                       (int)threadIdx.x % outputs};
  bool working = place.share < place.shares;
  uint32_t position = blockIdx.x * BATCH_HEIGHT + threadIdx.x % BATCH_HEIGHT;
  bool present = position < p.request.rows.count && threadIdx.x / BATCH_HEIGHT < outputs;
  int32_t row = row_or_last(p, position);
  read_tile(p, x);
  row_facts facts = present ? facts_of(p, position, row) : row_facts{};
  real intercept = present ? intercept_of(p, threadIdx.x / BATCH_HEIGHT) : 0;
  __syncthreads();
  if (working) products[place.k * place.shares + place.share] = multiply_tile(p, place, x);
  __syncthreads();
  sum_shares(place, products, entries);
  __syncthreads();
  settle_tile(p, facts, present, intercept, entries);
  __syncthreads();
  by_row derivatives = entries[place.k];
  real *partial = (real *)p.partials + (int64_t)blockIdx.x * (p.matrix.columns + 1) * outputs;
  for (int32_t j = place.share; working && j <= p.matrix.columns; j += place.shares) {
    by_row column = x[j];
    real sum = 0;
    UNROLLED for (int r = 0; r < BATCH_HEIGHT; r++) sum = fma(column.at[r], derivatives.at[r], sum);
    partial[j * outputs + place.k] = sum;
  }
}

#endif
