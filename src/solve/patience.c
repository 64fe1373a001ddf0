#include "solve/patience.h"

#include "base/vector.h"

void patience_create(struct patience *patience, struct run *run, lockstep_error *error) {
  *patience = (struct patience){.run = run, .best_loss = INFINITY};
  state_integer(&run->state, "patience/best_step", &patience->best_step, error);
  state_integer(&run->state, "patience/waited", &patience->waited, error);
  if (run->options->patience == 0) return;
  patience->best = run_vector(run, nullptr, error);
  state_declare(&run->state,
                (struct state_entry){.name = "patience/best",
                                     .values = patience->best,
                                     .count = run->objective->size,
                                     .live = &patience->best_step},
                error);
}

bool patience_resume(struct patience *patience, struct validation *validation, lockstep_error *error) {
  if (!patience->best) patience->best_step = patience->waited = 0;
  if (patience->best_step == 0) return true;
  struct score score;
  if (!validation_score(validation, patience->best, &score, error)) return false;
  patience->best_loss = score.loss;
  return true;
}

void patience_observe(struct patience *patience, const double *answer, double loss) {
  const struct run *run = patience->run;
  /* The start is evaluated only for a log, and a log must not change the result. */
  if (!patience->best || run->step == 0) return;
  patience->waited++;
  if (!(loss < patience->best_loss)) return;
  vector_copy(run->threads, answer, run->objective->size, patience->best);
  patience->best_loss = loss;
  patience->best_step = run->step;
  patience->waited = 0;
}
