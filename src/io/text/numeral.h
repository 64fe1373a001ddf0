/* Quicker ways than decimal_read to the same bits, for a cell whose end is known. They take what programs
 * usually print, and no branch depends on the sign or on where the mark is. They may look at
 * NUMERAL_LOOK_BACK bytes before the end. */
#ifndef IO_TEXT_NUMERAL_H
#define IO_TEXT_NUMERAL_H

#include "base/numbers.h"
#include "io/text/decimal.h"

#include <stdlib.h>

constexpr int NUMERAL_LOOK_BACK = 40;

/* A number that is half read. One long chain of instructions for each cell would leave the processor waiting,
 * so a row's numerals are spelled first and evaluated afterwards. */
struct numeral {
  bytes16 digits;
  double divisor;
  double *value; /* where it goes */
};

/* For a minus sign and up to 16 digits and marks. False for any other text. */
PORTABLE bool numeral_spell(const char *text, const char *end, char mark, struct numeral *numeral) {
#define DIVISORS(s)                                                                                          \
  {s 1e15, s 1e14, s 1e13, s 1e12, s 1e11, s 1e10, s 1e9, s 1e8, s 1e7,                                      \
   s 1e6,  s 1e5,  s 1e4,  s 1e3,  s 1e2,  s 1e1,  s 1,   s 1}
  static const double BY_MARK[2][17] = {DIVISORS(+), DIVISORS(-)};
#undef DIVISORS
  bool negative = *text == '-';
  int64_t length = end - text - negative;
  if ((uint64_t)length - 1 >= 16) return false;
  bytes16 bytes = (sixteen_bytes(end - 16) ^ '0') & last_bytes(length);
  uint32_t others = top_bits(past_nine(bytes));
  /* The last test is for a mark with no digit. */
  if (others != equal_bits(bytes, mark ^ '0') || others & (others - 1) || others == (uint64_t)length << 15)
    return false;
  int64_t place = __builtin_ctz(others | 1 << 16);
  bytes16 staying = last_bytes((15 - place) & 31);
  numeral->digits = (bytes & staying) | (move_up(bytes) & ~staying);
  numeral->divisor = BY_MARK[negative][place];
  return true;
}

/* There is room for one more numeral than `count`. */
PORTABLE void numerals_evaluate(struct numeral *numerals, int64_t count) {
  if (count % 2) numerals[count] = numerals[count - 1];
  for (const struct numeral *pair = numerals; pair < numerals + count; pair += 2) {
    number_pair values =
        two_numbers(pair[0].digits, pair[1].digits) / (number_pair){pair[0].divisor, pair[1].divisor};
    *pair[0].value = values[0];
    *pair[1].value = values[1];
  }
}

/* Sets the digits from up to 32 bytes before `end`, with at most one mark, and lowers the exponent by their
 * decimal places. */
PORTABLE bool numeral_digits(const char *end, int64_t length, char mark, struct long_numeral *numeral) {
  bytes16 high = (sixteen_bytes(end - 32) ^ '0') & last_bytes(length - 16);
  bytes16 low = (sixteen_bytes(end - 16) ^ '0') & last_bytes(length);
  uint64_t others = top_bits(past_nine(high)) | top_bits(past_nine(low)) << 16;
  uint64_t marks = equal_bits(high, mark ^ '0') | equal_bits(low, mark ^ '0') << 16;
  if (others != marks || others & (others - 1) || others == (uint64_t)length << 31) return false;
  int64_t after = others ? 31 - __builtin_ctzll(others) : 32;
  bytes16 moved = (sixteen_bytes(end - 17) ^ '0') & last_bytes(length - 1);
  numeral->high = (high & last_bytes(after - 16)) | (move_up(high) & ~last_bytes(after - 16));
  numeral->low = (low & last_bytes(after)) | (moved & ~last_bytes(after));
  numeral->exponent -= (int32_t)(after % 32);
  return (equal_bits(numeral->high, 0) | 0xE000) == 0xFFFF && abs(numeral->exponent) <= EXACT_FIVE;
}

/* For a minus sign, up to 19 digits that count, a mark, and an exponent such as e-07. False for any other
 * text. */
PORTABLE bool numeral_spell_long(const char *text, const char *end, char mark, struct long_numeral *numeral) {
  numeral->negative = *text == '-';
  numeral->exponent = 0;
  int64_t length = end - text - numeral->negative;
  if (length > 4 && is_exponent_letter(end[-4])) {
    int sign = ',' - end[-3]; /* which lies between + and - */
    if (sign * sign != 1 || !is_digit(end[-2]) || !is_digit(end[-1])) return false;
    numeral->exponent = sign * (10 * (end[-2] - '0') + (end[-1] - '0'));
    end -= 4;
    length -= 4;
  }
  return (uint64_t)length - 1 < 32 && numeral_digits(end, length, mark, numeral);
}

#endif
