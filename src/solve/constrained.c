/* auto under a radius. The optimum on the ball is the unconstrained one with more l2, the multiplier v, so
 * this solves a short sequence of those: Newton's method on 1 / |w(v)| = 1 / radius, which is nearly linear
 * in v. */
#include "base/vector.h"
#include "solve/auto.h"
#include "solve/ball.h"
#include "solve/methods.h"

struct constrained {
  struct run *run;
  struct automatic *inner;
  double *projected;
  /* Declared state. */
  double multiplier;
  double low, high; /* the multiplier lies between them */
  double tolerance; /* of the inner problem */
};

static void *create(struct run *run, lockstep_error *error) {
  struct constrained *self = pool_array(&run->pool, struct constrained, 1, error);
  if (!self) return NULL;
  *self = (struct constrained){
      .run = run, .inner = auto_method.create(run, error), .projected = run_vector(run, NULL, error)};
  state_reals(&run->state, "radius/multiplier", &self->multiplier, 1, error);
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
  self->tolerance = fmax(self->run->options->tol / 4, 1e-15);
  return run_inner(self, true, error);
}

static const double *answer(void *context, double *scratch) {
  const struct constrained *self = context;
  vector_copy(self->run->threads, self->run->point, self->run->objective->size, scratch);
  project_to_ball(self->run->objective, scratch);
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
  history_direction(&descent->history, &self->inner->preconditioner, run->point, descent->gradient,
                    self->projected, descent->direction);
  double rate = -vector_dot(run->threads, self->projected, descent->direction, objective->size);
  double next = self->multiplier + (norm / objective->radius - 1) * norm * norm / rate;
  if (next > self->low && next < self->high) return next;
  return self->low == 0 ? self->high / 100 : fmin(sqrt(self->low * self->high), 10 * self->low);
}

/* The inner problem's lower bound, less v radius^2 / 2, is one on the constrained optimum. */
static bool judge(struct constrained *self, lockstep_error *error) {
  struct run *run = self->run;
  struct objective *objective = run->objective;
  double lagrangian = self->inner->descent.value;
  double bound = lagrangian - run->gap - self->multiplier * objective->radius * objective->radius / 2;
  double norm = penalised_norm(objective, run->point);
  double value = 0;
  if (!objective_at(objective, answer(self, self->projected), NULL, &value, error)) return false;
  self->inner->certifier.tolerance = run->options->tol;
  double target = certifier_target(&self->inner->certifier, value);
  if (value - bound <= target) {
    run->value = value;
    run->gap = fmax(value - bound, 0);
    return true;
  }
  self->tolerance = fmin(self->tolerance, target / (4 * fabs(lagrangian)));
  self->multiplier = next_multiplier(self, norm);
  if (self->high - self->low < 1e-9 * self->low) { /* inexact solutions have closed the bracket wrongly */
    self->low = 0;
    self->high = INFINITY;
    self->tolerance /= 100;
  }
  run->stop = LOCKSTEP_RUNNING;
  return run_inner(self, true, error);
}

static bool advance(void *context, int64_t limit, lockstep_error *error) {
  (void)limit;
  struct constrained *self = context;
  struct run *run = self->run;
  for (int64_t step = run->step;
       run->step == step && run->stop == LOCKSTEP_RUNNING && self->tolerance > 1e-30;)
    if (!run_inner(self, false, error) || (run->stop == LOCKSTEP_CONVERGED && !judge(self, error)))
      return false;
  if (self->tolerance <= 1e-30) run->stop = LOCKSTEP_STOP_STALLED;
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
