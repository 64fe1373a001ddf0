/* A keyed bijection of 0 .. count - 1, evaluated one number at a time, so that no rank holds a whole one.
 * It is a Feistel network on the number's quotient and remainder by a power of two near sqrt(count). */
#ifndef BASE_PERMUTATION_H
#define BASE_PERMUTATION_H

#include "base/random.h"

enum { MAX_ROUNDS = 6 };

struct permutation {
  uint64_t count, highs; /* highs << bits is just above count, or 256 */
  int bits, rounds;
  uint64_t keys[MAX_ROUNDS][2];
};

PORTABLE struct permutation permutation_of(int64_t count, uint64_t key) {
  struct permutation permutation;
  permutation.count = (uint64_t)count;
  count = greatest(count, 256); /* a smaller network favours some orders, and cannot make others at all */
  for (permutation.bits = 1; count >> 2 * permutation.bits; permutation.bits++) {
  }
  permutation.highs = (uint64_t)divide_up(count, (int64_t)1 << permutation.bits);
  permutation.rounds = permutation.bits < 8 ? MAX_ROUNDS : 2; /* short halves mix slowly */
  for (uint64_t i = 0; i < 2 * (uint64_t)MAX_ROUNDS; i++)
    permutation.keys[i / 2][i % 2] = random_bits(key, i);
  return permutation;
}

/* 32 well-mixed bits. */
PORTABLE uint64_t scramble(uint64_t half, uint64_t key) {
  uint64_t bits = (half + key) * 0xbf58476d1ce4e5b9U;
  return (bits ^ (bits >> 32)) * 0x94d049bb133111ebU >> 32;
}

enum { SIDE_BY_SIDE = 16 };

/* Once through the network, for up to SIDE_BY_SIDE values. Each is one long chain of multiplications, so
 * several take little longer than one. */
PORTABLE void through_network(const struct permutation *permutation, uint64_t *values, int count) {
  uint64_t mask = ((uint64_t)1 << permutation->bits) - 1;
  uint64_t highs[SIDE_BY_SIDE];
  for (int i = 0; i < count; i++) {
    highs[i] = values[i] >> permutation->bits;
    values[i] &= mask;
  }
  for (int round = 0; round < permutation->rounds; round++) {
    for (int i = 0; i < count; i++) values[i] ^= scramble(highs[i], permutation->keys[round][0]) & mask;
    for (int i = 0; i < count; i++) {
      uint64_t high =
          highs[i] + (scramble(values[i], permutation->keys[round][1]) * permutation->highs >> 32);
      highs[i] = high - (permutation->highs & -(uint64_t)(high >= permutation->highs));
    }
  }
  for (int i = 0; i < count; i++) values[i] |= highs[i] << permutation->bits;
}

/* The images of up to SIDE_BY_SIDE consecutive numbers. The few that land past the end are sent round again.
 */
PORTABLE void permuted_run(const struct permutation *permutation, int64_t first, int count,
                           uint64_t *images) {
  for (int i = 0; i < count; i++) images[i] = (uint64_t)(first + i);
  through_network(permutation, images, count);
  for (int i = 0; i < count; i++)
    while (images[i] >= permutation->count) through_network(permutation, images + i, 1);
}

PORTABLE int64_t permuted(const struct permutation *permutation, int64_t number) {
  uint64_t image = 0;
  permuted_run(permutation, number, 1, &image);
  return (int64_t)image;
}

#endif
