#include "solve/step_size.h"

#include "base/random.h"
#include "base/vector.h"
#include "solve/steepest_row.h"
#include "solve/steepness.h"

constexpr int TRIAL_STEPS = 32;
constexpr int TRIAL_ROWS = 1024;
constexpr int JUDGING_ROWS = 2048;
constexpr int LARGE_MODEL = 1 << 16;

static int64_t trial_batch(const struct stepper *stepper) {
  return least(stepper->batch, 4 * (int64_t)TRIAL_ROWS);
}

static struct sampler trial_sampler(const struct run *run) {
  return (struct sampler){.rows = run->objective->rows,
                          .rule = LOCKSTEP_RANDOM,
                          .key = random_key(run->options->seed, RANDOM_PROBE),
                          .threads = run->threads};
}

/* What a plain step of length 1 makes of a gradient. */
static void precondition_as_steps(const void *context, const double *gradient, double *direction) {
  const struct stepper *stepper = context;
  int64_t size = stepper->run->objective->size;
  vector_copy(stepper->run->threads, gradient, size, direction);
  centring_gradient(&stepper->centring, direction);
  for (int64_t j = 0; j < size; j++) direction[j] *= stepper->scale[j] * stepper->scale[j];
  centring_leave(&stepper->centring, direction, nullptr);
}

/* The greatest curvature that the l2 term adds. */
static double ridge_curvature(const struct objective *objective, const double *scale) {
  double largest = 0;
  for (int64_t j = 0; j < objective->size; j++) largest = fmax(largest, objective->penalty[j] * scale[j]);
  return objective->l2 * largest * largest;
}

static bool probe_batches(const struct stepper *stepper, bool rough, double *smoothness,
                          lockstep_error *error) {
  struct run *run = stepper->run;
  struct objective *objective = run->objective;
  struct pool pool = {};
  struct steepness_probe probe = {.precondition = precondition_as_steps,
                                  .context = stepper,
                                  .precision = LOCKSTEP_F64,
                                  .products = rough ? 2 : 8,
                                  .nudge = 1e-3,
                                  .base = objective_vector(objective, &pool, error),
                                  .image = objective_vector(objective, &pool, error),
                                  .direction = objective_vector(objective, &pool, error),
                                  .point = objective_vector(objective, &pool, error)};
  struct sampler sampler = trial_sampler(run);
  int64_t batch = trial_batch(stepper);
  sampler_plan(&sampler, 0, batch, error);
  bool going = comm_agree(run->comm, error);
  *smoothness = 0;
  /* Small batches differ widely, so it takes several to meet a steep one. */
  int64_t batches = rough ? 1 : clamp(256 / batch, 1, objective->size > LARGE_MODEL ? 2 : 16);
  for (int64_t index = 0; going && index < batches; index++)
    going = probe_steepness(run, &probe, sampler_batch(&sampler, index % sampler.steps), smoothness, error);
  if (*smoothness > 0) *smoothness = fmax(*smoothness, ridge_curvature(objective, stepper->scale));
  if (!(*smoothness > 0 && isfinite(*smoothness)))
    *smoothness = 1 + ridge_curvature(objective, stepper->scale);
  sampler_free(&sampler);
  pool_free(&pool);
  return going;
}

bool batch_smoothness(const struct stepper *stepper, double *smoothness, lockstep_error *error) {
  return probe_batches(stepper, false, smoothness, error);
}

struct trials {
  struct stepper *stepper;
  struct sampler sampler;
  struct selection judges;
  double *start;
  int64_t steps;
  double longest;
};

/* The estimate of F after a short run at this length; infinite if the length is of no use. */
static bool trial(struct trials *trials, double length, double *score, lockstep_error *error) {
  struct stepper *stepper = trials->stepper;
  struct run *run = stepper->run;
  *score = INFINITY;
  if (length > trials->longest) return true;
  stepper->length = length;
  for (int64_t epoch = 0; stepper->taken < trials->steps; epoch++) {
    int64_t position = 0;
    sampler_plan(&trials->sampler, epoch, trials->sampler.batch, error);
    if (!stepper_steps(stepper, &trials->sampler, &position,
                       least(trials->sampler.steps, trials->steps - stepper->taken), false, error))
      return false;
  }
  lazy_flush(&stepper->lazy);
  if (!objective_estimate(run->objective, run->point, trials->judges, score, error)) return false;
  if (!isfinite(*score)) *score = INFINITY;
  vector_copy(run->threads, trials->start, run->objective->size, run->point);
  stepper_forget(stepper);
  return true;
}

/* Doubles while that helps, and failing that halves. A change below rounding is none, so ranks cannot matter.
 * A length may also be so short that doubling it changes nothing, and then it grows faster. */
static bool climb(struct trials *trials, double *length, lockstep_error *error) {
  constexpr int MOST_TRIALS = 48;
  constexpr int LEAP = 16;
  double best = INFINITY;
  if (!trial(trials, *length, &best, error)) return false;
  double factor = best < INFINITY ? 2 : 0.5;
  double next = *length * factor;
  bool gained = false;
  for (int count = 0; count < MOST_TRIALS; count++) {
    double score = INFINITY;
    if (!trial(trials, next, &score, error)) return false;
    double change = best == INFINITY ? -1 : (score - best) / fabs(best);
    if (change < -1e-6) {
      gained = true;
      best = score;
      *length = next;
      next *= factor;
    } else if (gained || factor < 1) {
      break;
    } else if (change < 1e-6) {
      next *= LEAP;
    } else {
      factor = 0.5;
      next = *length * factor;
    }
  }
  return true;
}

/* Enough rows to rise above the noise of small batches. But a dense step on a large model is dear however few
 * its rows, and then a trial, of which there are about eight, stays a small part of the run. */
static int64_t trial_steps(const struct stepper *stepper, int64_t batch) {
  constexpr int CHEAP_WORK = 1 << 22;
  constexpr int RUN_SHARE = 16;
  int64_t steps = TRIAL_ROWS / batch;
  if (!stepper->lazy.active)
    steps = least(steps, greatest(CHEAP_WORK / stepper->run->objective->size, stepper->horizon / RUN_SHARE));
  return least(greatest(steps, TRIAL_STEPS) + stepper->run->options->warmup / 8,
               stepper->schedule == LOCKSTEP_COSINE ? stepper->horizon : INT64_MAX);
}

bool try_step_lengths(struct stepper *stepper, lockstep_error *error) {
  struct run *run = stepper->run;
  struct objective *objective = run->objective;
  bool adaptive = stepper->update.rule >= RULE_ADAGRAD;
  int64_t batch = trial_batch(stepper);
  double smoothness =
      256; /* adaptive rules move each coordinate by about the length, whatever the curvature */
  /* It only starts the search, and each product on a large sparse model costs about as much as a trial. */
  bool rough = stepper->lazy.active && objective->size > LARGE_MODEL;
  if (!adaptive && !probe_batches(stepper, rough, &smoothness, error)) return false;
  double stable = 0;
  if (!longest_stable_step(stepper, &stable, error)) return false;
  struct pool pool = {};
  double decay = adaptive ? stepper->update.weight_decay : ridge_curvature(objective, stepper->scale);
  struct trials trials = {.stepper = stepper,
                          .sampler = trial_sampler(run),
                          .start = objective_vector(objective, &pool, error),
                          .steps = trial_steps(stepper, batch),
                          .longest = fmin(decay > 0 ? 1 / decay : INFINITY, 2 * stable)};
  trials.judges = sample_rows(objective->rows, JUDGING_ROWS, trials.sampler.key, &pool, error);
  sampler_plan(&trials.sampler, 0, batch, error);
  double length = exp2(floor(log2(1 / smoothness) + 0.3)); /* a power of two, which rounding cannot shift */
  bool found = comm_agree(run->comm, error);
  if (found) {
    vector_copy(run->threads, run->point, objective->size, trials.start);
    /* A trial is the run in small. Were its cosine cut short, its last steps' noise would decide. */
    int64_t horizon = stepper->horizon;
    stepper->horizon = trials.steps;
    /* A full run meets steeper batches than a trial does, so it takes half of the trials' best. */
    found = climb(&trials, &length, error);
    stepper->horizon = horizon;
  }
  stepper->length = length / 2;
  sampler_free(&trials.sampler);
  pool_free(&pool);
  return found;
}
