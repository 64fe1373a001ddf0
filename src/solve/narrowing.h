/* A run on a copy of some of another run's columns. The others' coefficients must be zero. */
#ifndef SOLVE_NARROWING_H
#define SOLVE_NARROWING_H

#include "data/subset.h"
#include "solve/run.h"

/* [columns]: how many values each column stores. */
struct column_counts {
  int64_t *here, *everywhere;
};

/* Collective. The pool owns the arrays. */
bool count_columns(const struct objective *objective, struct pool *pool, struct column_counts *counts,
                   lockstep_error *error);

/* Local. Completes a plan whose columns are chosen. */
void count_planned_values(const struct column_counts *counts, struct subset_plan *plan);

struct narrowing {
  struct run *wide;
  struct subset_plan plan; /* its columns are borrowed */
  struct shard shard;
  struct objective objective;
  struct run run;
};

/* Collective. Fills a zeroed struct, which must stay where it is. Close it afterwards, even on failure. */
bool narrowing_open(struct narrowing *self, struct run *wide, const struct subset_plan *plan,
                    const struct method *method, lockstep_error *error);
void narrowing_close(struct narrowing *self);

/* Collective. Starts the narrow run from the wide one's point. */
bool narrowing_start(struct narrowing *self, lockstep_error *error);

/* Collective. One advance, under the wide objective's present settings, which takes on its passes. */
bool narrowing_advance(struct narrowing *self, int64_t limit, lockstep_error *error);

/* Local. Writes narrow parameters to their places among the wide ones. */
void narrowing_spread(const struct narrowing *self, const double *narrow, double *wide);

/* Local. After a checkpoint has been read. */
void narrowing_resumed(struct narrowing *self, bool same_order);

#endif
