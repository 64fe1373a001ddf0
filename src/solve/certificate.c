#include "solve/certificate.h"

#include "base/random.h"
#include "base/vector.h"
#include "solve/ball.h"
#include "solve/orthant.h"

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
  double values[3] = {0};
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
  struct pool pool = {0};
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
  return measured;
}

double certifier_target(const struct certifier *self, double value) {
  /* A residual is known to about 1e-16 of its label, and a loss that squares it to the square of that. */
  lockstep_loss loss = self->run->objective->loss.kind;
  double rounding = loss == LOCKSTEP_POISSON ? 1e-15 : 1e-28;
  return self->tolerance * fabs(value) + rounding * fabs(self->origin);
}

/* How far F - F* may exceed what the quadratic model shows. A piecewise quadratic loss can lose curvature
 * abruptly; Newton's method ends exactly on one, so a wide margin costs it little. */
static double safety(const struct objective *objective) {
  lockstep_loss loss = objective->loss.kind;
  return loss == LOCKSTEP_HUBER || loss == LOCKSTEP_SQUARED_HINGE ? 1e4 : 4;
}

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

static struct lagrangian lagrangian_at(const struct certifier *self, struct candidate candidate) {
  const struct objective *objective = self->run->objective;
  struct lagrangian lagrangian = {self, candidate, 0, 0};
  double norm = objective->radius > 0 ? penalised_norm(objective, candidate.point) : 0;
  if (norm <= objective->radius * (1 - 1e-9)) return lagrangian;
  for (int64_t j = 0; j < objective->size; j++)
    if (objective->penalty[j] > 0)
      lagrangian.multiplier -= candidate.gradient[j] * candidate.point[j] / (norm * norm);
  lagrangian.multiplier = fmax(lagrangian.multiplier, 0);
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
  if (l2 == 0) return INFINITY;
  double squares = 0;
  over_range(self->run->threads, objective->linear ? objective->columns : objective->size,
             4 * (int64_t)greatest(objective->outputs, 1), slope_range, &at, &squares, 1);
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

void certify_by_model(struct certifier *self, double value, double decrease) {
  record(self, value, safety(self->run->objective) * fmax(decrease, 0), LOCKSTEP_NEWTON_DECREMENT);
}

/* Preconditioned conjugate gradients on H x = g, over the parameters that are free to move. */
struct solver {
  struct lagrangian at;
  double *residual, *direction, *product, *moved;
  double energy;  /* residual' M^-1 residual */
  double stretch; /* the longest step so far: about 1 / (the least eigenvalue of M^-1 H) */
};

static void precondition_residual(struct solver *solver) {
  const struct run *run = solver->at.self->run;
  const struct candidate *candidate = &solver->at.candidate;
  int64_t size = run->objective->size;
  drop_held(run->objective, candidate->point, candidate->gradient, 0, size, solver->residual);
  precondition(solver->at.self->preconditioner, whole_span(run), solver->residual, solver->product);
  drop_held(run->objective, candidate->point, candidate->gradient, 0, size, solver->product);
  solver->energy = vector_dot(run->threads, solver->residual, solver->product, size);
}

/* product = H direction, by a difference of gradients, so that it serves any objective. */
static bool multiply(struct solver *solver, lockstep_error *error) {
  const struct run *run = solver->at.self->run;
  struct objective *objective = run->objective;
  const struct candidate *candidate = &solver->at.candidate;
  int64_t size = objective->size;
  double level = fmax(fabs(*candidate->value), 1e-8 * fabs(solver->at.self->origin));
  double nudge = objective->linear
                     ? 1e-5 * sqrt(level / solver->energy)
                     : 1e-6 * sqrt((1 + vector_dot(run->threads, candidate->point, candidate->point, size)) /
                                   vector_dot(run->threads, solver->direction, solver->direction, size));
  double value = 0;
  vector_mix(run->threads, 1, candidate->point, nudge, solver->direction, size, solver->moved);
  if (!objective_at(objective, solver->moved, solver->product, &value, error)) return false;
  for (int64_t j = 0; j < size; j++)
    solver->product[j] = (solver->product[j] - candidate->gradient[j]) / nudge +
                         stiffening(&solver->at, j) * solver->direction[j];
  return true;
}

/* Sets *decrease to g' H^-1 g / 2, or to infinity once that is seen to pass `allowed`. The sum grows from
 * below, so it counts only when the residual left could not matter even in a far softer direction. */
static bool newton_decrease(struct solver *solver, double allowed, double *decrease, lockstep_error *error) {
  enum { MOST_PRODUCTS = 300 };
  const struct run *run = solver->at.self->run;
  int64_t size = run->objective->size;
  precondition_residual(solver);
  vector_copy(run->threads, solver->product, size, solver->direction);
  double first = solver->energy;
  *decrease = 0;
  for (int count = 0; solver->energy > 0; count++) {
    double left = solver->energy * solver->stretch;
    if (count > 0 && (left < 1e-10 * allowed || (left < 1e-3 * allowed && solver->energy < 1e-2 * first)))
      break;
    if (!multiply(solver, error)) return false;
    double energy = solver->energy;
    double step = energy / vector_dot(run->threads, solver->direction, solver->product, size);
    *decrease += step * energy / 2;
    if (!(step > 0 && *decrease <= allowed) || count == MOST_PRODUCTS) {
      *decrease = INFINITY;
      break;
    }
    solver->stretch = fmax(solver->stretch, step);
    vector_mix(run->threads, 1, solver->residual, -step, solver->product, size, solver->residual);
    precondition_residual(solver);
    vector_mix(run->threads, solver->energy / energy, solver->direction, 1, solver->product, size,
               solver->direction);
  }
  return true;
}

/* Solving costs about as many passes as gaining three more digits, so a gap within that reach is left to
 * close. */
static bool worth_solving(const struct certifier *self, double target, double estimate) {
  double allowed = target / safety(self->run->objective);
  if (self->tolerance == 0 || !self->run->objective->convex || !(estimate <= fmin(allowed / 4, self->wanted)))
    return false;
  return !(self->run->gap < 1e4 * target) || estimate < 1e-6 * allowed;
}

bool certify_by_solving(struct certifier *self, struct candidate candidate, double estimate,
                        lockstep_error *error) {
  struct run *run = self->run;
  struct objective *objective = run->objective;
  double target = certifier_target(self, *candidate.value);
  if (run->stop != LOCKSTEP_RUNNING || !worth_solving(self, target, estimate)) return true;
  if (!in_float64(self, candidate, error)) return false;
  struct pool pool = {0};
  struct solver solver = {.at = lagrangian_at(self, candidate),
                          .residual = objective_vector(objective, &pool, error),
                          .direction = objective_vector(objective, &pool, error),
                          .product = objective_vector(objective, &pool, error),
                          .moved = objective_vector(objective, &pool, error),
                          .stretch = self->preconditioner->doubtful ? 1e4 : objective->linear};
  double decrease = INFINITY;
  bool solved = comm_agree(run->comm, error);
  for (int64_t j = 0; solved && j < objective->size; j++)
    solver.residual[j] = least_slope(objective, j, candidate.point[j],
                                     candidate.gradient[j] + stiffening(&solver.at, j) * candidate.point[j]);
  solved = solved && newton_decrease(&solver, target / safety(objective), &decrease, error);
  pool_free(&pool);
  if (solved) certify_by_model(self, *candidate.value, decrease + solver.at.slack);
  self->wanted = estimate > 0 ? estimate / 30 : self->wanted;
  return solved;
}
