#include "solve/descent.h"

#include "base/vector.h"
#include "solve/orthant.h"

void descent_create(struct descent *descent, struct run *run, int memory, bool splittable,
                    lockstep_error *error) {
  *descent = (struct descent){.run = run,
                              .gradient = run_vector(run, "descent/gradient", error),
                              .direction = run_vector(run, NULL, error),
                              .trial = run_vector(run, NULL, error),
                              .trial_gradient = run_vector(run, NULL, error)};
  state_reals(&run->state, "descent/value", &descent->value, 1, error);
  history_create(&descent->history, run, memory, splittable, error);
}

bool descent_evaluate(struct descent *descent, lockstep_error *error) {
  return objective_at(descent->run->objective, descent->run->point, descent->gradient, &descent->value,
                      error);
}

struct search descent_aim(struct descent *descent, const struct preconditioner *preconditioner) {
  const struct run *run = descent->run;
  const struct objective *objective = run->objective;
  double *direction = descent->direction;
  struct search search = {.length = 1, .in_orthant = objective->l1 > 0};
  double *slope = search.in_orthant ? descent->trial : descent->gradient;
  for (int64_t j = 0; search.in_orthant && j < objective->size; j++)
    slope[j] = least_slope(objective, j, run->point[j], descent->gradient[j]);
  history_direction(&descent->history, preconditioner, run->point, descent->gradient, slope, direction);
  /* A coefficient leaves zero only on the side where F falls. */
  for (int64_t j = 0; search.in_orthant && j < objective->size; j++)
    if (run->point[j] == 0 && objective->penalty[j] > 0 && direction[j] * slope[j] >= 0) direction[j] = 0;
  search.slope = vector_dot(run->threads, slope, direction, objective->size);
  /* With no curvature to go by, the first trial moves a distance of 1. */
  if (!objective->linear && descent->history.count == 0 && search.slope < 0)
    search.length = 1 / sqrt(-search.slope);
  return search;
}

/* F and its slope at one length along the direction. */
struct sounding {
  double length, value, slope;
};

static bool sound(struct descent *descent, const struct search *search, struct sounding *at,
                  lockstep_error *error) {
  const struct run *run = descent->run;
  struct objective *objective = run->objective;
  double *trial = descent->trial;
  vector_mix(run->threads, 1, run->point, at->length, descent->direction, objective->size, trial);
  for (int64_t j = 0; search->in_orthant && j < objective->size; j++)
    if (trial[j] * run->point[j] < 0 && objective->penalty[j] > 0) trial[j] = 0;
  if (!objective_at(objective, trial, descent->trial_gradient, &at->value, error)) return false;
  if (objective->l1 == 0) {
    at->slope = vector_dot(run->threads, descent->trial_gradient, descent->direction, objective->size);
    return true;
  }
  at->slope = 0; /* along the chord, on arriving */
  for (int64_t j = 0; j < objective->size; j++) {
    double side = trial[j] != 0 ? trial[j] : run->point[j];
    at->slope += (descent->trial_gradient[j] + copysign(objective->l1 * objective->penalty[j], side)) *
                 (trial[j] - run->point[j]) / at->length;
  }
  return true;
}

/* The next length between one that is too short and one that is too long: where the cubic through both has
 * its minimum, or where the slope would vanish if differences of F are lost in rounding. */
static double interpolate(struct sounding low, struct sounding high, double noise) {
  double width = high.length - low.length;
  if (!isfinite(high.value) || !isfinite(high.slope)) return low.length + 0.1 * width;
  double share = low.slope / (low.slope - high.slope);
  if (fabs(high.value - low.value) > 10 * noise) {
    double bend = low.slope + high.slope - 3 * (high.value - low.value) / width;
    double root = sqrt(bend * bend - low.slope * high.slope);
    share = 1 - (high.slope + root - bend) / (high.slope - low.slope + 2 * root);
    /* Where a few rows turn the slope at once, the minimum is where the two tangents meet. */
    double corner = (high.value - low.value - high.slope * width) / ((low.slope - high.slope) * width);
    if (corner > 0 && corner < 0.25) return low.length + width * fmax(fmin(share, corner), 1e-4);
    if (high.value > low.value) share = fmin(share, 0.5);
  }
  return low.length + width * (isfinite(share) ? fmin(fmax(share, 0.02), 0.9) : 0.3);
}

static void accept(struct descent *descent, double value) {
  struct run *run = descent->run;
  history_add(&descent->history, run->point, descent->trial, descent->gradient, descent->trial_gradient);
  vector_copy(run->threads, descent->trial, run->objective->size, run->point);
  vector_copy(run->threads, descent->trial_gradient, run->objective->size, descent->gradient);
  descent->value = value;
}

/* Wolfe's conditions. Where F no longer resolves the decrease, a slope that has flattened stands in for it.
 */
bool descent_search(struct descent *descent, struct search *search, lockstep_error *error) {
  const struct objective *objective = descent->run->objective;
  bool narrow = objective->precision == LOCKSTEP_F32;
  double noise = fabs(descent->value) * (narrow ? 2e-7 : 1e-12);
  struct sounding low = {0, descent->value, search->slope};
  struct sounding high = {INFINITY, NAN, NAN};
  struct sounding at = {.length = search->length};
  search->length = 0;
  for (int trials = narrow && -search->slope < 100 * noise ? 3 : 24; trials > 0 && search->slope < 0;
       trials--) {
    if (!sound(descent, search, &at, error)) return false;
    search->passes++;
    double fall = descent->value - at.value;
    double promised = -search->slope * at.length;
    bool lower =
        promised > noise ? fall >= 1e-4 * promised : fall >= -noise && at.slope <= -0.9 * search->slope;
    bool steep = at.slope < 0.9 * search->slope && objective->l1 == 0;
    if (lower && isfinite(at.slope) && (!steep || (trials == 1 && fall > noise))) {
      accept(descent, at.value);
      search->length = at.length;
      break;
    }
    *(lower && isfinite(at.slope) ? &low : &high) = at;
    at.length = isfinite(high.length)
                    ? interpolate(low, high, noise)
                    : at.length * fmin(search->slope / fmin(search->slope - at.slope, -1e-300), 100);
  }
  return true;
}
