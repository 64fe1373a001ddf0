/* How curved the loss is at each of some rows. That takes memory for each row, which a shard of many blocks
 * does not have, so a range beyond its first block is weighed a piece at a time, and again on every walk.
 * Anything else is a single piece, which is weighed once. Every function is local. */
#ifndef OBJECTIVE_WEIGHING_H
#define OBJECTIVE_WEIGHING_H

#include "objective/objective.h"

struct weighing {
  struct objective *objective;
  struct selection rows;
  const bool *omitted; /* [the rank's rows], or null: those whose weight is to be 0 */

  int32_t longest; /* piece */
  bool weighed;

  /* The piece in hand. */
  struct request request; /* with its rows, curvatures and couplings */
  double *weights;        /* [position]: the curvatures, summed over the outputs */

  /* Over the pieces of the latest walk. */
  struct sums sums;
  double *totals; /* [outputs]: of the curvatures */
};

/* Of the request's rows, under its linear model. The pool owns the result, which is null on failure. */
struct weighing *weighing_create(struct objective *objective, struct request request, bool couplings,
                                 struct pool *pool, lockstep_error *error);

/* A walk asks for pieces 0, 1, 2 and so on, until this is false: after the last, or on failure. No rows at
 * all are one piece too. */
bool weigh_piece(struct weighing *self, int piece, lockstep_error *error);

#endif
