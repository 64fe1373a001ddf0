#ifndef SOLVE_SCHEDULE_H
#define SOLVE_SCHEDULE_H

#include <lockstep/lockstep.h>

#include <math.h>

/* The share of the full step length that step k takes, counting from 1. A cosine spans `horizon` steps, and
 * starts again if a resumed run goes on beyond them. */
static inline double schedule_factor(lockstep_schedule schedule, int64_t k, int64_t horizon, int64_t warmup) {
  double factor = k < warmup ? (double)k / (double)warmup : 1;
  switch (schedule) {
  case LOCKSTEP_INVERSE: return factor / (double)k;
  case LOCKSTEP_INVERSE_SQRT: return factor / sqrt((double)k);
  case LOCKSTEP_COSINE: return factor * (1 + cos(M_PI * (double)((k - 1) % horizon) / (double)horizon)) / 2;
  default: return factor;
  }
}

#endif
