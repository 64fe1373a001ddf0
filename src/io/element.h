/* The number types that files hold, and conversion to the four that memory holds. */
#ifndef IO_ELEMENT_H
#define IO_ELEMENT_H

#include <lockstep/lockstep.h>

enum element {
  ELEMENT_I8,
  ELEMENT_U8,
  ELEMENT_I16,
  ELEMENT_U16,
  ELEMENT_I32,
  ELEMENT_U32,
  ELEMENT_I64,
  ELEMENT_U64,
  ELEMENT_F16,
  ELEMENT_F32,
  ELEMENT_F64
};

static inline size_t element_bytes(enum element element) {
  return element < ELEMENT_F16 ? (size_t)1 << (element / 2) : (size_t)2 << (element - ELEMENT_F16);
}

static inline bool element_is_real(enum element element) { return element >= ELEMENT_F16; }

static inline enum element element_of(lockstep_precision precision) {
  return precision == LOCKSTEP_F32 ? ELEMENT_F32 : ELEMENT_F64;
}

/* The narrower precision if it holds every value of the type. */
static inline lockstep_precision element_precision(enum element element) {
  return element == ELEMENT_F32 || element_bytes(element) <= 2 ? LOCKSTEP_F32 : LOCKSTEP_F64;
}

/* to[i * stride] = from[i]. The target is F32 or F64, or for integers I32 or I64, where a value that does not
 * fit becomes -1. */
void elements_convert(const void *from, enum element type, int64_t count, void *to, enum element target,
                      int64_t stride);

/* To U8, U16 or F32; F64 is left where it is. False if that changed a value. */
bool elements_narrow(const double *values, int64_t count, void *narrow, enum element element);

/* Reverses the bytes of each element. */
void elements_swap(void *values, enum element type, int64_t count);

/* False if there is a NaN or an infinity. The type is not F16. */
bool elements_finite(const void *values, enum element type, int64_t count);

#endif
