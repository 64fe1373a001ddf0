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

static inline double row_value(const row_block *block, int64_t index) {
  return block->precision == LOCKSTEP_F32 ? ((const float *)block->values)[index]
                                          : ((const double *)block->values)[index];
}

static inline bool loss_classifies(lockstep_loss loss) {
  return loss == LOCKSTEP_LOGISTIC || loss == LOCKSTEP_SOFTMAX || loss == LOCKSTEP_SQUARED_HINGE;
}

#endif
