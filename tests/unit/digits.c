/* The quick printer of numbers gives printf's text. */
#include "io/digits.h"
#include "base/random.h"
#include "support/test.h"

#include <stdio.h>

static void check(double number) {
  char truth[DIGITS_ROOM];
  char text[DIGITS_ROOM];
  (void)snprintf(truth, sizeof truth, "%.17g", number);
  *digits_print(text, number) = '\0';
  assert_string_equal(text, truth);
}

static void check_around(double number) {
  check(nextafter(number, 0));
  check(number);
  check(-nextafter(number, INFINITY));
}

static void edges(void **unused) {
  (void)unused;
  check_around(0);
  check(INFINITY);
  for (int power = -45; power <= 20; power++) check_around(pow(10, power));
  for (int power = -140; power <= 70; power++) check_around(ldexp(1, power));
}

/* Numbers of few bits end in a 5, and so include the ties. */
static void random_numbers(void **unused) {
  (void)unused;
  for (uint64_t trial = 0; trial < 200000; trial++) {
    uint64_t key = random_bits(9, trial);
    check(random_normal(key, 0) * pow(10, (double)random_below(key, 2, 60) - 40));
    check(ldexp((double)(key >> (11 + random_below(key, 3, 53))), -(int)random_below(key, 4, 70)));
  }
}

int main(void) {
  const struct CMUnitTest tests[] = {cmocka_unit_test(edges), cmocka_unit_test(random_numbers)};
  return cmocka_run_group_tests(tests, NULL, NULL);
}
