#include "solve/path.h"

#include "base/note.h"
#include "base/vector.h"
#include "objective/penalty_range.h"
#include "solve/methods.h"

struct stage {
  int sweep, index;
  int fold;      /* that is left out */
  bool scored;   /* on the rows left out, or on other data */
  bool recorded; /* as a point of the path */
};

static struct stage stage_of(const struct path *path, int64_t fit) {
  int folds = path->validation->fold_count;
  struct stage stage = {.sweep = (int)(fit / path->count), .index = (int)(fit % path->count)};
  stage.scored = stage.sweep < path->scored_sweeps;
  stage.recorded = folds > 1 ? !stage.scored : stage.scored;
  stage.fold = stage.sweep < folds ? stage.sweep : NO_FOLD;
  if (!stage.scored && !stage.recorded) stage.index = path_best(path);
  return stage;
}

static bool is_finished(const struct path *path) { return path->run->epochs == path->run->epoch_limit; }

/* ---- Scores ---- */

static double pooled(const struct path *path, const double *scores, int index) {
  if (path->scored_sweeps == 1) return scores[index];
  const double *weights = path->validation->folds.weights;
  double sum = 0;
  double weight = 0;
  for (int fold = 0; fold < path->scored_sweeps; fold++) {
    sum += weights[fold] * scores[fold * path->count + index];
    weight += weights[fold];
  }
  return sum / weight;
}

static double standard_error(const struct path *path, int index) {
  int folds = path->scored_sweeps;
  double mean = pooled(path, path->losses, index);
  double squares = 0;
  for (int fold = 0; fold < folds; fold++) squares += pow(path->losses[fold * path->count + index] - mean, 2);
  return folds > 1 ? sqrt(squares / (folds * (folds - 1))) : NAN;
}

int path_best(const struct path *path) {
  int best = 0;
  for (int index = 1; index < path->count; index++)
    if (pooled(path, path->losses, index) < pooled(path, path->losses, best)) best = index;
  return best;
}

lockstep_path_point path_point(const struct path *path, int index) {
  const struct objective *objective = path->run->objective;
  const double *parameters = path->parameters + index * objective->size;
  int64_t coefficients = objective->size - objective->outputs;
  double setting = path->settings[index];
  lockstep_path_point point = {.l2 = path->varies == LOCKSTEP_VARY_L2 ? setting : objective->l2,
                               .l1 = path->varies == LOCKSTEP_VARY_L1 ? setting : objective->l1,
                               .steps = path->varies == LOCKSTEP_VARY_STEPS ? (int64_t)setting : 0,
                               .norm = sqrt(vector_dot(1, parameters, parameters, coefficients)),
                               .objective = path->values[index],
                               .stop = (lockstep_stop)path->stops[index],
                               .validation_loss = pooled(path, path->losses, index),
                               .standard_error = standard_error(path, index),
                               .validation_accuracy = pooled(path, path->accuracies, index)};
  for (int64_t j = 0; j < coefficients; j++) point.nonzeros += parameters[j] != 0;
  return point;
}

/* ---- State ---- */

static int64_t *state_integers(struct state *state, const char *name, int64_t count, lockstep_error *error) {
  int64_t *values = pool_array(&state->pool, int64_t, count, error);
  state_declare(
      state, (struct state_entry){.name = name, .type = STATE_I64, .values = values, .count = count}, error);
  return values;
}

static void *create(struct run *run, lockstep_error *error) {
  struct path *path = run->plan;
  struct state *state = &run->state;
  int64_t count = path->count;
  int64_t folds = path->validation->fold_count;
  path->run = run;
  path->scored_sweeps = (int)greatest(folds, 1);
  path->first_precision = run->objective->precision;
  run->epoch_limit = folds > 1 ? (folds + 1) * count : count + folds;
  state_integer(state, "path/fitting", &path->fitting, error);
  state_integer(state, "path/unconverged", &path->unconverged, error);
  state_reals(state, "path/counted_passes", &path->counted_passes, 1, error);
  path->settings = state_vector(state, "path/settings", count, error);
  path->losses = state_vector(state, "path/losses", path->scored_sweeps * count, error);
  path->accuracies = state_vector(state, "path/accuracies", path->scored_sweeps * count, error);
  path->parameters = state_vector(state, "path/parameters", count * run->objective->size, error);
  forecast_create(&path->forecast, run, error);
  path->values = state_vector(state, "path/values", count, error);
  path->gaps = state_vector(state, "path/gaps", count, error);
  path->stops = state_integers(state, "path/stops", count, error);
  path->evidences = state_integers(state, "path/evidences", count, error);
  const struct method *method = method_for(path->options, run->objective, error);
  if (method) run_create(&path->fit, method, nullptr, path->options, run->objective, error);
  state_nest(state, "fit", &path->fit.state, error);
  return path;
}

static void destroy(void *self) { run_destroy(&((struct path *)self)->fit); }

/* ---- Fits ---- */

static void pose(struct path *path, int fold, int index) {
  struct objective *objective = path->run->objective;
  validation_hold_out(path->validation, fold);
  if (path->varies == LOCKSTEP_VARY_L2) objective->l2 = path->settings[index];
  if (path->varies == LOCKSTEP_VARY_L1) objective->l1 = path->settings[index];
}

static void describe_fit(struct path *path) {
  lockstep_setup *setup = &path->run->setup;
  setup->l2 = path->run->objective->l2;
  setup->l1 = path->run->objective->l1;
  setup->batch = path->fit.setup.batch;
  setup->step = path->fit.setup.step;
}

/* No sweep starts from another's answer, which has seen the rows that will judge it. */
static const double *starting_point(const struct path *path, struct stage stage) {
  bool refit = !stage.scored && !stage.recorded;
  if (!refit) return stage.index > 0 ? run_answer(&path->fit) : path->run->point;
  return path->varies == LOCKSTEP_VARY_STEPS ? path->run->point
                                             : path->parameters + stage.index * path->run->objective->size;
}

static bool begin_fit(struct path *path, struct stage stage, lockstep_error *error) {
  struct run *fit = &path->fit;
  path->fitting = true;
  if (path->varies == LOCKSTEP_VARY_STEPS && path->run->epochs % path->count > 0) return true;
  const double *point = starting_point(path, stage);
  if (point != fit->point) vector_copy(fit->threads, point, fit->objective->size, fit->point);
  pose(path, stage.fold, stage.index);
  bool smooth = fit->method->runs_to_tolerance && fit->objective->radius == 0;
  fit->warm = smooth && stage.index > 0 && (stage.scored || stage.recorded);
  if (fit->warm) forecast_next(&path->forecast, fit, path->settings, stage.index);
  /* A fit ends in float64. If it is this short, starting in float32 would only repeat a pass. */
  if (!fit->warm || fit->step > 2) fit->objective->precision = path->first_precision;
  run_rewind(fit);
  path->counted_passes = path->run->passes;
  bool started = method_for(path->options, fit->objective, error) && fit->method->start(fit->self, error);
  fit->warm = false;
  return started;
}

static int64_t step_budget(const struct path *path, struct stage stage) {
  if (path->varies == LOCKSTEP_VARY_STEPS) return (int64_t)path->settings[stage.index];
  return path->options->max_steps ? path->options->max_steps : INT64_MAX;
}

/* An iterate is what early stopping asks for, even if the method can get no further. */
static lockstep_stop fit_stop(const struct path *path, struct stage stage) {
  lockstep_stop stop = run_stop(&path->fit);
  if (path->varies != LOCKSTEP_VARY_STEPS) return stop;
  bool ended = stop != LOCKSTEP_RUNNING || path->fit.step >= step_budget(path, stage);
  return ended ? LOCKSTEP_STOP_STEPS : LOCKSTEP_RUNNING;
}

static void record(struct path *path, struct stage stage, const double *answer) {
  const struct run *fit = &path->fit;
  int64_t size = fit->objective->size;
  vector_copy(fit->threads, answer, size, path->parameters + stage.index * size);
  path->values[stage.index] = path->run->value;
  path->gaps[stage.index] = fit->gap;
  path->evidences[stage.index] = fit->evidence;
  path->stops[stage.index] = fit_stop(path, stage);
}

/* Makes the run's result that of the chosen model. */
static void conclude(struct path *path) {
  struct run *run = path->run;
  int best = path_best(path);
  bool refitted = path->validation->fold_count == 1;
  pose(path, NO_FOLD, best);
  run->value = refitted ? run->value : path->values[best];
  run->gap = refitted ? path->fit.gap : path->gaps[best];
  run->evidence = refitted ? path->fit.evidence : path->evidences[best];
  run->stop = refitted ? fit_stop(path, stage_of(path, path->count)) : path->stops[best];
}

static bool end_fit(struct path *path, struct stage stage, lockstep_error *error) {
  struct run *run = path->run;
  const double *answer = run_answer(&path->fit);
  if (isnan(run->value) && !objective_at(run->objective, answer, nullptr, &run->value, error)) return false;
  if (stage.scored) {
    struct score score;
    if (!validation_score(path->validation, answer, &score, error)) return false;
    path->losses[run->epochs] = isnan(score.loss) ? INFINITY : score.loss;
    path->accuracies[run->epochs] = score.accuracy;
  }
  if (stage.recorded) record(path, stage, answer);
  lockstep_stop stop = fit_stop(path, stage);
  path->unconverged +=
      stop == LOCKSTEP_STOP_STALLED || stop == LOCKSTEP_STOP_PASSES || stop == LOCKSTEP_STOP_UNBOUNDED;
  path->fitting = false;
  run->epochs++;
  if (is_finished(path)) conclude(path);
  return true;
}

static bool advance(void *self, int64_t limit, lockstep_error *error) {
  struct path *path = self;
  struct run *run = path->run;
  struct run *fit = &path->fit;
  struct stage stage = stage_of(path, run->epochs);
  if (!path->fitting && !begin_fit(path, stage, error)) return false;
  fit->passes += run->passes - path->counted_passes;
  path->counted_passes = run->passes;
  int64_t earlier_steps = run->step - fit->step;
  if (fit_stop(path, stage) == LOCKSTEP_RUNNING &&
      !run_advance(fit, least(limit - earlier_steps, step_budget(path, stage)), error))
    return false;
  run->step = earlier_steps + fit->step;
  run->value = fit->value;
  return fit_stop(path, stage) == LOCKSTEP_RUNNING || end_fit(path, stage, error);
}

static void announce(const struct path *path) {
  static const char *const names[] = {"l2", "l1", "the number of steps"};
  const struct run *run = path->run;
  if (run->comm->rank == 0)
    note(run->options,
         "the path has %d values of %s, from %.4g to %.4g. Each of its %d fits counts as an epoch",
         path->count, names[path->varies], path->settings[0], path->settings[path->count - 1],
         (int)run->epoch_limit);
}

static bool start(void *self, lockstep_error *error) {
  struct path *path = self;
  if (path->given)
    vector_copy(1, path->given, path->count, path->settings);
  else if (!penalty_range(path->run->objective, path->varies == LOCKSTEP_VARY_L1, path->count, path->settings,
                          error))
    return false;
  if (!begin_fit(path, stage_of(path, 0), error)) return false;
  announce(path);
  describe_fit(path);
  return true;
}

static void resumed(void *self, bool same_order) {
  struct path *path = self;
  struct stage stage = stage_of(path, path->run->epochs - !path->fitting);
  pose(path, stage.fold, stage.index);
  if (path->fit.method->resumed) path->fit.method->resumed(path->fit.self, same_order);
  if (is_finished(path)) conclude(path);
  announce(path);
  describe_fit(path);
}

// NOLINTNEXTLINE(readability-non-const-parameter): a method's signature
static const double *answer(void *self, double *) {
  const struct path *path = self;
  if (!is_finished(path) || path->validation->fold_count == 1) return run_answer(&path->fit);
  return path->parameters + path_best(path) * path->run->objective->size;
}

/* A fit that has just ended shows its own score, and the finished path that of the chosen point. */
static void annotate(void *self, lockstep_progress *progress) {
  const struct path *path = self;
  int64_t last = path->run->epochs - 1;
  if (is_finished(path)) {
    progress->validation_loss = pooled(path, path->losses, path_best(path));
    progress->validation_accuracy = pooled(path, path->accuracies, path_best(path));
  } else if (!path->fitting && last >= 0 && stage_of(path, last).scored) {
    progress->validation_loss = path->losses[last];
    progress->validation_accuracy = path->accuracies[last];
  }
}

const struct method path_method = {.may_diverge = true,
                                   .create = create,
                                   .start = start,
                                   .advance = advance,
                                   .answer = answer,
                                   .resumed = resumed,
                                   .annotate = annotate,
                                   .destroy = destroy};
