/* The number readers give strtod's bits. */
#include "base/random.h"
#include "io/text/numeral.h"
#include "support/test.h"

#include <stdio.h>
#include <stdlib.h>

constexpr int ROOM = 2048;

static void check(const char *text) {
  char room[NUMERAL_LOOK_BACK + ROOM] = "1.2e3,4567890123,4.567890123456789-1e+0,";
  char *padded = room + NUMERAL_LOOK_BACK;
  size_t length = (size_t)snprintf(padded, ROOM, "%s", text);
  double truth = strtod(padded, nullptr);
  for (const char *mark = ".,"; *mark; mark++) {
    if (strchr(padded, '.')) *strchr(padded, '.') = *mark;
    /* A far limit reads 8 digits at once, and a near one digit by digit. */
    double values[] = {0, 0, truth, truth};
    struct numeral numerals[2] = {{.value = &values[3]}};
    bool spelled = numeral_spell(padded, padded + length, *mark, numerals);
    assert_true(spelled || length > 16 || strpbrk(padded, "+eE"));
    numerals_evaluate(numerals, spelled);
    assert_ptr_equal(decimal_read(padded, padded + length, *mark, &values[0]), padded + length);
    assert_ptr_equal(decimal_read(padded, padded + ROOM - 1, *mark, &values[1]), padded + length);
    struct long_numeral long_one = {.value = &values[2]};
    bool quick = numeral_spell_long(padded, padded + length, *mark, &long_one);
    long_numerals_evaluate(&long_one, quick);
    assert_true(quick || length > 19 || strpbrk(padded, "+eE"));
    for (int way = 0; way < COUNT_OF(values); way++)
      if (values[way] != truth || signbit(values[way]) != signbit(truth))
        fail_msg("%s gave %a, not %a", padded, values[way], truth);
  }
}

static void edges(void **) {
  static const char *const TEXTS[] = {"0",
                                      "-0",
                                      "-0.0",
                                      "+1",
                                      ".5",
                                      "5.",
                                      "1e0",
                                      "1E+2",
                                      "-.358191792925910E-01",
                                      "0e999999999999",
                                      "9007199254740992",
                                      "9007199254740993",
                                      "9007199254740995",
                                      "9007199254740993.0000000001",
                                      "18446744073709551615",
                                      "18446744073709551616",
                                      "9999999999999999999e27",
                                      "9999999999999999999e-27",
                                      "1e23",
                                      "8.41e21",
                                      "1e-27",
                                      "1e28",
                                      "1.7976931348623157e308",
                                      "1.8e308",
                                      "4.9e-324",
                                      "2.4e-324",
                                      "2.2250738585072011e-308",
                                      "0.000000000000000000000000000001",
                                      "000000000000000000000000012.5",
                                      "0.00000000000000000000"};
  for (int index = 0; index < COUNT_OF(TEXTS); index++) check(TEXTS[index]);

  /* Only the last of a thousand digits says which way to round. */
  char text[ROOM];
  (void)snprintf(text, sizeof text, "9007199254740993.%01000d", 1);
  check(text);
  (void)snprintf(text, sizeof text, "0.%01000de1000", 123);
  check(text);
}

static void random_numbers(void **) {
  for (uint64_t trial = 0; trial < 100000; trial++) {
    uint64_t key = random_bits(7, trial);
    double value = random_normal(key, 0) *
                   pow(10, (double)random_below(key, 2, trial % 8 ? 16 : 600) - (trial % 8 ? 8 : 300));
    char text[ROOM];
    (void)snprintf(text, sizeof text,
                   trial % 3 == 0   ? "%.*f"
                   : trial % 3 == 1 ? "%.*g"
                                    : "%.*e",
                   (int)random_below(key, 3, 21), value);
    check(text);
  }
}

/* Integers and halves just around the midpoint of two doubles, where a second rounding would show. */
static void midpoints(void **) {
  for (uint64_t trial = 0; trial < 20000; trial++) {
    unsigned long long odd = random_bits(8, trial) >> 10 | 1ULL << 53 | 1;
    for (unsigned long long near = odd * 125 - 1; near <= odd * 125 + 1; near++) {
      char text[64];
      (void)snprintf(text, sizeof text, "%llu.%03llu", near / 1000, near % 1000);
      check(text);
    }
  }
}

static void other_text_is_no_number(void **) {
  static const char TEXTS[][24] = {"",
                                   "-",
                                   ".",
                                   "-.",
                                   "e5",
                                   "1e",
                                   "1e+",
                                   "--1",
                                   "1.2.3",
                                   "1,5",
                                   "0x10",
                                   "inf",
                                   "nan",
                                   "1 2",
                                   "1-",
                                   "1\xB2",
                                   "1/2",
                                   "1:2",
                                   "1e,05",
                                   "3d5",
                                   "1e+0x",
                                   ".e+05",
                                   "1.2345678901234567.8"};
  for (int index = 0; index < COUNT_OF(TEXTS); index++) {
    char room[NUMERAL_LOOK_BACK + sizeof *TEXTS] = {};
    const char *text = memcpy(room + NUMERAL_LOOK_BACK, TEXTS[index], sizeof *TEXTS);
    const char *end = strchr(text, '\0');
    double value = 0;
    assert_ptr_not_equal(decimal_read(text, text + 23, '.', &value), end);
    assert_false(numeral_spell(text, end, '.', &(struct numeral){}));
    assert_false(numeral_spell_long(text, end, '.', &(struct long_numeral){}));
  }
}

int main() {
  const struct CMUnitTest tests[] = {cmocka_unit_test(edges), cmocka_unit_test(random_numbers),
                                     cmocka_unit_test(midpoints), cmocka_unit_test(other_text_is_no_number)};
  return cmocka_run_group_tests(tests, nullptr, nullptr);
}
