#include "solve/guard.h"

#include "base/random.h"

#include <inttypes.h>

constexpr int GUARD_ROWS = 1024;

void guard_create(struct guard *guard, struct run *run, lockstep_error *error) {
  *guard =
      (struct guard){.run = run,
                     .rows = sample_rows(run->objective->rows, GUARD_ROWS,
                                         random_key(run->options->seed, RANDOM_PROBE), &run->pool, error)};
  state_reals(&run->state, "run/ceiling", &guard->ceiling, 1, error);
}

/* A model a hundred times worse than both its start and the model of zeros has not merely been unlucky. A
 * user's sum has no such yardstick, so only an explosion counts there. */
bool guard_start(struct guard *guard, lockstep_error *error) {
  struct objective *objective = guard->run->objective;
  double start = 0;
  double origin = 0;
  if (!objective_estimate(objective, guard->run->point, guard->rows, &start, error)) return false;
  guard->ceiling = 1e12 * (1 + fabs(start));
  if (!objective->shard) return true;
  struct pool pool = {};
  const double *zeros = objective_vector(objective, &pool, error);
  bool measured =
      comm_agree(objective->comm, error) && objective_estimate(objective, zeros, guard->rows, &origin, error);
  pool_free(&pool);
  if (fmax(start, origin) > 0) guard->ceiling = 100 * fmax(start, origin);
  return measured;
}

bool guard_check(struct guard *guard, const double *answer, bool *sound, lockstep_error *error) {
  double value = 0;
  if (!objective_estimate(guard->run->objective, answer, guard->rows, &value, error)) return false;
  *sound = value <= guard->ceiling;
  return true;
}

bool diverged(const struct run *run, lockstep_error *error) {
  return fail(error, "the run diverged by step %" PRId64 ", so no model was saved: %s", run->step,
              run->options->step > 0 ? "take a smaller --step, or --step auto"
                                     : "give a --step, take a larger --batch, or use --method auto");
}
