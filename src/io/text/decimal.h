/* Decimal numbers, correctly rounded whatever the locale. */
#ifndef IO_TEXT_DECIMAL_H
#define IO_TEXT_DECIMAL_H

#include "io/text/bytes.h"

/* An integer of so many digits is a double, as is 10 to that power, so one division rounds correctly. */
constexpr int SHORT_DIGITS = 15;

static const double DECIMAL_TENS[SHORT_DIGITS + 1] = {1e0, 1e1, 1e2,  1e3,  1e4,  1e5,  1e6,  1e7,
                                                      1e8, 1e9, 1e10, 1e11, 1e12, 1e13, 1e14, 1e15};

static const double DECIMAL_SIGNS[] = {1, -1};

static inline bool is_digit(char letter) { return (unsigned char)(letter - '0') < 10; }

/* D, d, E or e. */
static inline bool is_exponent_letter(char letter) { return (letter | ' ' | 1) == 'e'; }

/* Takes 8 bytes from which '0' has been taken away, and sets the top bit of each that is no digit. */
static inline uint64_t non_digits(uint64_t word) {
  return (word | ((word & 0x7F7F7F7F7F7F7F7F) + 0x7676767676767676)) & 0x8080808080808080;
}

/* Appends the digits at `text` to an integer, 8 at once with no branch on their count. Returns their end. */
static inline const char *decimal_digits(const char *text, const char *limit, uint64_t *digits) {
  static const uint64_t SHIFTS[] = {1, 10, 100, 1000, 10000, 100000, 1000000, 10000000, 100000000};
  while (limit - text >= 8) {
    uint64_t word = eight_bytes(text) ^ 0x3030303030303030;
    uint64_t others = non_digits(word);
    int count = others ? __builtin_ctzll(others) / 8 : 8;
    *digits = *digits * SHIFTS[count] + eight_digits(word << (32 - 4 * count) << (32 - 4 * count));
    text += count;
    if (count < 8) return text;
  }
  for (; is_digit(*text); text++) *digits = 10 * *digits + (uint64_t)(*text - '0');
  return text;
}

/* What stands before any exponent. */
struct decimal {
  const char *first, *last;
  uint64_t digits;       /* modulo 2^64 */
  int64_t count, places; /* digits in all, and after the mark */
};

constexpr int EXACT_FIVE = 27; /* 5^27 fits in 63 bits */

/* Up to 19 digits, one in each byte, times 10 to a power within EXACT_FIVE of 0. */
struct long_numeral {
  bytes16 high, low;
  int32_t exponent;
  bool negative;
  double *value; /* where it goes */
};

void long_numerals_evaluate(const struct long_numeral *numerals, int64_t count);

/* For numbers that are long or have an exponent. Returns their end. */
const char *decimal_round(const struct decimal *number, double *size);

/* Reads [sign] digits [mark digits] [e [sign] digits], or Fortran's D+00 for the last, and returns where that
 * ends, or null if the text starts with no number. No mark counts from `limit` on, where there must be a byte
 * that ends a number. Overflow gives an infinity. */
[[gnu::always_inline]] static inline const char *decimal_read(const char *text, const char *limit, char mark,
                                                              double *value) {
  bool negative = *text == '-';
  text += negative | (*text == '+');
  uint64_t digits = 0;
  const char *last = decimal_digits(text, limit, &digits);
  int64_t count = last - text;
  int64_t places = 0;
  if (*last == mark && last < limit) {
    const char *fraction = last + 1;
    last = decimal_digits(fraction, limit, &digits);
    places = last - fraction;
    count += places;
  }
  if (!count) return nullptr;

  if (count <= SHORT_DIGITS && !is_exponent_letter(*last)) {
    *value = (double)(int64_t)digits / DECIMAL_TENS[places] * DECIMAL_SIGNS[negative];
    return last;
  }
  last = decimal_round(&(struct decimal){text, last, digits, count, places}, value);
  *value *= DECIMAL_SIGNS[negative];
  return last;
}

#endif
