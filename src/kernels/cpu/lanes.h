/* The vector type of one compilation, and the only intrinsics in the kernels.
 * `stored` is the type of the rows in memory, and `real` that of the arithmetic. */
#ifndef KERNELS_CPU_LANES_H
#define KERNELS_CPU_LANES_H

#include "base/numbers.h"

#include <math.h>
#include <sleef.h>
#include <string.h>

#define JOIN_EXPANDED(a, b) a##_##b
#define JOIN(a, b) JOIN_EXPANDED(a, b)
#define IN_VARIANT(name) JOIN(VARIANT, name)

#if STORED_BYTES == 4
typedef float stored;
#else
typedef double stored;
#endif

#if REAL_BYTES == 4
typedef float real;
typedef int32_t real_bits;
#define BY_PRECISION(narrow, wide) narrow
#else
typedef double real;
typedef int64_t real_bits;
#define BY_PRECISION(narrow, wide) wide
#endif

#if defined __AVX512F__
#include <immintrin.h>
#define VECTOR_BYTES 64
constexpr int REGISTERS = 32;
#define lanes_exp BY_PRECISION(Sleef_expf16_u10avx512f, Sleef_expd8_u10avx512f)
#define lanes_log BY_PRECISION(Sleef_logf16_u35avx512f, Sleef_logd8_u35avx512f)
#elif defined __AVX2__
#include <immintrin.h>
#define VECTOR_BYTES 32
constexpr int REGISTERS = 16;
#define lanes_exp BY_PRECISION(Sleef_expf8_u10avx2, Sleef_expd4_u10avx2)
#define lanes_log BY_PRECISION(Sleef_logf8_u35avx2, Sleef_logd4_u35avx2)
#else
#define VECTOR_BYTES 16
constexpr int REGISTERS = 16;
#define lanes_exp BY_PRECISION(Sleef_expf4_u10, Sleef_expd2_u10)
#define lanes_log BY_PRECISION(Sleef_logf4_u35, Sleef_logd2_u35)
#endif

constexpr int LANES = VECTOR_BYTES / REAL_BYTES;
constexpr int CACHE_LINE = 64;

typedef real lanes [[gnu::vector_size(VECTOR_BYTES)]];
typedef real_bits lane_mask [[gnu::vector_size(VECTOR_BYTES)]];
typedef real loose_lanes [[gnu::vector_size(VECTOR_BYTES), gnu::aligned(REAL_BYTES), gnu::may_alias]];

PORTABLE lanes splat(real value) { return value - (lanes){}; }
PORTABLE lanes load(const real *from) { return *(const loose_lanes *)from; }
PORTABLE void store(real *to, lanes value) { *(loose_lanes *)to = value; }

PORTABLE void store_first(real *to, lanes value, int count) {
  if (count == LANES)
    store(to, value);
  else
    memcpy(to, &value, (size_t)count * sizeof(real));
}

PORTABLE lanes choose(lane_mask mask, lanes yes, lanes no) {
  return (lanes)((mask & (lane_mask)yes) | (~mask & (lane_mask)no));
}

PORTABLE lanes lanes_sqrt(lanes value) {
  for (int lane = 0; lane < LANES; lane++) value[lane] = BY_PRECISION(sqrtf, sqrt)(value[lane]);
  return value;
}

/* load_stored reads LANES values of a row. The load_first pair read only `count` and give zeros after them.
 * sum_four sets out[0 .. 3] to the sums of four vectors. */
#if defined __AVX512F__

PORTABLE lanes load_first(const real *from, int count) {
  return BY_PRECISION(_mm512_maskz_loadu_ps((__mmask16)((1U << count) - 1), from),
                      _mm512_maskz_loadu_pd((__mmask8)((1U << count) - 1), from));
}
#if STORED_BYTES != REAL_BYTES
PORTABLE lanes load_stored(const stored *from) { return _mm512_cvtps_pd(_mm256_loadu_ps(from)); }
PORTABLE lanes load_first_stored(const stored *from, int count) {
  return _mm512_cvtps_pd(_mm256_maskz_loadu_ps((__mmask8)((1U << count) - 1), from));
}
#endif
#define to_256_bits(v)                                                                                       \
  BY_PRECISION(_mm512_castps512_ps256(v) + _mm512_extractf32x8_ps(v, 1),                                     \
               _mm512_castpd512_pd256(v) + _mm512_extractf64x4_pd(v, 1))

#elif defined __AVX2__

PORTABLE lanes load_first(const real *from, int count) {
  lane_mask wanted = BY_PRECISION(((lane_mask){0, 1, 2, 3, 4, 5, 6, 7}), ((lane_mask){0, 1, 2, 3})) < count;
  return BY_PRECISION(_mm256_maskload_ps, _mm256_maskload_pd)(from, (__m256i)wanted);
}
#if STORED_BYTES != REAL_BYTES
PORTABLE lanes load_stored(const stored *from) { return _mm256_cvtps_pd(_mm_loadu_ps(from)); }
PORTABLE lanes load_first_stored(const stored *from, int count) {
  __m128i wanted = _mm_cmpgt_epi32(_mm_set1_epi32(count), _mm_setr_epi32(0, 1, 2, 3));
  return _mm256_cvtps_pd(_mm_maskload_ps(from, wanted));
}
#endif
#define to_256_bits(v) (v)

#else

PORTABLE lanes load_first(const real *from, int count) {
  lanes value = {};
  for (int lane = 0; lane < LANES; lane++) value[lane] = lane < count ? from[lane] : 0;
  return value;
}
#if STORED_BYTES != REAL_BYTES
PORTABLE lanes load_stored(const stored *from) { return (lanes){from[0], from[1]}; }
PORTABLE lanes load_first_stored(const stored *from, int count) {
  return (lanes){from[0], count > 1 ? from[1] : 0};
}
#endif

#endif

#if STORED_BYTES == REAL_BYTES
#define load_stored load
#define load_first_stored load_first
#endif

PORTABLE real sum_lanes(lanes value) {
  real sum = 0;
  for (int lane = 0; lane < LANES; lane++) sum += value[lane];
  return sum;
}

PORTABLE void sum_four(lanes a, lanes b, lanes c, lanes d, real *out) {
#if defined __AVX2__ && REAL_BYTES == 4
  __m256 all = _mm256_hadd_ps(_mm256_hadd_ps(to_256_bits(a), to_256_bits(b)),
                              _mm256_hadd_ps(to_256_bits(c), to_256_bits(d)));
  _mm_storeu_ps(out, _mm256_castps256_ps128(all) + _mm256_extractf128_ps(all, 1));
#elif defined __AVX2__
  __m256d ab = _mm256_hadd_pd(to_256_bits(a), to_256_bits(b));
  __m256d cd = _mm256_hadd_pd(to_256_bits(c), to_256_bits(d));
  _mm256_storeu_pd(out, _mm256_permute2f128_pd(ab, cd, 0x21) + _mm256_blend_pd(ab, cd, 0xc));
#else
  out[0] = sum_lanes(a);
  out[1] = sum_lanes(b);
  out[2] = sum_lanes(c);
  out[3] = sum_lanes(d);
#endif
}

/* Bit i is set if lane i of a comparison is true. */
PORTABLE uint64_t lane_bits(lane_mask mask) {
#if defined __AVX512F__
  return BY_PRECISION(_mm512_movepi32_mask, _mm512_movepi64_mask)((__m512i)mask);
#elif defined __AVX2__
  return (unsigned)BY_PRECISION(_mm256_movemask_ps((__m256)mask), _mm256_movemask_pd((__m256d)mask));
#else
  uint64_t bits = 0;
  for (int lane = 0; lane < LANES; lane++) bits |= (uint64_t)(mask[lane] & 1 << lane);
  return bits;
#endif
}

/* For loops whose count is a small constant after inlining, so that their arrays live in registers. */
#define UNROLLED _Pragma("GCC unroll 10")

#endif
