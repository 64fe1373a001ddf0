/* Sorting numbers, the greatest first. */
#ifndef SOLVE_SORTING_H
#define SOLVE_SORTING_H

#include <stdint.h>
#include <stdlib.h>

static inline int compare_descending(const void *a, const void *b) {
  return (*(const double *)a < *(const double *)b) - (*(const double *)a > *(const double *)b);
}

/* No value may be NaN. */
static inline void sort_descending(double *values, int64_t count) {
  qsort(values, (size_t)count, sizeof *values, compare_descending);
}

#endif
