/* Remembers the answer that had the least validation loss, and counts the evaluations since. */
#ifndef SOLVE_PATIENCE_H
#define SOLVE_PATIENCE_H

#include "objective/validation.h"
#include "solve/run.h"

struct patience {
  const struct run *run;
  double best_loss;
  /* Declared state. */
  int64_t best_step; /* 0 while there is none */
  int64_t waited;
  double *best; /* null without --patience */
};

/* Local. */
void patience_create(struct patience *patience, struct run *run, lockstep_error *error);

/* Collective. Scores the best answer again, as the validation data may be other than the last launch's. */
bool patience_resume(struct patience *patience, struct validation *validation, lockstep_error *error);

/* Local. Takes note of the present answer. */
void patience_observe(struct patience *patience, const double *answer, double loss);

static inline bool patience_is_spent(const struct patience *patience) {
  return patience->best && patience->waited >= patience->run->options->patience;
}

/* True if an earlier answer should be kept instead of the present one, which has this loss. */
static inline bool patience_prefers_best(const struct patience *patience, double loss) {
  return patience->best_step > 0 && patience->best_step < patience->run->step &&
         !(loss < patience->best_loss);
}

#endif
