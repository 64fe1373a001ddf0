/* The area under the ROC curve, in bounded memory: the chance that a positive row outscores a negative one,
 * with ties counting half. It is exact up to a limit of distinct scores. Past that, scores lose low bits
 * until so few remain, and neighbours tie. The result does not depend on the order of rows or on their ranks.
 */
#ifndef OBJECTIVE_RANKING_H
#define OBJECTIVE_RANKING_H

#include "base/pool.h"
#include "comm/comm.h"

struct ranking {
  struct ranked *entries, *spare; /* [3 limit] each */
  int64_t count, limit;
  int lost_bits;
};

/* Local. The pool owns the arrays, which take up to RANKING_BYTES for each score of the limit. */
enum { RANKING_BYTES = 96 };
bool ranking_create(struct ranking *ranking, int64_t limit, struct pool *pool, lockstep_error *error);

/* Local. */
void ranking_add(struct ranking *ranking, double score, bool positive, double weight);

/* Collective, with the same limit on every rank. NaN unless both classes have weight. */
double ranking_area(struct ranking *ranking, struct comm *comm);

#endif
