/* Text, 8 or 16 bytes at a time. SSE2 is part of every x86-64 processor, so nothing is chosen at run time. */
#ifndef IO_TEXT_BYTES_H
#define IO_TEXT_BYTES_H

#include <endian.h>
#include <stdint.h>
#include <string.h>
#ifdef __SSE2__
#include <emmintrin.h>
#endif

typedef uint8_t bytes16 [[gnu::vector_size(16)]];
typedef uint64_t halves [[gnu::vector_size(16)]];
typedef double number_pair [[gnu::vector_size(16)]];

/* The next 8 bytes, the first lowest. */
static inline uint64_t eight_bytes(const char *text) {
  uint64_t word = 0;
  memcpy(&word, text, sizeof word);
  return le64toh(word);
}

static inline bytes16 sixteen_bytes(const void *text) {
  bytes16 bytes;
  memcpy(&bytes, text, sizeof bytes);
  return bytes;
}

/* A mask of the last `count` bytes, for a count from -32 to 32. */
static inline bytes16 last_bytes(int64_t count) {
  static const int64_t EDGE[] = {0, 0, 0, 0, 0, 0, -1, -1, -1, -1};
  return sixteen_bytes((const char *)EDGE + 32 + count);
}

/* __builtin_popcountll is a call to a library unless the build asks for newer processors. */
static inline int32_t count_bits(uint64_t bits) {
  bits -= bits >> 1 & 0x5555555555555555;
  bits = (bits & 0x3333333333333333) + (bits >> 2 & 0x3333333333333333);
  return (int32_t)(((bits + (bits >> 4)) & 0x0F0F0F0F0F0F0F0F) * 0x0101010101010101 >> 56);
}

/* The number that 8 digits spell, once '0' has been taken from each. */
static inline uint64_t eight_digits(uint64_t word) {
  word = (word * (10 << 8 | 1)) >> 8 & 0x00FF00FF00FF00FF;
  word = (word * (100 << 16 | 1)) >> 16 & 0x0000FFFF0000FFFF;
  return (word * ((uint64_t)10000 << 32 | 1)) >> 32;
}

/* top_bits gives the top bit of each byte, the first lowest. past_nine has that bit set in each byte above 9.
 * move_up puts each byte in the next one's place. sixteen_digits gives the number that they spell, and
 * two_numbers does so for two vectors, rounding once. */
#ifdef __SSE2__

static inline uint32_t top_bits(bytes16 bytes) { return (uint32_t)_mm_movemask_epi8((__m128i)bytes); }
static inline bytes16 past_nine(bytes16 bytes) {
  return (bytes16)_mm_adds_epu8((__m128i)bytes, _mm_set1_epi8(118));
}
static inline bytes16 move_up(bytes16 bytes) { return (bytes16)_mm_slli_si128((__m128i)bytes, 1); }

static inline __m128i in_fours(bytes16 digits) {
  __m128i twos = _mm_srli_epi16(_mm_mullo_epi16((__m128i)digits, _mm_set1_epi16(10 << 8 | 1)), 8);
  return _mm_madd_epi16(twos, _mm_set1_epi32(1 << 16 | 100));
}

static inline __m128i in_eights(bytes16 first, bytes16 second) {
  return _mm_madd_epi16(_mm_packs_epi32(in_fours(first), in_fours(second)), _mm_set1_epi32(1 << 16 | 10000));
}

static inline uint64_t sixteen_digits(bytes16 digits) {
  uint64_t eights = ((halves)in_eights(digits, digits))[0];
  return (eights & UINT32_MAX) * 100'000'000 + (eights >> 32);
}

static inline number_pair two_numbers(bytes16 first, bytes16 second) {
  __m128i eights = _mm_shuffle_epi32(in_eights(first, second), _MM_SHUFFLE(3, 1, 2, 0));
  return _mm_cvtepi32_pd(eights) * 1e8 + _mm_cvtepi32_pd(_mm_srli_si128(eights, 8));
}

#else

static inline uint32_t top_bits(bytes16 bytes) {
  halves bits = ((halves)bytes & 0x8080808080808080) * 0x0002040810204081 >> 56;
  return (uint32_t)(bits[0] | bits[1] << 8);
}

static inline bytes16 past_nine(bytes16 bytes) { return (bytes16)(bytes > 9); }

static inline bytes16 move_up(bytes16 bytes) {
  return (bytes16)((halves)bytes << 8 | (halves){0, ((halves)bytes)[0] >> 56});
}

static inline uint64_t sixteen_digits(bytes16 digits) {
  return eight_digits(((halves)digits)[0]) * 100'000'000 + eight_digits(((halves)digits)[1]);
}

static inline number_pair two_numbers(bytes16 first, bytes16 second) {
  return (number_pair){(double)sixteen_digits(first), (double)sixteen_digits(second)};
}

#endif

static inline uint32_t equal_bits(bytes16 bytes, int letter) {
  return top_bits((bytes16)(bytes == (uint8_t)letter));
}

#endif
