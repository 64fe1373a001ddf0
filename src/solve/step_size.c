#include "solve/step_size.h"

#include "base/random.h"
#include "base/vector.h"
#include "solve/curvature/survey.h"

enum { SCALING_ROWS = 32768, TRIAL_STEPS = 32, TRIAL_ROWS = 1024, JUDGING_ROWS = 2048 };

static void scale_by_survey(const struct objective *objective, const struct survey *survey, double *scale) {
  double curvature = survey->curvature / objective->outputs;
  /* A rare column has a small mean square but full-sized values, so it must not be stretched all the way. */
  double damping = survey->typical_square * (objective->shard->sparse ? 1 : 0.05);
  for (int64_t j = 0; j < objective->size - objective->outputs; j++) {
    double ridge = objective->l2 * objective->penalty[j] * objective->penalty[j];
    scale[j] = 1 / sqrt(survey_square(survey, j / objective->outputs) + damping + ridge / curvature);
  }
}

/* Beside sparse columns, a column of ones would alone set the limit on the step. */
static void match_intercepts(const struct objective *objective, const struct survey *survey, double *scale) {
  double square = 0;
  for (int64_t column = 0; column < objective->columns; column++) {
    double unit = scale[column * objective->outputs];
    double mean = survey->moments.mean[column];
    square += unit * unit * (mean * mean + survey->moments.variance[column] / 64);
  }
  for (int64_t j = objective->size - objective->outputs; square > 0 && j < objective->movable; j++)
    scale[j] = sqrt(square);
}

bool scale_columns(struct run *run, bool reluctant, double *scale, bool *rescaled, lockstep_error *error) {
  struct objective *objective = run->objective;
  for (int64_t j = 0; j < objective->size; j++)
    scale[j] = objective->penalty[j] > 0 ? 1 / objective->penalty[j] : j < objective->movable;
  *rescaled = false;
  if (objective->units && objective->radius == 0)
    vector_copy(run->threads, objective->units, objective->size, scale);
  if (run->options->step > 0 || !objective->linear || objective->radius > 0) return true;
  struct survey survey;
  bool surveyed = survey_take(&survey, run, run->point, (struct survey_plan){.rows = SCALING_ROWS}, error);
  double largest = 0;
  for (int64_t column = 0; surveyed && column < objective->columns; column++)
    largest = fmax(largest, survey_square(&survey, column));
  *rescaled = surveyed && (!reluctant || largest > 1e4 * survey.typical_square);
  if (*rescaled) scale_by_survey(objective, &survey, scale);
  if (surveyed && !*rescaled) match_intercepts(objective, &survey, scale);
  survey_free(&survey);
  return surveyed;
}

static struct sampler trial_sampler(const struct run *run) {
  return (struct sampler){.rows = run->objective->rows,
                          .rule = LOCKSTEP_RANDOM,
                          .key = random_key(run->options->seed, RANDOM_PROBE),
                          .threads = run->threads};
}

struct probe {
  struct run *run;
  const double *scale;
  double *base, *moved, *direction, *point;
};

/* The power method on one batch's Hessian, by differences of gradients. */
static bool probe_batch(const struct probe *probe, struct batch batch, double *curvature,
                        lockstep_error *error) {
  enum { ITERATIONS = 8 };
  struct objective *objective = probe->run->objective;
  int64_t size = objective->size;
  double factor = (double)objective->rows.total / (batch.size * objective->total_weight);
  struct request request = objective_request(objective, probe->run->point);
  request.rows = batch.rows;
  request.precision = LOCKSTEP_F64;
  request.gradient = probe->base;
  if (!objective_sum(objective, &request, error)) return false;
  for (int64_t j = 0; j < size; j++)
    probe->direction[j] = random_uniform(probe->run->options->seed, (uint64_t)j) - 0.4;
  request.parameters = probe->point;
  request.gradient = probe->moved;
  *curvature = sqrt(vector_dot(probe->run->threads, probe->direction, probe->direction, size));
  for (int iteration = 0; iteration<ITERATIONS && * curvature> 0; iteration++) {
    const double nudge = 1e-3;
    for (int64_t j = 0; j < size; j++)
      probe->point[j] = probe->run->point[j] + nudge / *curvature * probe->scale[j] * probe->direction[j];
    if (!objective_sum(objective, &request, error)) return false;
    for (int64_t j = 0; j < size; j++)
      probe->direction[j] = factor / nudge * probe->scale[j] * (probe->moved[j] - probe->base[j]);
    *curvature = sqrt(vector_dot(probe->run->threads, probe->direction, probe->direction, size));
  }
  return true;
}

/* The greatest curvature that the l2 term adds. */
static double ridge_curvature(const struct objective *objective, const double *scale) {
  double largest = 0;
  for (int64_t j = 0; j < objective->size; j++) largest = fmax(largest, objective->penalty[j] * scale[j]);
  return objective->l2 * largest * largest;
}

bool batch_smoothness(struct run *run, const double *scale, int64_t batch, double *smoothness,
                      lockstep_error *error) {
  struct objective *objective = run->objective;
  struct pool pool = {0};
  struct probe probe = {run,
                        scale,
                        objective_vector(objective, &pool, error),
                        objective_vector(objective, &pool, error),
                        objective_vector(objective, &pool, error),
                        objective_vector(objective, &pool, error)};
  struct sampler sampler = trial_sampler(run);
  batch = least(batch, 4 * (int64_t)TRIAL_ROWS);
  sampler_plan(&sampler, 0, batch, error);
  bool going = comm_agree(run->comm, error);
  *smoothness = 0;
  /* Small batches differ widely, so it takes several to meet a steep one. */
  int64_t batches = clamp(256 / batch, 1, objective->size > 1 << 16 ? 2 : 16);
  for (int64_t index = 0; going && index < batches; index++) {
    double curvature = 0;
    going = probe_batch(&probe, sampler_batch(&sampler, index % sampler.steps), &curvature, error);
    *smoothness = fmax(*smoothness, curvature);
  }
  *smoothness += ridge_curvature(objective, scale);
  if (!(*smoothness > 0 && isfinite(*smoothness))) *smoothness = 1;
  sampler_free(&sampler);
  pool_free(&pool);
  return going;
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

/* Doubles while that helps, and failing that halves. A gain below rounding is none, so ranks cannot matter.
 */
static bool climb(struct trials *trials, double *length, lockstep_error *error) {
  enum { MOST_TRIALS = 40 };
  double best = INFINITY;
  if (!trial(trials, *length, &best, error)) return false;
  double factor = best < INFINITY ? 2 : 0.5;
  for (int count = 0; count < MOST_TRIALS; count++) {
    double score = INFINITY;
    if (!trial(trials, *length * factor, &score, error)) return false;
    if (best == INFINITY || score < best - 1e-6 * fabs(best)) {
      best = score;
      *length *= factor;
    } else if (count == 0) {
      factor = 0.5;
    } else {
      break;
    }
  }
  return true;
}

/* Near its fit, a Poisson row is as curved as its count, and a short trial may never meet the largest. Each
 * of a row's values is taken to be about 1 in the units of the steps. */
static double longest_for_counts(const struct stepper *stepper, lockstep_error *error) {
  const struct objective *objective = stepper->run->objective;
  struct shard *shard = objective->shard;
  if (objective->loss.kind != LOCKSTEP_POISSON || stepper->update.rule >= RULE_ADAGRAD) return INFINITY;
  double largest = 0;
  for (struct stretch stretch = {0};
       next_stretch(shard, &(struct selection){.count = shard->rows}, &stretch, error);)
    for (int64_t i = 0; i < stretch.block->count; i++)
      largest =
          fmax(largest, stretch.block->labels[i] * (stretch.block->weights ? stretch.block->weights[i] : 1));
  comm_max(objective->comm, &largest, 1);
  double values = (double)(shard->total_values + shard->total_rows);
  return 4 * (double)stepper->batch * shard->total_weight / (largest * values);
}

bool try_step_lengths(struct stepper *stepper, lockstep_error *error) {
  struct run *run = stepper->run;
  struct objective *objective = run->objective;
  bool adaptive = stepper->update.rule >= RULE_ADAGRAD;
  int64_t batch = least(stepper->batch, 4 * (int64_t)TRIAL_ROWS);
  double smoothness =
      256; /* adaptive rules move each coordinate by about the length, whatever the curvature */
  if (!adaptive && !batch_smoothness(run, stepper->scale, batch, &smoothness, error)) return false;
  struct pool pool = {0};
  double decay = adaptive ? stepper->update.weight_decay : ridge_curvature(objective, stepper->scale);
  struct trials trials = {.stepper = stepper,
                          .sampler = trial_sampler(run),
                          .start = objective_vector(objective, &pool, error),
                          .steps = least(greatest(TRIAL_STEPS, TRIAL_ROWS / batch) + run->options->warmup / 8,
                                         stepper->schedule == LOCKSTEP_COSINE ? stepper->horizon : INT64_MAX),
                          .longest =
                              fmin(decay > 0 ? 1 / decay : INFINITY, longest_for_counts(stepper, error))};
  trials.judges = sample_rows(objective->rows, JUDGING_ROWS, trials.sampler.key, &pool, error);
  sampler_plan(&trials.sampler, 0, batch, error);
  double length = exp2(floor(log2(1 / smoothness) + 0.3)); /* a power of two, which rounding cannot shift */
  bool found = comm_agree(run->comm, error);
  if (found) {
    vector_copy(run->threads, run->point, objective->size, trials.start);
    /* A full run meets steeper batches than a trial does, so it takes half of the trials' best. */
    found = climb(&trials, &length, error);
  }
  stepper->length = length / 2;
  sampler_free(&trials.sampler);
  pool_free(&pool);
  return found;
}
