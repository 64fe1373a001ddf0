/* The types and small steps that all kernels share. */
#ifndef DEVICE_CUDA_KERNELS_COMMON_CUH
#define DEVICE_CUDA_KERNELS_COMMON_CUH

#include "device/cuda/kernels/arguments.h"

#define KERNEL extern "C" __global__ void
#define INLINE static __device__ __forceinline__
#define UNROLLED _Pragma("unroll")

typedef STORED stored;
typedef REAL real;

constexpr unsigned WHOLE_WARP = ~0U;

INLINE int64_t thread_number() { return (int64_t)blockIdx.x * blockDim.x + threadIdx.x; }
INLINE int64_t thread_total() { return (int64_t)gridDim.x * blockDim.x; }

/* Numbers that are read together. */
template <typename number, int COUNT> struct alignas(PIECE_BYTES) run {
  number at[COUNT];
};

/* For memory that no running kernel writes. */
template <typename numbers> INLINE numbers read_run(const numbers *from) {
  int4 bits[sizeof(numbers) / sizeof(int4)];
  UNROLLED for (int i = 0; i < COUNT_OF(bits); i++) bits[i] = __ldg((const int4 *)from + i);
  numbers copy;
  memcpy(&copy, bits, sizeof copy);
  return copy;
}

/* Every thread of the warp calls it, and each gets the sum over its run of `width` threads. */
template <typename number> INLINE number team_sum(number value, int width) {
  for (int distance = width / 2; distance > 0; distance /= 2)
    value += __shfl_xor_sync(WHOLE_WARP, value, distance);
  return value;
}

/* The same for several values, whose exchanges then overlap. */
template <int COUNT> INLINE void team_sums(real (&values)[COUNT], int width) {
  for (int distance = width / 2; distance > 0; distance /= 2) {
    UNROLLED for (int i = 0; i < COUNT; i++) values[i] += __shfl_xor_sync(WHOLE_WARP, values[i], distance);
  }
}

/* Every thread of the block calls it. The first warp gets the sum. */
INLINE double block_sum(double value) {
  __shared__ double by_warp[WARP];
  value = team_sum(value, WARP);
  __syncthreads();
  if (threadIdx.x % WARP == 0) by_warp[threadIdx.x / WARP] = value;
  __syncthreads();
  return team_sum(threadIdx.x < blockDim.x / WARP ? by_warp[threadIdx.x] : 0, WARP);
}

/* Orders magnitudes as integers, with NaN above all. */
INLINE uint32_t peak_of(double value) { return (uint32_t)__double2hiint(value) & 0x7fffffffU; }

/* ---- Fixed point ---- */

constexpr int WORDS = sizeof(real) / 4;
constexpr double LOW_WORD_SCALE = 0x1p31;

/* The power of two that brings a sum of `count` terms, each below 4, up to at most 2^62. */
INLINE int fixed_shift(int32_t count) { return 28 + __clz(count); }

/* Word number `word` of a term that has been shifted. */
INLINE fixed fixed_word(real term, int word) {
  return (fixed)llrint(word == 0 ? term : (term - rint(term)) * (real)LOW_WORD_SCALE);
}

INLINE void fixed_add(fixed *total, real term) {
  UNROLLED for (int word = 0; word < WORDS; word++) atomicAdd(total + word, fixed_word(term, word));
}

/* A sum, still shifted. */
INLINE double fixed_value(const fixed *total) {
  return (double)(long long)total[0] + (WORDS > 1 ? (double)(long long)total[WORDS - 1] / LOW_WORD_SCALE : 0);
}

#endif
