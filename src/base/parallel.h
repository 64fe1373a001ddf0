/* Splitting work among a rank's threads. Parts are fixed by number, not by which thread takes them. */
#ifndef BASE_PARALLEL_H
#define BASE_PARALLEL_H

#include "base/numbers.h"

/* How many threads `work` elements deserve: waking one costs about as much as 10,000 of them. */
static inline int threads_for(int threads, int64_t work) { return (int)clamp(work / 16384, 1, threads); }

/* Calls task(context, part, parts) for each part, side by side. One part costs no more than the call. */
static inline void in_parallel(int parts, void (*task)(void *context, int part, int parts), void *context) {
  if (parts == 1) {
    task(context, 0, 1);
    return;
  }
#pragma omp parallel for num_threads(parts) schedule(static, 1)
  for (int part = 0; part < parts; part++) task(context, part, parts);
}

#endif
