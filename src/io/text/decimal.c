/* A number is digits x 10^exponent. Up to 19 digits and small exponents, which is nearly all that programs
 * print, it is rounded once from an exact integer result. strtod, several times slower, takes the rest. */
#include "io/text/decimal.h"

#include <stdio.h>
#include <stdlib.h>

constexpr int EXACT_DIGITS = 19;     /* fit in 64 bits */
constexpr int DECIDING_DIGITS = 780; /* beyond these, rounding asks only whether any digit is not zero */

/* 5^e, its reciprocal shifted to fill 64 bits and rounded down, and its leading zeros. */
#define POWER(five)                                                                                          \
  {five, (uint64_t)((((__uint128_t)1 << (127 - __builtin_clzll(five))) - 1) / (five)), __builtin_clzll(five)}
#define FOUR_POWERS(five) POWER(five), POWER((five) * 5), POWER((five) * 25), POWER((five) * 125)

static const struct {
  uint64_t five, reciprocal;
  int zeros;
} POWERS[EXACT_FIVE + 1] = {FOUR_POWERS(1ULL),
                            FOUR_POWERS(625ULL),
                            FOUR_POWERS(390625ULL),
                            FOUR_POWERS(244140625ULL),
                            FOUR_POWERS(152587890625ULL),
                            FOUR_POWERS(95367431640625ULL),
                            FOUR_POWERS(59604644775390625ULL)};

static double power_of_two(int exponent) {
  uint64_t bits = (uint64_t)(1023 + exponent) << 52;
  double power = 0;
  memcpy(&power, &bits, sizeof power);
  return power;
}

/* 10^e = 5^e 2^e. A quotient is taken to 62 or 63 bits, and its last bit stands for any remainder. */
[[gnu::always_inline]] static inline double from_integers(uint64_t digits, int exponent) {
  uint64_t five = POWERS[abs(exponent)].five;
  if (!digits) return 0;
  if (exponent >= 0) return (double)((__uint128_t)digits * five) * power_of_two(exponent);
  int shift = 62 + __builtin_clzll(digits) - POWERS[-exponent].zeros;
  /* The product falls short of the quotient by less than 2, which matters only just below the midpoint of two
   * doubles. */
  uint64_t product =
      (uint64_t)((__uint128_t)(digits << __builtin_clzll(digits)) * POWERS[-exponent].reciprocal >> 65);
  uint64_t half = (uint64_t)256 << (product >> 62);
  if (((product + 2 + half) & (2 * half - 1)) > 2)
    return (double)(int64_t)product * power_of_two(exponent - shift);
  __uint128_t dividend = (__uint128_t)digits << shift;
  uint64_t quotient = (uint64_t)(dividend / five);
  quotient |= quotient * five != (uint64_t)dividend;
  return (double)(int64_t)quotient * power_of_two(exponent - shift);
}

void long_numerals_evaluate(const struct long_numeral *numerals, int64_t count) {
  constexpr int AT_ONCE = 64;
  uint64_t digits[AT_ONCE];
  for (; count > 0; count -= AT_ONCE, numerals += AT_ONCE) {
    int64_t some = count < AT_ONCE ? count : AT_ONCE;
    for (int64_t i = 0; i < some; i++)
      digits[i] = sixteen_digits(numerals[i].high) * 10'000'000'000'000'000 + sixteen_digits(numerals[i].low);
    for (int64_t i = 0; i < some; i++)
      *numerals[i].value =
          from_integers(digits[i], numerals[i].exponent) * DECIMAL_SIGNS[numerals[i].negative];
  }
}

/* strtod is given digits and an exponent, with no decimal mark for the locale to disagree about. */
static double from_library(const char *text, const char *end, int64_t exponent) {
  char plain[DECIDING_DIGITS + 32];
  int count = 0;
  for (; text < end; text++) {
    if (!is_digit(*text)) continue;
    if (count < DECIDING_DIGITS) {
      plain[count++] = *text;
    } else {
      exponent++;
      if (*text != '0') plain[count - 1] = '1';
    }
  }
  (void)snprintf(plain + count, sizeof plain - (size_t)count, "e%lld", (long long)exponent);
  return strtod(plain, nullptr);
}

static const char *read_exponent(const char *text, int64_t *exponent) {
  const char *cursor = text + 1;
  bool negative = *cursor == '-';
  cursor += negative || *cursor == '+';
  if (!is_digit(*cursor) || ((*text | ' ') == 'd' && cursor == text + 1)) return text;
  int64_t written = 0;
  for (; is_digit(*cursor); cursor++)
    if (written < INT32_MAX) written = 10 * written + (*cursor - '0');
  *exponent += negative ? -written : written;
  return cursor;
}

const char *decimal_round(const struct decimal *number, double *size) {
  uint64_t digits = number->digits;
  int64_t count = number->count;
  int64_t exponent = -number->places;
  const char *end = is_exponent_letter(*number->last) ? read_exponent(number->last, &exponent) : number->last;
  for (const char *text = number->first; count > EXACT_DIGITS && (*text == '0' || !is_digit(*text)); text++)
    count -= *text == '0';

  *size = count > EXACT_DIGITS || llabs(exponent) > EXACT_FIVE
              ? from_library(number->first, number->last, exponent)
              : from_integers(digits, (int)exponent);
  return end;
}
