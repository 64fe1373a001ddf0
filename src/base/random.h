/* Keyed random numbers: each is a pure function of a key and a counter, so any rank can compute any of them
 * and nothing needs saving. */
#ifndef BASE_RANDOM_H
#define BASE_RANDOM_H

#include "base/numbers.h"

#include <math.h>

/* Word number `counter` of the SplitMix64 stream that the key starts. A word also serves as a new key. */
PORTABLE uint64_t random_bits(uint64_t key, uint64_t counter) {
  uint64_t bits = key + (counter + 1) * 0x9e3779b97f4a7c15U;
  bits = (bits ^ (bits >> 30)) * 0xbf58476d1ce4e5b9U;
  bits = (bits ^ (bits >> 27)) * 0x94d049bb133111ebU;
  return bits ^ (bits >> 31);
}

/* Each use of the user's seed has a stream of its own. Add to the end: the numbers fix saved runs. */
enum random_use { RANDOM_BATCHES, RANDOM_CURVATURE, RANDOM_FOLDS, RANDOM_WEIGHTS, RANDOM_ROWS, RANDOM_PROBE };

PORTABLE uint64_t random_key(uint64_t seed, enum random_use use) {
  return random_bits(random_bits(seed, 0), (uint64_t)use);
}

/* Uniform on [0, 1). */
PORTABLE double random_uniform(uint64_t key, uint64_t counter) {
  return (double)(int64_t)(random_bits(key, counter) >> 11) * 0x1p-53;
}

/* Uniform on 0 .. count - 1. */
PORTABLE int64_t random_below(uint64_t key, uint64_t counter, int64_t count) {
  return (int64_t)(((__uint128_t)random_bits(key, counter) * (uint64_t)count) >> 64);
}

/* Standard normal, by Box and Muller's transform. */
PORTABLE double random_normal(uint64_t key, uint64_t counter) {
  return sqrt(-2 * log(1 - random_uniform(key, 2 * counter))) *
         cos(2 * M_PI * random_uniform(key, 2 * counter + 1));
}

#endif
