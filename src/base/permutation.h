/* A keyed bijection of 0 .. count - 1, evaluated one number at a time, so that no rank holds a whole one.
 * It is a Feistel network on the number's quotient and remainder by a power of two near sqrt(count). */
#ifndef BASE_PERMUTATION_H
#define BASE_PERMUTATION_H

#include "base/random.h"

constexpr int USUAL_ROUNDS = 2;
constexpr int MAX_ROUNDS = 6;

struct permutation {
  uint64_t count, highs; /* highs << bits is just above count, or 256 */
  int bits, rounds;
  uint64_t keys[MAX_ROUNDS][2];
  const uint32_t *tables; /* optional: [rounds][2][1 << bits], the two functions of each round */
};

PORTABLE struct permutation permutation_of(int64_t count, uint64_t key) {
  struct permutation permutation;
  permutation.tables = 0;
  permutation.count = (uint64_t)count;
  count = greatest(count, 256); /* a smaller network favours some orders, and cannot make others at all */
  for (permutation.bits = 1; count >> 2 * permutation.bits; permutation.bits++) {
  }
  permutation.highs = (uint64_t)divide_up(count, (int64_t)1 << permutation.bits);
  permutation.rounds = permutation.bits < 8 ? MAX_ROUNDS : USUAL_ROUNDS; /* short halves mix slowly */
  for (uint64_t i = 0; i < 2 * (uint64_t)MAX_ROUNDS; i++)
    permutation.keys[i / 2][i % 2] = random_bits(key, i);
  return permutation;
}

/* 32 well-mixed bits. */
PORTABLE uint64_t scramble(uint64_t half, uint64_t key) {
  uint64_t bits = (half + key) * 0xbf58476d1ce4e5b9U;
  return (bits ^ (bits >> 32)) * 0x94d049bb133111ebU >> 32;
}

/* A round flips bits of the low half by the high one, and then shifts the high half by the low one. */
PORTABLE uint64_t flip_of(const struct permutation *permutation, int64_t round, uint64_t high) {
  if (permutation->tables) return (permutation->tables + (2 * round << permutation->bits))[high];
  return scramble(high, permutation->keys[round][0]) & (((uint64_t)1 << permutation->bits) - 1);
}

PORTABLE uint64_t shift_of(const struct permutation *permutation, int64_t round, uint64_t low) {
  if (permutation->tables) return (permutation->tables + ((2 * round + 1) << permutation->bits))[low];
  return scramble(low, permutation->keys[round][1]) * permutation->highs >> 32;
}

PORTABLE int64_t permutation_table_size(const struct permutation *permutation) {
  return 2 * (int64_t)permutation->rounds << permutation->bits;
}

/* Looking the functions up is several times as fast as computing them, and gives the same images. */
PORTABLE void permutation_tabulate(struct permutation *permutation, uint32_t *tables) {
  uint64_t size = (uint64_t)1 << permutation->bits;
  uint32_t *entry = tables;
  for (int round = 0; round < permutation->rounds; round++) {
    for (uint64_t half = 0; half < size; half++) *entry++ = (uint32_t)flip_of(permutation, round, half);
    for (uint64_t half = 0; half < size; half++) *entry++ = (uint32_t)shift_of(permutation, round, half);
  }
  permutation->tables = tables;
}

/* The few numbers that land past the end are sent through the network again. */
PORTABLE int64_t permuted(const struct permutation *permutation, int64_t number) {
  uint64_t high = (uint64_t)number >> permutation->bits;
  uint64_t low = (uint64_t)number & (((uint64_t)1 << permutation->bits) - 1);
  do {
    for (int round = 0; round < permutation->rounds; round++) {
      low ^= flip_of(permutation, round, high);
      high += shift_of(permutation, round, low);
      high = high - permutation->highs < high ? high - permutation->highs : high;
    }
  } while ((high << permutation->bits | low) >= permutation->count);
  return (int64_t)(high << permutation->bits | low);
}

#endif
