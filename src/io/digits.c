/* A double is m 2^e, so its 17 digits are m 5^k 2^(e + k) for some k, which is rounded from the exact
 * product. printf takes the sizes for which that would need more than 192 bits. */
#include "io/digits.h"

#include "io/print.h"

#include <endian.h>
#include <math.h>
#include <string.h>

enum { DIGITS = 17, MOST_FIVES = 27 /* in 64 bits */ };

static const uint64_t BEYOND_DIGITS = 100000000000000000;

#define FOUR_POWERS(five) five, (five)*5, (five)*25, (five)*125
static const uint64_t FIVES[MOST_FIVES + 1] = {FOUR_POWERS(1ULL),
                                               FOUR_POWERS(625ULL),
                                               FOUR_POWERS(390625ULL),
                                               FOUR_POWERS(244140625ULL),
                                               FOUR_POWERS(152587890625ULL),
                                               FOUR_POWERS(95367431640625ULL),
                                               FOUR_POWERS(59604644775390625ULL)};

/* The nearest integer to mantissa 2^exponent 10^tens, or the even one of two. */
static uint64_t scaled(uint64_t mantissa, int exponent, int tens) {
  __uint128_t product = (__uint128_t)mantissa * FIVES[tens < MOST_FIVES ? tens : MOST_FIVES];
  int shift = -exponent - tens;
  if (tens > MOST_FIVES) {
    /* The lowest bit stands for the 56 that are dropped, which lie below the one that decides. */
    __uint128_t low = (__uint128_t)(uint64_t)product * FIVES[tens - MOST_FIVES];
    product = (((product >> 64) * FIVES[tens - MOST_FIVES] << 8) + (low >> 56)) | ((uint64_t)low << 8 != 0);
    shift -= 56;
  }
  if (shift <= 0) return (uint64_t)product << -shift;
  __uint128_t below_half = ((__uint128_t)1 << (shift - 1)) - 1;
  return (uint64_t)((product + below_half + (product >> shift & 1)) >> shift);
}

/* Splits in fours, then twos, then ones, each step in all parts of the word at once. */
static void put_eight(char *text, uint64_t number) {
  uint64_t word = number / 10000 | number % 10000 << 32;
  uint64_t hundreds = (word * 10486 >> 20) & 0x0000007F0000007F;
  word = hundreds | (word - 100 * hundreds) << 16;
  uint64_t tens = (word * 103 >> 10) & 0x000F000F000F000F;
  word = htole64((tens | (word - 10 * tens) << 8) | 0x3030303030303030);
  memcpy(text, &word, sizeof word);
}

/* The first digit stands for 10^power. */
static char *lay_out(char *text, uint64_t digits, int power) {
  bool plain = power >= -4;
  int zeros = plain && power < 0 ? -power : 0;
  int whole = plain && power > 0 ? power + 1 : 1;
  /* The digits go one place to the right, and those before the point then move back. */
  memset(text, '0', 8);
  char *first = text + 1 + zeros;
  *first = (char)('0' + digits / 10000000000000000);
  put_eight(first + 1, digits / 100000000 % 100000000);
  put_eight(first + 9, digits % 100000000);
  for (int index = 0; index < whole; index++) text[index] = text[index + 1];
  text[whole] = '.';
  char *end = first + DIGITS;
  while (end[-1] == '0') end--;
  end -= end[-1] == '.';
  if (plain) return end;
  char exponent[] = {'e', '-', (char)('0' + -power / 10), (char)('0' + -power % 10)};
  return mempcpy(end, exponent, sizeof exponent);
}

char *digits_print(char *text, double number) {
  double size = fabs(number);
  if (!(size >= 1e-37 && size < 1e16)) {
    locale_t before = plain_numbers_begin();
    int length = snprintf(text, DIGITS_ROOM, "%.17g", number);
    plain_numbers_end(before);
    return text + length;
  }
  uint64_t bits = 0;
  memcpy(&bits, &size, sizeof bits);
  uint64_t mantissa = bits << 12 >> 12 | (uint64_t)1 << 52;
  int exponent = (int)(bits >> 52) - 1075;
  /* 1233 / 4096 is log10(2), so this is the power of the first digit, or one less. */
  int power = ((exponent + 52 + 4096) * 1233 >> 12) - 1233;
  uint64_t digits = scaled(mantissa, exponent, DIGITS - 1 - power);
  if (digits >= BEYOND_DIGITS) digits = scaled(mantissa, exponent, DIGITS - 1 - ++power);
  *text = '-';
  return lay_out(text + (number < 0), digits, power);
}
