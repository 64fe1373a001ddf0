/* The columns that a sparse batch touches, and a gradient over just those. */
#ifndef BASE_TOUCHED_H
#define BASE_TOUCHED_H

#include "base/pool.h"

/* Numbers distinct columns 0, 1, ... as they arrive. Emptying it takes constant time. */
struct column_set {
  uint32_t *tickets; /* [width]: `base` + a member's slot; below `base` for the rest */
  int32_t *columns;  /* [count]: the members, by slot */
  uint32_t base;
  int32_t count, width;
};

void column_set_create(struct column_set *set, struct pool *pool, int32_t width, lockstep_error *error);
void column_set_clear(struct column_set *set);

/* Adds those columns that are new, and gives the slot of each. */
void column_set_add(struct column_set *set, const int32_t *columns, int64_t count, int32_t *slots);

struct touched {
  struct column_set set;
  int32_t outputs;
  double *values;     /* [slot][outputs] */
  double *intercepts; /* [outputs] */
};

void touched_create(struct touched *touched, struct pool *pool, int32_t columns, int32_t outputs,
                    lockstep_error *error);
void touched_clear(struct touched *touched);

/* Adds values [count][outputs] at the given columns. */
void touched_add(struct touched *touched, const int32_t *columns, const double *values, int64_t count);

#endif
