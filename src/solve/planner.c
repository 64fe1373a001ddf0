#include "solve/planner.h"

#include "solve/costs.h"

void planner_create(struct planner *self, struct run *run, const struct preconditioner *preconditioner,
                    lockstep_error *error) {
  *self = (struct planner){.run = run, .preconditioner = preconditioner};
  state_integer(&run->state, "planner/builds", &self->builds, error);
  state_integer(&run->state, "planner/moves", &self->moves, error);
  state_reals(&run->state, "planner/spent", &self->spent, 1, error);
  state_reals(&run->state, "planner/spent_at_build", &self->spent_at_build, 1, error);
  state_reals(&run->state, "planner/value_at_build", &self->value_at_build, 1, error);
  state_reals(&run->state, "planner/last_cost", &self->last_cost, 1, error);
  state_reals(&run->state, "planner/level", &self->level, 1, error);
  state_reals(&run->state, "planner/effort", &self->effort, 1, error);
  state_reals(&run->state, "planner/softening", &self->softening, 1, error);
}

static bool is_hinge(const struct planner *self) {
  return self->run->objective->loss.kind == LOCKSTEP_SQUARED_HINGE;
}

void planner_start(struct planner *self) {
  *self = (struct planner){
      .run = self->run, .preconditioner = self->preconditioner, .effort = 1, .softening = !is_hinge(self)};
}

bool planner_carry_on(struct planner *self) {
  if (self->spent - self->spent_at_build >= 6 * self->last_cost) return false;
  self->effort = 1;
  /* A weaker penalty lowers F, which does not show that the point has moved. */
  self->value_at_build = -INFINITY;
  return true;
}

/* What the run has cost. Once it is long, passes count at the host's price on any device, so that cheap ones
 * do not put off a preconditioner until the passes run out. */
static double outlay(const struct planner *self) {
  constexpr int LONG_RUN = 100;
  return self->spent * (self->run->passes < LONG_RUN ? 1 : device_speed(self->run->objective));
}

/* Curvature gathers in few rows as a classifier sharpens, so many more are surveyed than drawn. */
static struct purchase purchase_of(const struct planner *self, enum shape shape, double rows, double cost) {
  const struct objective *objective = self->run->objective;
  double total = (double)objective->rows.total;
  double surveyed = fmin(total, fmax(rows * (shape == SHAPE_DIAGONAL ? 1
                                             : self->builds == 0     ? 2
                                                                     : 6),
                                     TRIFLING_COST / 4 / survey_cost(objective, 1)));
  bool whole = rows >= total;
  return (struct purchase){
      .shape = shape,
      .rows = (int64_t)fmin(rows, total),
      .survey = {.rows = (int64_t)surveyed,
                 .whole = whole && (shape == SHAPE_FULL || !objective->rows.streamed),
                 .leverages = shape >= SHAPE_BLOCKS && rows < surveyed,
                 .couplings = shape == SHAPE_FULL && objective->outputs > 1,
                 .softening = self->softening * (is_hinge(self) && self->softening > 0 ? self->level : 1)},
      .cost = cost + survey_cost(objective, surveyed)};
}

static struct purchase diagonal(const struct planner *self) {
  const struct objective *objective = self->run->objective;
  /* A sparse column is known only once some of its values have been met. */
  double rows = objective->shard->sparse ? fmax(32768, (double)objective->rows.total / 16) : 2048;
  return purchase_of(self, SHAPE_DIAGONAL, rows * self->effort, build_cost(objective, SHAPE_DIAGONAL, 0));
}

struct purchase planner_choose_hessian(const struct planner *self, int32_t columns) {
  const struct objective *objective = self->run->objective;
  double order = ((double)columns + 1) * objective->outputs;
  double total = (double)objective->rows.total;
  double pass = pass_cost(objective);
  double budget = fmax(fmax(3 * pass, TRIFLING_COST), outlay(self) / (objective->l1 > 0 ? 4 : 2));
  double rows = fmax(objective->l1 > 0 ? 8 * order : 16 * order, 1024);
  if (order > LARGEST_ORDER || hessian_cost(objective, columns, objective->outputs, rows) > budget)
    return diagonal(self);
  /* More rows are taken while they cost a small part of a pass, and all of them if that is a trifle. */
  while (rows < total &&
         hessian_cost(objective, columns, objective->outputs, 2 * rows) + survey_cost(objective, 2 * rows) <
             pass / 12)
    rows *= 2;
  rows *= self->effort;
  if (2 * rows > total ||
      hessian_cost(objective, columns, objective->outputs, total) + 2 * survey_cost(objective, total) <
          0.5 * TRIFLING_COST)
    rows = total;
  return purchase_of(self, SHAPE_FULL, rows, hessian_cost(objective, columns, objective->outputs, rows));
}

struct purchase planner_choose(const struct planner *self) {
  const struct objective *objective = self->run->objective;
  const bool *allowed = self->preconditioner->allowed;
  double pass = pass_cost(objective);
  if (allowed[SHAPE_FULL]) {
    struct purchase full = planner_choose_hessian(self, objective->columns);
    if (full.shape == SHAPE_FULL) return full;
  }
  double rows = fmax(4 * objective->columns, 1024) * fmin(self->effort, 4);
  double cost = build_cost(objective, SHAPE_BLOCKS, rows);
  /* Outputs share a pass but not their blocks; they also need more passes without them. */
  double budget = fmax(5 * pass * fmin(objective->outputs, 3), fmax(TRIFLING_COST, outlay(self) / 2));
  enum shape present = self->builds > 0 ? shape_in_use(self->preconditioner) : SHAPE_DIAGONAL;
  /* One rank makes a factor while the others wait, and sends it to all. A large one must first be missed. */
  bool unwieldy =
      allowed[SHAPE_SKETCH] && objective->columns > 1024 && outlay(self) < fmax(8 * pass, 2 * cost);
  if (allowed[SHAPE_BLOCKS] && ((cost <= budget && !unwieldy) || present >= SHAPE_BLOCKS))
    return purchase_of(self, SHAPE_BLOCKS, rows, cost);
  rows = 1536 * fmin(self->effort, 4);
  cost = build_cost(objective, SHAPE_SKETCH, rows);
  if (allowed[SHAPE_SKETCH] && (cost <= budget || present == SHAPE_SKETCH))
    return purchase_of(self, SHAPE_SKETCH, rows, cost);
  struct purchase light = diagonal(self);
  if (!allowed[SHAPE_HEAD]) return light;
  rows = 24 * self->preconditioner->head_count;
  cost = objective->outputs * hessian_cost(objective, self->preconditioner->head_count, 1, rows);
  if (cost > fmax(0.5 * pass, outlay(self) / 8)) return light;
  light.shape = SHAPE_HEAD;
  light.rows = (int64_t)rows;
  light.cost += cost;
  return light;
}

bool planner_wants_build(struct planner *self, double value, bool closing) {
  const struct objective *objective = self->run->objective;
  if (!objective->linear) return false;
  if (self->builds == 0) return true;
  double pass = pass_cost(objective);
  double since = self->spent - self->spent_at_build;
  bool curved = objective->loss.kind != LOCKSTEP_SQUARED;
  /* Newton's method proper: its last Hessian is also the certificate. */
  if (self->preconditioner->exact && self->moves == 0) return false;
  if (self->preconditioner->exact &&
      (since + 2 * pass >= self->last_cost || self->last_cost < 2 * TRIFLING_COST))
    return curved;
  enum shape shape = shape_in_use(self->preconditioner);
  if (closing && since < 30 * pass + 4 * self->last_cost) return false;
  bool moved = curved && self->moves > 0 && !(self->value_at_build - value < 0.02 * value);
  bool slow = since >= fmax((shape == SHAPE_FULL ? 4 : 10) * pass, 2 * self->last_cost);
  /* Another of the same seldom helps a sketch, which is limited by its rank, or a shape that saw every row.
   */
  bool complete = shape < SHAPE_BLOCKS && 2 * diagonal(self).survey.rows > objective->rows.total &&
                  !objective->rows.streamed;
  if ((shape == SHAPE_SKETCH || complete) && planner_choose(self).shape == shape)
    slow &= since >= 12 * self->last_cost;
  if (slow) self->effort = fmin(self->effort * (shape == SHAPE_FULL ? 4 : 2), (double)objective->rows.total);
  return slow || (moved && since >= (shape >= SHAPE_BLOCKS ? 0.5 * self->last_cost
                                                           : fmax(4 * pass, 5 * self->last_cost)));
}

void planner_record(struct planner *self, const struct purchase *purchase, double value) {
  self->builds++;
  self->moves = 0;
  self->spent_at_build = self->spent;
  self->value_at_build = value;
  self->last_cost = purchase->cost;
}

void planner_learn(struct planner *self, int passes, double length, double value) {
  const struct objective *objective = self->run->objective;
  self->spent += passes * pass_cost(objective);
  bool fresh = self->moves == 0;
  self->moves += length > 0;
  self->level = fmin(value, 1);
  /* A kink stays softened until a new Hessian gives a full step: Huber's from the start, and a hinge's only
   * once Newton steps keep running into rows beyond it. */
  if (length >= 1 && fresh) self->softening /= is_hinge(self) ? 10 : 100;
  if (self->softening < (is_hinge(self) ? 1e-6 : LEAST_SOFTENING))
    self->softening = is_hinge(self) ? 0 : LEAST_SOFTENING;
  if (length >= 0.1) return;
  /* A step cut this short shows that the Hessian missed curvature that matters. */
  self->effort = fmin(2 * self->effort, (double)objective->rows.total);
  self->softening = fmin(fmax(10 * self->softening, is_hinge(self) ? 1e-2 : 0), 1);
}
