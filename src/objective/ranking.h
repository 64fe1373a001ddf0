/* The area under the ROC curve, in bounded memory: the chance that a positive row outscores a negative one,
 * with ties counting half. It is exact up to a limit of distinct scores. Past that, scores lose low bits
 * until so few remain, and neighbours tie. The result does not depend on the order of rows or on their ranks.
 */
#ifndef OBJECTIVE_RANKING_H
#define OBJECTIVE_RANKING_H

#include "base/pool.h"
#include "comm/comm.h"

struct ranking {
  struct ranked *entries, *spare; /* [RANKING_ENTRIES limit] each */
  int64_t count, limit;
  int lost_bits;
  /* Once bits are lost most scores repeat, and `spare` is a hash table that adds them up until the next sort.
   */
  int table_bits; /* 0 while it is not */
  int64_t tabled;
  int threads;
};

/* Local. The pool owns the arrays, which take up to RANKING_BYTES for each score of the limit. */
constexpr int RANKING_ENTRIES = 6;
constexpr int RANKING_BYTES = 32 * RANKING_ENTRIES;
bool ranking_create(struct ranking *ranking, int64_t limit, int threads, struct pool *pool,
                    lockstep_error *error);

/* Local. A label above 0 is positive. Null weights are 1. */
void ranking_add(struct ranking *ranking, const double *scores, const double *labels, const double *weights,
                 int64_t count);

/* Collective, with the same limit on every rank. NaN unless both classes have weight. */
double ranking_area(struct ranking *ranking, struct comm *comm);

#endif
