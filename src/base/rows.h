/* A block of rows in memory: what readers produce and kernels consume. */
#ifndef BASE_ROWS_H
#define BASE_ROWS_H

#include <lockstep/lockstep.h>

/* The public struct, with three more promises. Every number is finite. A sparse row names no column twice,
 * though its columns may be in any order. A classifier's labels are class numbers, counted from 0. */
typedef lockstep_rows row_block;

static inline size_t precision_bytes(lockstep_precision precision) {
  return precision == LOCKSTEP_F32 ? sizeof(float) : sizeof(double);
}

/* An element of an array of floats or of doubles. */
static inline double number_at(const void *numbers, lockstep_precision precision, int64_t index) {
  return precision == LOCKSTEP_F32 ? ((const float *)numbers)[index] : ((const double *)numbers)[index];
}

static inline void number_set(void *numbers, lockstep_precision precision, int64_t index, double value) {
  if (precision == LOCKSTEP_F32)
    ((float *)numbers)[index] = (float)value;
  else
    ((double *)numbers)[index] = value;
}

static inline double row_value(const row_block *block, int64_t index) {
  return number_at(block->values, block->precision, index);
}

/* The index of a row's first value, dense or sparse. Row `count` gives the end of the last. */
static inline int64_t row_start(const row_block *block, int64_t row) {
  return block->starts ? block->starts[row] : row * block->columns;
}

static inline bool loss_classifies(lockstep_loss loss) {
  return loss == LOCKSTEP_LOGISTIC || loss == LOCKSTEP_SOFTMAX || loss == LOCKSTEP_SQUARED_HINGE;
}

#endif
