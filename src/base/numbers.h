/* Small integer arithmetic, for the CPU and the GPU alike. */
#ifndef BASE_NUMBERS_H
#define BASE_NUMBERS_H

#include <stdint.h>

#ifdef __CUDACC__
#define PORTABLE static inline __host__ __device__
#else
#define PORTABLE [[gnu::always_inline]] static inline
#endif

#define COUNT_OF(array) ((int)(sizeof(array) / sizeof *(array)))

PORTABLE int64_t least(int64_t a, int64_t b) { return a < b ? a : b; }
PORTABLE int64_t greatest(int64_t a, int64_t b) { return a > b ? a : b; }
PORTABLE int64_t clamp(int64_t value, int64_t low, int64_t high) { return least(greatest(value, low), high); }
PORTABLE int64_t divide_up(int64_t a, int64_t b) { return (a + b - 1) / b; }
PORTABLE int64_t round_up(int64_t a, int64_t multiple) { return divide_up(a, multiple) * multiple; }

/* Where part `index` of `parts` nearly equal parts of [0, count) begins; index == parts gives count. */
PORTABLE int64_t share_start(int64_t count, int64_t parts, int64_t index) {
  return count / parts * index + count % parts * index / parts;
}

#endif
