/* Gradient descent: proximal under l1, projected under a radius, or steepest in the 1- or infinity-norm.
 * A step d of length t is sound if the smooth part f obeys f(w + d) <= f(w) + g.d + |d|^2 / (2 t).
 * Backtracking halves t until it is. Norms are of d / scale, about the centred columns. */
#include "base/vector.h"
#include "solve/ball.h"
#include "solve/certificate.h"
#include "solve/guard.h"
#include "solve/methods.h"
#include "solve/scaling.h"
#include "solve/schedule.h"

struct gd {
  struct run *run;
  struct preconditioner preconditioner; /* for the certificate only */
  struct certifier certifier;
  struct centring centring;
  bool rebalances;
  double *next, *next_gradient;
  double *slopes; /* the gradient about the centred columns */
  double *move;   /* d, likewise */
  /* Declared state. */
  double *gradient, *scale;
  double length;   /* before the schedule */
  int64_t horizon; /* steps in the first budget */
};

static void *create(struct run *run, lockstep_error *error) {
  struct gd *self = pool_array(&run->pool, struct gd, 1, error);
  if (!self) return nullptr;
  self->run = run;
  preconditioner_create(&self->preconditioner, run, false, error);
  /* A proof may assume that softmax is balanced over its classes only if the steps keep it so. Euclidean ones
   * from 0 do, and others are made to unless they must be the textbook's. */
  bool drifts = run->options->norm != LOCKSTEP_NORM_2 || run->options->init;
  if (drifts && run->options->step > 0) self->preconditioner.balanced = false;
  self->rebalances = drifts && self->preconditioner.balanced;
  certifier_create(&self->certifier, run, &self->preconditioner, error);
  self->next = run_vector(run, nullptr, error);
  self->next_gradient = run_vector(run, nullptr, error);
  self->slopes = run_vector(run, nullptr, error);
  self->move = run_vector(run, nullptr, error);
  centring_create(&self->centring, run, error);
  self->gradient = run_vector(run, "gd/gradient", error);
  self->scale = run_vector(run, "gd/scale", error);
  state_reals(&run->state, "gd/length", &self->length, 1, error);
  state_integer(&run->state, "gd/horizon", &self->horizon, error);
  run->setup.step = run->options->step;
  return self;
}

static bool start(void *context, lockstep_error *error) {
  struct gd *self = context;
  struct run *run = self->run;
  const lockstep_options *options = run->options;
  int64_t epochs = default_epochs(options);
  self->horizon = least(epochs ? epochs : INT64_MAX, options->max_steps ? options->max_steps : INT64_MAX);
  self->length = options->step > 0 ? options->step : 1;
  bool rescaled = false;
  if (!scale_columns(run, false, self->scale, &self->centring, &rescaled, error)) return false;
  centring_enter(&self->centring, run->point);
  project_to_ball(run->objective, self->scale, run->point);
  centring_leave(&self->centring, run->point, nullptr);
  if (!certifier_start(&self->certifier, error) ||
      !objective_at(run->objective, run->point, self->gradient, &run->value, error))
    return false;
  return (isfinite(run->value) && vector_is_finite(self->gradient, run->objective->size)) ||
         fail(error, "the objective or its gradient is not finite at the starting point");
}

/* The 1-norm moves only the steepest coordinate. The infinity-norm moves all by the sum of their slopes. */
static void propose_steepest(const struct gd *self, double length) {
  const struct run *run = self->run;
  const double *scale = self->scale;
  int64_t steepest = 0;
  double total = 0;
  for (int64_t j = 0; j < run->objective->size; j++) {
    double slope = fabs(scale[j] * self->slopes[j]);
    if (slope > fabs(scale[steepest] * self->slopes[steepest])) steepest = j;
    total += slope;
  }
  if (run->options->norm == LOCKSTEP_NORM_1)
    self->next[steepest] -= length * scale[steepest] * scale[steepest] * self->slopes[steepest];
  else
    for (int64_t j = 0; j < run->objective->size; j++)
      if (self->slopes[j] != 0) self->next[j] -= copysign(length * scale[j] * total, self->slopes[j]);
}

static void propose_euclidean(const struct gd *self, double length, lockstep_error *error) {
  const struct objective *objective = self->run->objective;
  struct update update = {.rule = RULE_PLAIN,
                          .count = objective->size,
                          .parameters = self->next,
                          .gradient = self->slopes,
                          .penalty = objective->penalty,
                          .scale = self->scale,
                          .length = length,
                          .gradient_factor = 1,
                          .l1 = objective->l1};
  objective->device->operations->update(objective->device, &update, error);
  project_to_ball(objective, self->scale, self->next);
}

/* Sets the next point and the move. */
static void propose(const struct gd *self, double length, lockstep_error *error) {
  const struct run *run = self->run;
  int64_t size = run->objective->size;
  vector_copy(run->threads, self->gradient, size, self->slopes);
  centring_gradient(&self->centring, self->slopes);
  vector_copy(run->threads, run->point, size, self->next);
  if (run->options->norm == LOCKSTEP_NORM_2)
    propose_euclidean(self, length, error);
  else
    propose_steepest(self, length);
  vector_mix(run->threads, 1, self->next, -1, run->point, size, self->move);
  /* The coefficients' move shifts the intercepts by -c.d. */
  centring_leave(&self->centring, self->move, self->next);
  centring_enter(&self->centring, self->move);
  if (self->rebalances) balance_classes(run, self->next, size);
}

struct trial {
  double value; /* F at the next point */
  double fall;  /* |d|^2 / (2 t): the least that a sound step gains */
  double bend;  /* t times the curvature along d: a step is sound on a parabola if this is at most 1 */
  bool sound;
};

static bool try_length(struct gd *self, double length, struct trial *trial, lockstep_error *error) {
  const struct run *run = self->run;
  struct objective *objective = run->objective;
  propose(self, length, error);
  if (!objective_at(objective, self->next, self->next_gradient, &trial->value, error)) return false;
  double square = 0;
  double predicted = 0; /* g.d, and the change in the l1 term */
  double turn = 0;
  for (int64_t j = 0; j < objective->size; j++) {
    double move = self->next[j] - run->point[j];
    if (move == 0 && self->move[j] == 0) continue;
    double size = pow(self->move[j] / self->scale[j], 2);
    square = run->options->norm == LOCKSTEP_NORM_INF ? fmax(square, size) : square + size;
    predicted += self->gradient[j] * move +
                 objective->l1 * objective->penalty[j] * (fabs(self->next[j]) - fabs(run->point[j]));
    turn += (self->next_gradient[j] - self->gradient[j]) * move;
  }
  trial->fall = square > 0 ? square / (2 * length) : 0;
  trial->bend = turn * length / square;
  /* Once rounding hides the change in F, the change in slope decides. */
  double excess = trial->value - run->value - predicted - trial->fall;
  double rounding = (objective->precision == LOCKSTEP_F32 ? 1e-6 : 1e-14) * fabs(run->value);
  trial->sound =
      square == 0 || (isfinite(turn) && (fabs(excess) <= rounding ? trial->bend <= 1 : excess < 0));
  return true;
}

/* Whether it falls linearly or like a power of k, F - F* is some fraction of k times the last step's gain. */
static bool judge(struct gd *self, double fall, lockstep_error *error) {
  struct run *run = self->run;
  double estimate = fall * (1 + (double)run->step / 4);
  bool stuck = estimate <= 1e-24 * fabs(run->value);
  if (!certify_epoch(&self->certifier, &self->preconditioner, self->gradient, stuck ? 0 : estimate, error))
    return false;
  if (stuck && run->stop == LOCKSTEP_RUNNING) run->stop = LOCKSTEP_STOP_STALLED;
  return true;
}

/* Backtracking from a given step starts there each time. A step of our own keeps what it learns, and doubles
 * when that looks sound. */
static bool advance(void *context, int64_t, lockstep_error *error) {
  struct gd *self = context;
  struct run *run = self->run;
  const lockstep_options *options = run->options;
  double factor = schedule_factor(options->schedule, run->step + 1, self->horizon, options->warmup);
  if (options->step > 0) self->length = options->step;
  struct trial trial;
  for (;;) {
    if (!try_length(self, self->length * factor, &trial, error)) return false;
    if (trial.sound || (options->step > 0 && !options->backtrack)) break;
    self->length /= 2;
  }
  if (trial.bend < 0.4 * factor && self->length < 1e100) self->length *= 2;
  vector_copy(run->threads, self->next, run->objective->size, run->point);
  vector_copy(run->threads, self->next_gradient, run->objective->size, self->gradient);
  run->value = trial.value;
  run->gap = NAN;
  run->evidence = LOCKSTEP_NO_EVIDENCE;
  run->epochs = ++run->step;
  if (!isfinite(run->value)) return diverged(run, error);
  return options->tol == 0 || !run->objective->convex || judge(self, trial.fall, error);
}

const struct method gd_method = {
    .runs_to_tolerance = true, .may_diverge = true, .create = create, .start = start, .advance = advance};
