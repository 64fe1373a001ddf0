#include "io/element.h"

#include <string.h>

static float from_half(uint16_t half) {
  /* Moved into a float's fields, the exponent is 112 too small; multiplying also mends subnormals. */
  uint32_t bits = (uint32_t)(half & 0x8000) << 16 | (uint32_t)(half & 0x7fff) << 13;
  if ((half & 0x7c00) == 0x7c00) bits |= 0x7f800000;
  float value = 0;
  memcpy(&value, &bits, sizeof value);
  return value * 0x1p112F;
}

static int64_t as_i64(int64_t value) { return value; }
static int64_t from_u64(uint64_t value) { return value > INT64_MAX ? -1 : (int64_t)value; }
static int64_t within_i32(int64_t value) { return value > INT32_MAX || value < INT32_MIN ? -1 : value; }

/* The loop without a stride stands apart so that the compiler vectorises it. */
#define CONVERT(To, value)                                                                                   \
  if (stride == 1)                                                                                           \
    for (int64_t i = 0; i < count; i++) ((To *)to)[i] = (To)(value);                                         \
  else                                                                                                       \
    for (int64_t i = 0; i < count; i++) ((To *)to)[i * stride] = (To)(value)

#define CONVERTER(name, From, real, integer)                                                                 \
  static void name(const void *values, int64_t count, void *restrict to, enum element target,                \
                   int64_t stride) {                                                                         \
    const From *restrict from = values;                                                                      \
    switch (target) {                                                                                        \
    case ELEMENT_F32: CONVERT(float, real); break;                                                           \
    case ELEMENT_F64: CONVERT(double, real); break;                                                          \
    case ELEMENT_I32: CONVERT(int32_t, within_i32(integer)); break;                                          \
    default: CONVERT(int64_t, integer);                                                                      \
    }                                                                                                        \
  }

// NOLINTBEGIN(bugprone-signed-char-misuse,cert-str34-c): these bytes are numbers
CONVERTER(convert_i8, int8_t, from[i], as_i64(from[i]))
// NOLINTEND(bugprone-signed-char-misuse,cert-str34-c)
CONVERTER(convert_u8, uint8_t, from[i], as_i64(from[i]))
CONVERTER(convert_i16, int16_t, from[i], as_i64(from[i]))
CONVERTER(convert_u16, uint16_t, from[i], as_i64(from[i]))
CONVERTER(convert_i32, int32_t, from[i], as_i64(from[i]))
CONVERTER(convert_u32, uint32_t, from[i], as_i64(from[i]))
CONVERTER(convert_i64, int64_t, from[i], from[i])
CONVERTER(convert_u64, uint64_t, from[i], from_u64(from[i]))
CONVERTER(convert_f16, uint16_t, from_half(from[i]), -1)
CONVERTER(convert_f32, float, from[i], -1)
CONVERTER(convert_f64, double, from[i], -1)

void elements_convert(const void *from, enum element type, int64_t count, void *to, enum element target,
                      int64_t stride) {
  static void (*const converters[])(const void *, int64_t, void *, enum element, int64_t) = {
      convert_i8,  convert_u8,  convert_i16, convert_u16, convert_i32, convert_u32,
      convert_i64, convert_u64, convert_f16, convert_f32, convert_f64};
  converters[type](from, count, to, target, stride);
}

static uint64_t bits_of(double value) {
  uint64_t bits = 0;
  memcpy(&bits, &value, sizeof bits);
  return bits;
}

bool elements_narrow(const double *restrict values, int64_t count, void *restrict narrow,
                     enum element element) {
  uint64_t changed = 0;
  /* A whole number below 2^51, added to this, lands in the low bits of the sum. */
  constexpr double SHIFT = 0x1.8p52;
#define NARROW(Whole)                                                                                        \
  for (int64_t index = 0; index < count; index++) {                                                          \
    uint64_t shifted = bits_of(values[index] + SHIFT);                                                       \
    ((Whole *)narrow)[index] = (Whole)shifted;                                                               \
    changed |= (shifted ^ bits_of(SHIFT)) >> 8 * sizeof(Whole) |                                             \
               (bits_of(values[index] + SHIFT - SHIFT) ^ bits_of(values[index]));                            \
  }
  if (element == ELEMENT_U8) NARROW(uint8_t)
  if (element == ELEMENT_U16) NARROW(uint16_t)
#undef NARROW
  for (int64_t index = 0; element == ELEMENT_F32 && index < count; index++) {
    ((float *)narrow)[index] = (float)values[index];
    changed |= bits_of((float)values[index]) ^ bits_of(values[index]);
  }
  return !changed;
}

void elements_swap(void *values, enum element type, int64_t count) {
  uint16_t *halves = values;
  uint32_t *words = values;
  uint64_t *longs = values;
  size_t bytes = element_bytes(type);
  for (int64_t i = 0; bytes == 2 && i < count; i++) halves[i] = __builtin_bswap16(halves[i]);
  for (int64_t i = 0; bytes == 4 && i < count; i++) words[i] = __builtin_bswap32(words[i]);
  for (int64_t i = 0; bytes == 8 && i < count; i++) longs[i] = __builtin_bswap64(longs[i]);
}

bool elements_finite(const void *values, enum element type, int64_t count) {
  if (!element_is_real(type)) return true;
  /* Adding one to an exponent of all ones carries into the sign bit. Floats go two to a word. */
  bool narrow = type == ELEMENT_F32;
  uint64_t exponents = narrow ? 0x7f8000007f800000U : 0x7ff0000000000000U;
  uint64_t ones = narrow ? 0x0080000000800000U : 0x0010000000000000U;
  size_t bytes = (size_t)count * element_bytes(type);
  uint64_t word = 0;
  if (bytes % 8) memcpy(&word, (const char *)values + bytes - 4, 4);
  uint64_t carries = (word & exponents) + ones;
#pragma GCC unroll 4
  for (size_t i = 0; i < bytes / 8; i++) {
    memcpy(&word, (const char *)values + 8 * i, 8);
    carries |= (word & exponents) + ones;
  }
  return !(carries & ~exponents);
}
