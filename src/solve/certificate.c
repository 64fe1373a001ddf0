#include "solve/certificate.h"

#include "base/random.h"
#include "base/vector.h"
#include "solve/ball.h"
#include "solve/newton_system.h"
#include "solve/orthant.h"
#include "solve/settled.h"

void certifier_create(struct certifier *self, struct run *run, const struct preconditioner *preconditioner,
                      lockstep_error *error) {
  *self = (struct certifier){.run = run, .preconditioner = preconditioner, .tolerance = run->options->tol};
  state_reals(&run->state, "certificate/origin", &self->origin, 1, error);
  state_reals(&run->state, "certificate/wanted", &self->wanted, 1, error);
}

/* A user's sum may start at its answer, where F is no measure of its terms. x' H x is one. */
static bool measure_user_sum(struct certifier *self, struct selection rows, double *point,
                             lockstep_error *error) {
  const double nudge = 1e-4;
  const struct run *run = self->run;
  double values[3] = {};
  for (int side = 0; side < 3; side++) {
    vector_combine(run->threads, (const double *[]){run->point}, &(double){1 + (side - 1) * nudge}, 1,
                   run->objective->size, point);
    if (!objective_estimate(run->objective, point, rows, &values[side], error)) return false;
  }
  double bend = fabs(values[0] - 2 * values[1] + values[2]) / (nudge * nudge);
  self->origin = fmax(fabs(values[1]), isfinite(bend) ? bend : 0);
  return true;
}

bool certifier_start(struct certifier *self, lockstep_error *error) {
  struct run *run = self->run;
  struct objective *objective = run->objective;
  struct pool pool = {};
  self->wanted = INFINITY;
  self->origin = 1;
  if (loss_classifies(objective->loss.kind)) return true;
  double *point = objective_vector(objective, &pool, error);
  struct selection rows =
      sample_rows(objective->rows, 1024, random_key(run->options->seed, RANDOM_PROBE), &pool, error);
  bool measured = comm_agree(run->comm, error) &&
                  (objective->shard ? objective_estimate(objective, point, rows, &self->origin, error)
                                    : measure_user_sum(self, rows, point, error));
  pool_free(&pool);
  if (!isfinite(self->origin))
    self->origin = 0; /* float32 overflowed; no floor is better than an endless one */
  return measured;
}

double certifier_target(const struct certifier *self, double value) {
  /* A residual is known to about 1e-16 of its label, and a loss that squares it to the square of that. */
  lockstep_loss loss = self->run->objective->loss.kind;
  double rounding = loss == LOCKSTEP_POISSON || loss == LOCKSTEP_SOFTMAX ? 1e-15 : 1e-28;
  return self->tolerance * fabs(value) + rounding * fabs(self->origin);
}

static bool is_piecewise(lockstep_loss loss) {
  return loss == LOCKSTEP_HUBER || loss == LOCKSTEP_SQUARED_HINGE;
}

/* How far F - F* may exceed what the quadratic model shows. A piecewise quadratic loss can lose curvature
 * abruptly; Newton's method ends exactly on one, so a wide margin costs it little. */
static double safety(const struct objective *objective) {
  return is_piecewise(objective->loss.kind) ? 1e4 : 4;
}

double certifier_doubt(const struct certifier *self) { return 4e8 / safety(self->run->objective); }

static void record(struct certifier *self, double value, double gap, lockstep_evidence evidence) {
  struct run *run = self->run;
  if (!isfinite(gap) || run->gap < gap) return;
  run->gap = gap;
  run->evidence = evidence;
  if (self->tolerance > 0 && gap <= certifier_target(self, value)) run->stop = LOCKSTEP_CONVERGED;
}

/* Under a radius, bounds are taken on the Lagrangian, whose multiplier acts as more l2. */
struct lagrangian {
  const struct certifier *self;
  struct candidate candidate;
  double multiplier, slack;
};

/* The multiplier that best cancels the gradient, by least squares. A stiff column's slope is large for an
 * error that F cannot even show, so each counts in inverse proportion to its curvature under `guess`. */
static double fit_multiplier(const struct certifier *self, struct candidate candidate, double guess) {
  const struct objective *objective = self->run->objective;
  const struct preconditioner *preconditioner = self->preconditioner;
  int64_t outputs = objective->outputs;
  double pull = 0;
  double square = 0;
  for (int64_t j = 0; j < objective->size; j++) {
    double ridge = objective->penalty[j] * objective->penalty[j];
    if (ridge == 0) continue;
    double slope = candidate.gradient[j];
    double weight = 1 / ridge;
    if (objective->linear) {
      slope -=
          preconditioner->centre[j / outputs] * candidate.gradient[objective->size - outputs + j % outputs];
      weight = 1 / (1 / preconditioner->inverse[j] + guess * ridge);
    }
    double normal = ridge * candidate.point[j];
    pull -= weight * normal * slope;
    square += weight * normal * normal;
  }
  return fmax(pull / square, 0);
}

static struct lagrangian lagrangian_at(const struct certifier *self, struct candidate candidate) {
  const struct objective *objective = self->run->objective;
  struct lagrangian lagrangian = {self, candidate, 0, 0};
  double norm = objective->radius > 0 ? penalised_norm(objective, candidate.point) : 0;
  if (norm <= objective->radius * (1 - 1e-9)) return lagrangian;
  lagrangian.multiplier = fit_multiplier(self, candidate, fit_multiplier(self, candidate, 0));
  lagrangian.slack = lagrangian.multiplier / 2 * fmax(objective->radius * objective->radius - norm * norm, 0);
  return lagrangian;
}

static double stiffening(const struct lagrangian *at, int64_t j) {
  double penalty = at->self->run->objective->penalty[j];
  return at->multiplier * penalty * penalty;
}

/* The squared norm, in the penalty's units, of the least subgradient at the dual point that has been moved
 * along the centre until the intercepts' gradient vanishes. */
static void slope_range(const void *context, int64_t begin, int64_t end, double *sums) {
  const struct lagrangian *at = context;
  const struct objective *objective = at->self->run->objective;
  const double *centre = at->self->preconditioner->centre;
  const double *point = at->candidate.point;
  int64_t outputs = objective->linear ? objective->outputs : 1;
  const double *intercepts = at->candidate.gradient + objective->size - outputs;
  bool plain = objective->l1 == 0 && at->multiplier == 0 && !objective->standardized;
  double sum = 0;
  for (int64_t column = begin; column < end; column++)
    for (int64_t j = column * outputs, k = 0; k < outputs; j++, k++) {
      double slope = at->candidate.gradient[j] - (centre ? centre[column] * intercepts[k] : 0);
      if (!plain)
        slope =
            least_slope(objective, j, point[j], slope + stiffening(at, j) * point[j]) / objective->penalty[j];
      sum += slope * slope;
    }
  sums[0] += sum;
}

/* The gap at the rows' own derivatives is |gradient|^2 / (2 l2). With intercepts those must first be made to
 * sum to zero, which moves the gradient by the true curvature-weighted mean row times theirs. That mean is
 * known from a sample, and the allowance for its error is the whole spread of the rows. */
static double duality_gap(const struct certifier *self, struct candidate candidate) {
  const struct objective *objective = self->run->objective;
  struct lagrangian at = lagrangian_at(self, candidate);
  double l2 = objective->l2 + at.multiplier;
  /* No loss is negative, which settles an exact fit. */
  if (objective->shard && *candidate.value <= certifier_target(self, 0)) return fabs(*candidate.value);
  if (l2 == 0) return INFINITY;
  double squares = 0;
  over_range(self->run->threads, objective->linear ? objective->columns : objective->size,
             4 * greatest(objective->outputs, 1), slope_range, &at, &squares, 1);
  double pull = 0;
  double decrease = 0;
  for (int32_t k = 0; objective->linear && k < objective->outputs; k++) {
    double slope = candidate.gradient[objective->size - objective->outputs + k];
    pull += slope * slope;
    decrease += slope * slope / (2 * self->preconditioner->curvatures[k]);
  }
  double norm = sqrt(squares) + sqrt(pull * self->preconditioner->reach);
  return norm * norm / (2 * l2) + safety(objective) * decrease + at.slack;
}

static bool in_float64(struct certifier *self, struct candidate candidate, lockstep_error *error) {
  struct objective *objective = self->run->objective;
  if (objective->precision == LOCKSTEP_F64) return true;
  objective->precision = LOCKSTEP_F64;
  self->run->gap = NAN;
  return objective_at(objective, candidate.point, candidate.gradient, candidate.value, error);
}

/* A row on the wrong side costs at least log 2. If none is, scaling up the model lowers F for ever. */
static bool separates(const struct objective *objective, double value) {
  bool exponential = objective->loss.kind == LOCKSTEP_LOGISTIC || objective->loss.kind == LOCKSTEP_SOFTMAX;
  return exponential && objective->l2 == 0 && objective->l1 == 0 && objective->radius == 0 &&
         value * objective->total_weight < 0.5 * objective->shard->least_weight;
}

bool certify_by_gap(struct certifier *self, struct candidate candidate, lockstep_error *error) {
  struct run *run = self->run;
  if (!run->objective->convex) return true;
  if (self->tolerance > 0 && separates(run->objective, *candidate.value)) run->stop = LOCKSTEP_STOP_UNBOUNDED;
  double gap = duality_gap(self, candidate);
  /* float32 rounds a label by 1e-7 of its size, which a close fit would feel. */
  bool close = !loss_classifies(run->objective->loss.kind) && fabs(*candidate.value) < 1e-4 * self->origin;
  if (run->objective->precision != LOCKSTEP_F64 &&
      (close || gap <= certifier_target(self, *candidate.value))) {
    if (!in_float64(self, candidate, error)) return false;
    gap = duality_gap(self, candidate);
  }
  record(self, *candidate.value, gap, LOCKSTEP_DUALITY_GAP);
  return true;
}

static bool check_settled(const struct certifier *self, struct candidate candidate, const double *step,
                          bool *settled, lockstep_error *error) {
  double target = certifier_target(self, *candidate.value);
  *settled = true;
  return fabs(*candidate.value) <= target ||
         curvature_lasts(self->run, candidate.point, step, target, settled, error);
}

bool certify_by_model(struct certifier *self, struct candidate candidate, const double *step, double decrease,
                      lockstep_error *error) {
  double gap = safety(self->run->objective) * fabs(decrease);
  bool settled = true;
  if (gap <= certifier_target(self, *candidate.value) &&
      !check_settled(self, candidate, step, &settled, error))
    return false;
  if (settled) record(self, *candidate.value, gap, LOCKSTEP_NEWTON_DECREMENT);
  return true;
}

/* Solving costs as many passes as gaining several more digits, so a gap within that reach is left to
 * close. */
static bool worth_solving(const struct certifier *self, double target, double estimate) {
  double allowed = target / safety(self->run->objective);
  if (self->tolerance == 0 || !self->run->objective->convex || !(estimate <= fmin(allowed / 4, self->wanted)))
    return false;
  double reach = shape_in_use(self->preconditioner) == SHAPE_FULL ? 1e7 : 1e4;
  return !(self->run->gap < reach * target) || estimate < 1e-6 * allowed;
}

bool certify_by_solving(struct certifier *self, struct candidate candidate, double estimate,
                        lockstep_error *error) {
  struct run *run = self->run;
  struct objective *objective = run->objective;
  double target = certifier_target(self, *candidate.value);
  if (run->stop != LOCKSTEP_RUNNING || !worth_solving(self, target, estimate)) return true;
  if (!in_float64(self, candidate, error)) return false;
  struct pool pool = {};
  double *step = objective_vector(objective, &pool, error);
  double *probe = objective_vector(objective, &pool, error);
  struct lagrangian at = lagrangian_at(self, candidate);
  struct newton_system system = {run,
                                 self->preconditioner,
                                 candidate.point,
                                 candidate.gradient,
                                 at.multiplier,
                                 certifier_doubt(self),
                                 fmax(fabs(*candidate.value), 1e-8 * fabs(self->origin))};
  double decrease = INFINITY;
  bool solved = newton_solve(&system, target / safety(objective), step, &decrease, error);
  bool settled = true;
  if (solved && isfinite(decrease) && objective->linear && objective->loss.kind != LOCKSTEP_SQUARED &&
      at.multiplier == 0)
    solved = coordinate_steps(run, candidate.point, candidate.gradient, probe, error) &&
             check_settled(self, candidate, probe, &settled, error);
  if (solved && settled) solved = certify_by_model(self, candidate, step, decrease + at.slack, error);
  pool_free(&pool);
  self->wanted = estimate > 0 ? estimate / 30 : self->wanted;
  return solved;
}

bool certify_epoch(struct certifier *self, struct preconditioner *preconditioner, double *gradient,
                   double estimate, lockstep_error *error) {
  constexpr int SURVEY_ROWS = 16384;
  struct run *run = self->run;
  bool renew = (run->epochs & (run->epochs - 1)) == 0 || !preconditioner->in_use[SHAPE_DIAGONAL];
  struct candidate candidate = {run->point, &run->value, gradient};
  return (!renew || preconditioner_refresh(preconditioner, run->point, SURVEY_ROWS, error)) &&
         certify_by_gap(self, candidate, error) && certify_by_solving(self, candidate, estimate, error);
}
