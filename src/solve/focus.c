/* auto under l1, where most coefficients usually stay at zero. Each move copies out the columns that may
 * matter, lets auto loose on that far smaller problem, and looks at all columns again. While the copy would
 * not be much smaller, auto works on the whole. */
#include "base/vector.h"
#include "solve/auto.h"
#include "solve/costs.h"
#include "solve/intercepts.h"
#include "solve/methods.h"
#include "solve/narrowing.h"
#include "solve/orthant.h"
#include "solve/sorting.h"

constexpr int FEWEST_COLUMNS = 64;
constexpr int MOST_INNER_MOVES = 100;

enum phase {
  FOCUSED,
  WHOLE,
  WHOLE_FOR_GOOD /* a copy has failed to help */
};

struct focus {
  struct run *run;
  struct automatic *whole;
  double *urges;    /* [columns]: the gradient over the l1 term that opposes it; infinite off zero */
  double *ranked;   /* [columns] */
  int32_t *columns; /* the chosen ones */
  struct column_counts counts; /* made on first use */
  /* Declared state. */
  int64_t phase;
  double spent; /* by all parts, which earns the next a Hessian */
};

static void *create(struct run *run, lockstep_error *error) {
  struct focus *self = pool_array(&run->pool, struct focus, 1, error);
  if (!self) return nullptr;
  int32_t columns = run->objective->columns;
  *self = (struct focus){.run = run,
                         .whole = auto_method.create(run, error),
                         .urges = pool_array(&run->pool, double, columns, error),
                         .ranked = pool_array(&run->pool, double, columns, error),
                         .columns = pool_array(&run->pool, int32_t, columns, error)};
  state_reals(&run->state, "focus/spent", &self->spent, 1, error);
  state_integer(&run->state, "focus/phase", &self->phase, error);
  return self;
}

static bool start(void *context, lockstep_error *error) {
  struct focus *self = context;
  bool fresh = false;
  self->phase = FOCUSED;
  self->spent = 0;
  self->whole->evaluated = false;
  self->run->value = self->run->gap = NAN;
  return start_intercepts(self->run, &fresh, error);
}

static void urge_range(const void *context, int64_t begin, int64_t end, double *sums) {
  const struct focus *self = context;
  const struct objective *objective = self->run->objective;
  const double *gradient = self->whole->descent.gradient;
  int64_t outputs = objective->outputs;
  for (int64_t column = begin; column < end; column++) {
    double most = 0;
    for (int64_t j = column * outputs; j < (column + 1) * outputs; j++)
      most = larger(most, self->run->point[j] != 0 ? INFINITY : fabs(gradient[j]));
    self->urges[column] = most / (objective->l1 * objective->penalty[column * outputs]);
    sums[0] += most == INFINITY;
  }
}

/* Returns how many columns are in use. */
static int64_t measure_urges(struct focus *self) {
  const struct objective *objective = self->run->objective;
  double used = 0;
  over_range(self->run->threads, objective->columns, 4 * (int64_t)objective->outputs, urge_range, self, &used,
             1);
  return (int64_t)used;
}

/* The columns in use, and those that press hardest to join them. Few models use a column for every eighth
 * row, so no more are let in at once, unless that many are in use already. */
static struct subset_plan choose(struct focus *self) {
  const struct objective *objective = self->run->objective;
  int64_t most = greatest(greatest(2 * measure_urges(self), objective->rows.total / 8), FEWEST_COLUMNS);
  double least_urge = 0.8;
  int64_t pressing = 0;
  for (int32_t column = 0; column < objective->columns; column++)
    if (self->urges[column] >= least_urge) self->ranked[pressing++] = self->urges[column];
  if (pressing > most) {
    sort_descending(self->ranked, pressing);
    least_urge = self->ranked[most - 1];
  }
  struct subset_plan plan = {.columns = self->columns};
  for (int32_t column = 0; column < objective->columns; column++)
    if (self->urges[column] >= least_urge) self->columns[plan.count++] = column;
  if (plan.count == 0) self->columns[plan.count++] = 0;
  return plan;
}

/* Completes the plan. *pays: a pass would cost half as much or less, and every rank has room. */
static bool appraise(struct focus *self, struct subset_plan *plan, bool *pays, lockstep_error *error) {
  const struct objective *objective = self->run->objective;
  const struct shard *shard = objective->shard;
  *pays = false;
  if (3 * (int64_t)plan->count > (int64_t)objective->columns * (shard->sparse ? 1 : 2)) return true;
  if (!self->counts.here && !count_columns(objective, &self->run->pool, &self->counts, error)) return false;
  count_planned_values(&self->counts, plan);
  double excess = (double)(subset_bytes(shard, plan) + shard->held_bytes) - 0.9 * (double)shard->memory;
  comm_max(objective->comm, &excess, 1);
  double cost = rows_cost(objective, (double)objective->rows.total) * (double)plan->total_values /
                (double)greatest(shard->total_values, 1);
  *pays = excess <= 0 && cost <= 0.5 * pass_cost(objective);
  return true;
}

/* Stops once it has had nearly all that these columns offer, as others may be wanted, unless the end is near.
 */
static bool run_part(struct focus *self, struct narrowing *part, lockstep_error *error) {
  struct automatic *method = part->run.self;
  double enough = 0;
  if (!narrowing_start(part, error)) return false;
  method->planner.spent = method->planner.spent_at_build = self->spent;
  for (int moves = 0; moves < MOST_INNER_MOVES && part->run.stop == LOCKSTEP_RUNNING; moves++) {
    if (!narrowing_advance(part, INT64_MAX, error)) return false;
    if (moves == 0) enough = 1e-3 * method->promise;
    if (method->promise < enough && enough > certifier_target(&method->certifier, part->run.value)) break;
  }
  self->spent = method->planner.spent;
  return true;
}

/* Moves run->point. *gap is a bound on what these columns could still gain, or infinite. */
static bool solve_part(struct focus *self, const struct subset_plan *plan, double *gap,
                       lockstep_error *error) {
  struct narrowing part = {};
  bool solved = narrowing_open(&part, self->run, plan, &auto_method, error) && run_part(self, &part, error);
  if (solved) narrowing_spread(&part, part.run.point, self->run->point);
  *gap = part.run.stop == LOCKSTEP_CONVERGED ? part.run.gap : INFINITY;
  self->run->evidence = part.run.evidence;
  narrowing_close(&part);
  return solved;
}

/* With a margin, as the optimum of the part lies a little way off. */
static bool others_are_held(struct focus *self, const struct subset_plan *plan) {
  measure_urges(self);
  for (int32_t j = 0; j < plan->count; j++) self->urges[plan->columns[j]] = 0;
  for (int32_t column = 0; column < self->run->objective->columns; column++)
    if (!(self->urges[column] < 0.98)) return false;
  return true;
}

static bool move_focused(struct focus *self, const struct subset_plan *plan, lockstep_error *error) {
  struct run *run = self->run;
  struct descent *descent = &self->whole->descent;
  double before = descent->value;
  double gap = INFINITY;
  if (!solve_part(self, plan, &gap, error) || !descent_evaluate(descent, error)) return false;
  run->step++;
  run->epochs++;
  run->value = descent->value;
  run->gap = isfinite(gap) && others_are_held(self, plan) ? gap : NAN;
  if (isfinite(run->gap))
    run->stop = LOCKSTEP_CONVERGED;
  else
    run->evidence = LOCKSTEP_NO_EVIDENCE;
  self->phase = FOCUSED;
  if (run->stop != LOCKSTEP_RUNNING || before - descent->value > 1e-12 * fabs(before)) return true;
  self->phase = WHOLE_FOR_GOOD;
  return auto_method.start(self->whole, error);
}

static bool advance(void *context, int64_t limit, lockstep_error *error) {
  struct focus *self = context;
  struct automatic *whole = self->whole;
  if (self->phase == FOCUSED && !whole->evaluated && !descent_evaluate(&whole->descent, error)) return false;
  whole->evaluated |= self->phase == FOCUSED;
  /* A GPU needs no copy, but it takes this method too, so that a checkpoint suits either device. */
  bool may_focus = self->phase != WHOLE_FOR_GOOD && !device_is_apart(self->run->objective->device);
  if (may_focus && whole->evaluated && isfinite(whole->descent.value)) {
    struct subset_plan plan = choose(self);
    bool pays = false;
    if (!appraise(self, &plan, &pays, error)) return false;
    if (pays && self->phase == WHOLE) self->spent += whole->planner.spent;
    if (pays) return move_focused(self, &plan, error);
  }
  if (self->phase == FOCUSED && !auto_method.start(whole, error)) return false;
  if (self->phase == FOCUSED) self->phase = WHOLE;
  return auto_method.advance(whole, limit, error);
}

static void destroy(void *context) {
  const struct focus *self = context;
  if (self->whole) auto_method.destroy(self->whole);
}

bool focus_suits(const struct objective *objective) {
  return objective->linear && objective->l1 > 0 && objective->columns > 2 * FEWEST_COLUMNS;
}

const struct method focus_method = {
    .runs_to_tolerance = true, .create = create, .start = start, .advance = advance, .destroy = destroy};
