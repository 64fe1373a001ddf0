/* Dividing rows into folds, in a way that does not depend on the ranks. Each class is spread evenly. */
#ifndef DATA_FOLDS_H
#define DATA_FOLDS_H

#include "data/shard.h"

/* The fold of rows that are never held out. */
constexpr int FOLD_KEPT = LOCKSTEP_MAX_FOLDS;

struct fold_plan {
  int count;
  double fraction; /* with a count of 1: the share of the rows in that fold */
  bool ordered;    /* deal each class's rows in the data's order, not shuffled */
  uint64_t key;
};

struct folds {
  uint8_t *of_row;               /* [shard.rows] */
  double weights[FOLD_KEPT + 1]; /* over all ranks */
};

/* Collective. Every class keeps a row outside each fold. Refuses a plan that leaves a fold empty. */
bool folds_deal(struct folds *folds, lockstep_data *data, struct fold_plan plan, struct pool *pool,
                lockstep_error *error);

#endif
