#include "solve/descent.h"

#include "base/vector.h"
#include "solve/orthant.h"

void descent_create(struct descent *descent, struct run *run, int memory, lockstep_error *error) {
  *descent = (struct descent){.run = run,
                              .gradient = run_vector(run, "descent/gradient", error),
                              .direction = run_vector(run, nullptr, error),
                              .trial = run_vector(run, nullptr, error),
                              .trial_gradient = run_vector(run, nullptr, error)};
  state_reals(&run->state, "descent/value", &descent->value, 1, error);
  history_create(&descent->history, run, memory, error);
}

bool descent_evaluate(struct descent *descent, lockstep_error *error) {
  return objective_at(descent->run->objective, descent->run->point, descent->gradient, &descent->value,
                      error);
}

/* Puts the least subgradient in `trial`. */
static void slope_range(const void *context, int64_t begin, int64_t end, double *) {
  const struct descent *descent = context;
  for (int64_t j = begin; j < end; j++)
    descent->trial[j] = least_slope(descent->run->objective, j, descent->run->point[j], descent->gradient[j]);
}

/* A coefficient leaves zero only on the side where F falls. */
static void confine_range(const void *context, int64_t begin, int64_t end, double *) {
  const struct descent *descent = context;
  const double *point = descent->run->point;
  const double *penalty = descent->run->objective->penalty;
  double *direction = descent->direction;
  for (int64_t j = begin; j < end; j++)
    direction[j] =
        ((point[j] == 0) & (penalty[j] > 0) & (direction[j] * descent->trial[j] >= 0)) ? 0 : direction[j];
}

struct search descent_aim(struct descent *descent, const struct preconditioner *preconditioner) {
  const struct run *run = descent->run;
  const struct objective *objective = run->objective;
  double *direction = descent->direction;
  struct search search = {.length = 1, .in_orthant = objective->l1 > 0};
  double *slope = search.in_orthant ? descent->trial : descent->gradient;
  if (search.in_orthant) over_range(run->threads, objective->size, 3, slope_range, descent, nullptr, 0);
  preconditioner_restrict(preconditioner, run->point, descent->gradient);
  history_direction(&descent->history, preconditioner, slope, direction);
  if (search.in_orthant) over_range(run->threads, objective->size, 3, confine_range, descent, nullptr, 0);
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

static void clip_range(const void *context, int64_t begin, int64_t end, double *) {
  const struct descent *descent = context;
  const double *point = descent->run->point;
  const double *penalty = descent->run->objective->penalty;
  double *trial = descent->trial;
  for (int64_t j = begin; j < end; j++)
    trial[j] = ((trial[j] * point[j] < 0) & (penalty[j] > 0)) ? 0 : trial[j];
}

/* The slope along the chord to the trial, on arriving there. */
static void chord_range(const void *context, int64_t begin, int64_t end, double *sums) {
  const struct descent *descent = context;
  const struct objective *objective = descent->run->objective;
  const double *point = descent->run->point;
  const double *trial = descent->trial;
  double sum = 0;
  for (int64_t j = begin; j < end; j++) {
    double side = trial[j] != 0 ? trial[j] : point[j];
    sum += (descent->trial_gradient[j] + copysign(objective->l1 * objective->penalty[j], side)) *
           (trial[j] - point[j]);
  }
  sums[0] += sum;
}

static bool sound(struct descent *descent, const struct search *search, struct sounding *at,
                  lockstep_error *error) {
  const struct run *run = descent->run;
  struct objective *objective = run->objective;
  double *trial = descent->trial;
  vector_mix(run->threads, 1, run->point, at->length, descent->direction, objective->size, trial);
  if (search->in_orthant) over_range(run->threads, objective->size, 2, clip_range, descent, nullptr, 0);
  if (!objective_at(objective, trial, descent->trial_gradient, &at->value, error)) return false;
  if (objective->l1 == 0) {
    at->slope = vector_dot(run->threads, descent->trial_gradient, descent->direction, objective->size);
    return true;
  }
  over_range(run->threads, objective->size, 4, chord_range, descent, &at->slope, 1);
  at->slope /= at->length;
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

static void learn_from_trial(struct descent *descent) {
  history_add(&descent->history, descent->run->point, descent->trial, descent->gradient,
              descent->trial_gradient);
}

void descent_accept(struct descent *descent, double value) {
  struct run *run = descent->run;
  learn_from_trial(descent);
  vector_copy(run->threads, descent->trial, run->objective->size, run->point);
  vector_copy(run->threads, descent->trial_gradient, run->objective->size, descent->gradient);
  descent->value = value;
}

/* Then the trial tells the history exactly how far to go, and the next direction can go there and on, where a
 * second trial would only go there. */
static bool is_parabola(struct sounding from, struct sounding to, double noise) {
  double bend = (to.slope - from.slope) * to.length / 2;
  return isfinite(bend) && bend > 0 &&
         fabs(from.value + from.slope * to.length + bend - to.value) < 0.05 * bend + noise;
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
  bool may_stay = search->stays;
  search->stays = false;
  search->length = 0;
  for (int trials = narrow && -search->slope < 100 * noise ? 3 : 24; trials > 0 && search->slope < 0;
       trials--) {
    if (!sound(descent, search, &at, error)) return false;
    search->passes++;
    double fall = descent->value - at.value;
    double promised = -search->slope * at.length;
    bool lower =
        promised > noise ? fall >= 1e-4 * promised : fall >= -noise && at.slope <= -0.9 * search->slope;
    search->stays = may_stay && !lower && search->passes == 1 && is_parabola(low, at, noise);
    if (search->stays) {
      learn_from_trial(descent);
      break;
    }
    /* With l1 the first length is as far as the direction goes. Short of it, a search must still reach the
     * rows that stop it, or the next Hessian would not know of them. */
    bool steep = at.slope < 0.9 * search->slope &&
                 (objective->l1 == 0 || (isfinite(high.length) && !search->in_orthant));
    if (lower && isfinite(at.slope) && (!steep || (trials == 1 && fall > noise))) {
      descent_accept(descent, at.value);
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
