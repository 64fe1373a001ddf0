/* auto under a radius. The optimum on the ball is the unconstrained one with more l2, the multiplier v, so
 * this solves a short sequence of those: Newton's method on 1 / |w(v)| = 1 / radius, which is nearly linear
 * in v. */
#include "base/vector.h"
#include "solve/auto.h"
#include "solve/ball.h"
#include "solve/methods.h"

constexpr double TIGHTEST = 1e-15;
constexpr int MOST_SOLVES = 100;

struct constrained {
  struct run *run;
  struct automatic *inner;
  double *projected;
  /* Declared state. */
  int64_t solves, binds;
  double multiplier;
  double low, high; /* the multiplier lies between them */
  double tolerance; /* of the inner problem */
};

static void *create(struct run *run, lockstep_error *error) {
  struct constrained *self = pool_array(&run->pool, struct constrained, 1, error);
  if (!self) return nullptr;
  *self = (struct constrained){
      .run = run, .inner = auto_method.create(run, error), .projected = run_vector(run, nullptr, error)};
  state_reals(&run->state, "radius/multiplier", &self->multiplier, 1, error);
  state_integer(&run->state, "radius/solves", &self->solves, error);
  state_integer(&run->state, "radius/binds", &self->binds, error);
  state_reals(&run->state, "radius/low", &self->low, 1, error);
  state_reals(&run->state, "radius/high", &self->high, 1, error);
  state_reals(&run->state, "radius/tolerance", &self->tolerance, 1, error);
  return self;
}

/* Starts or advances auto on the Lagrangian. The objective is the user's again when it returns. */
static bool run_inner(struct constrained *self, bool starting, lockstep_error *error) {
  struct objective *objective = self->run->objective;
  double l2 = objective->l2;
  double radius = objective->radius;
  objective->l2 += self->multiplier;
  objective->radius = 0;
  self->inner->certifier.tolerance = self->tolerance;
  bool done =
      starting ? auto_method.start(self->inner, error) : auto_method.advance(self->inner, INT64_MAX, error);
  objective->l2 = l2;
  objective->radius = radius;
  return done;
}

static bool start(void *context, lockstep_error *error) {
  struct constrained *self = context;
  self->multiplier = 1 / self->run->objective->total_weight;
  self->low = 0;
  self->high = INFINITY;
  self->tolerance = fmax(self->run->options->tol / 4, TIGHTEST);
  self->solves = self->binds = 0;
  return run_inner(self, true, error);
}

/* Scales the point onto the ball: from inside too, where that has been seen to pay. Lets the intercepts
 * make up for it at the centre of the data. */
static const double *answer(void *context, double *scratch) {
  const struct constrained *self = context;
  vector_copy(self->run->threads, self->run->point, self->run->objective->size, scratch);
  const struct objective *objective = self->run->objective;
  int64_t coefficients = objective->size - objective->outputs;
  double factor = objective->radius / penalised_norm(objective, scratch);
  if (!(factor < 1 || (self->binds && factor < 1.01))) return scratch;
  for (int64_t j = 0; j < objective->size; j++) scratch[j] *= objective->penalty[j] > 0 ? factor : 1;
  for (int64_t j = 0; objective_has_intercept(objective) && j < coefficients; j++)
    scratch[coefficients + j % objective->outputs] +=
        self->inner->preconditioner.centre[j / objective->outputs] * (self->run->point[j] - scratch[j]);
  return scratch;
}

/* The norm falls with the multiplier at the rate w' H^-1 w / |w|. */
static double next_multiplier(struct constrained *self, double norm) {
  const struct run *run = self->run;
  const struct objective *objective = run->objective;
  struct descent *descent = &self->inner->descent;
  *(norm > objective->radius ? &self->low : &self->high) = self->multiplier;
  for (int64_t j = 0; j < objective->size; j++)
    self->projected[j] = objective->penalty[j] * objective->penalty[j] * run->point[j];
  history_direction(&descent->history, &self->inner->preconditioner, self->projected, descent->direction);
  double rate = -vector_dot(run->threads, self->projected, descent->direction, objective->size);
  double next = self->multiplier + (norm / objective->radius - 1) * norm * norm / rate;
  if (next > self->low && next < self->high) return next;
  if (self->low >
      0.99 * self->high) { /* so near, Newton's method is right, and an inexact solve set the bracket */
    self->low = 0;
    self->high = INFINITY;
    self->tolerance = fmax(self->tolerance / 100, TIGHTEST);
    return fmax(next, self->multiplier / 2);
  }
  return self->low == 0 ? self->high / 100 : fmin(sqrt(self->low * self->high), 10 * self->low);
}

/* The inner problem's lower bound, less v radius^2 / 2, is one on the constrained optimum. */
static bool judge(struct constrained *self, lockstep_error *error) {
  struct run *run = self->run;
  struct objective *objective = run->objective;
  double lagrangian = self->inner->descent.value;
  double bound = lagrangian - run->gap - self->multiplier * objective->radius * objective->radius / 2;
  if (objective->shard) bound = fmax(bound, 0); /* no loss is negative */
  double norm = penalised_norm(objective, run->point);
  self->binds = norm > objective->radius * 0.99;
  double value = 0;
  if (!objective_at(objective, answer(self, self->projected), nullptr, &value, error)) return false;
  double inside = lagrangian - self->multiplier * norm * norm / 2;
  if (norm <= objective->radius && inside < value) {
    self->binds = false;
    value = inside;
  }
  self->inner->certifier.tolerance = run->options->tol;
  double target = certifier_target(&self->inner->certifier, value);
  if (isfinite(value) && value - bound <= target) {
    run->stop = LOCKSTEP_CONVERGED;
    run->value = value;
    run->gap = fmax(value - bound, 0);
    return true;
  }
  if (isfinite(target))
    self->tolerance =
        fmax(fmin(self->tolerance, run->options->tol * fmax(fabs(value / lagrangian), 1e-2) / 4), TIGHTEST);
  self->multiplier = next_multiplier(self, norm);

  run->stop = ++self->solves < MOST_SOLVES ? LOCKSTEP_RUNNING : LOCKSTEP_STOP_STALLED;
  return run_inner(self, true, error);
}

static bool advance(void *context, int64_t, lockstep_error *error) {
  struct constrained *self = context;
  struct run *run = self->run;
  for (int64_t step = run->step; run->step == step && run->stop == LOCKSTEP_RUNNING;)
    if (!run_inner(self, false, error) || (run->stop != LOCKSTEP_RUNNING && !judge(self, error)))
      return false;

  if (run->stop != LOCKSTEP_CONVERGED) run->value = run->gap = NAN;
  return true;
}

static void destroy(void *context) {
  const struct constrained *self = context;
  if (self->inner) auto_method.destroy(self->inner);
}

const struct method constrained_method = {.runs_to_tolerance = true,
                                          .create = create,
                                          .start = start,
                                          .advance = advance,
                                          .answer = answer,
                                          .destroy = destroy};
