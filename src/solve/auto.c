#include "solve/auto.h"

#include "base/vector.h"
#include "solve/costs.h"
#include "solve/intercepts.h"
#include "solve/methods.h"
#include "solve/proximal.h"

constexpr int MOST_EPOCHS = 20;

/* As many pairs as cost a small part of a pass, or as fit in a cache. */
static int history_length(const struct objective *objective) {
  double affordable = rows_cost(objective, (double)objective->rows.total) / vector_cost(objective);
  return (int)fmin(fmax(affordable, fmax(fmin(0x1p20 / (double)objective->size, 12), 5)), LONGEST_HISTORY);
}

static void *create(struct run *run, lockstep_error *error) {
  const struct objective *objective = run->objective;
  struct automatic *self = pool_array(&run->pool, struct automatic, 1, error);
  if (!self) return nullptr;
  self->run = run;
  self->plain = run->options->method == LOCKSTEP_LBFGS || !objective->linear;

  preconditioner_create(&self->preconditioner, run, !self->plain, error);
  descent_create(&self->descent, run, history_length(objective), error);
  planner_create(&self->planner, run, &self->preconditioner, error);
  certifier_create(&self->certifier, run, &self->preconditioner, error);
  if (!self->plain) sprint_create(&self->sprint, &self->descent, &self->preconditioner, error);
  state_integer(&run->state, "auto/sprinting", &self->sprinting, error);
  state_integer(&run->state, "auto/evaluated", &self->evaluated, error);
  state_integer(&run->state, "auto/failures", &self->failures, error);
  state_integer(&run->state, "auto/offset", &self->offset, error);
  state_integer(&run->state, "auto/idle", &self->idle, error);
  state_reals(&run->state, "auto/promise", &self->promise, 1, error);
  state_reals(&run->state, "auto/leap_margin", &self->leap_margin, 1, error);
  state_reals(&run->state, "auto/lowest", &self->lowest, 1, error);
  state_reals(&run->state, "auto/ceiling", &self->ceiling, 1, error);
  return self;
}

static void destroy(void *self) { sprint_destroy(&((struct automatic *)self)->sprint); }

static bool evaluate(struct automatic *self, lockstep_error *error) {
  if (self->evaluated) return true;
  self->planner.spent += pass_cost(self->run->objective);
  self->evaluated = true;
  return descent_evaluate(&self->descent, error);
}

static void widen(struct automatic *self) {
  if (self->run->objective->precision == LOCKSTEP_F64) return;
  self->evaluated = false;
  self->lowest = INFINITY;
  self->run->objective->precision = LOCKSTEP_F64;
}

/* Surveys and builds. The caller frees the survey. */
static bool buy(struct automatic *self, const struct purchase *purchase, enum shape shape,
                struct survey *survey, lockstep_error *error) {
  struct run *run = self->run;
  if (!survey_take(survey, run, run->point, purchase->survey, error)) return false;
  self->offset = survey->moments.offset;
  if (self->offset) widen(self);
  self->surveyed_loss = survey->loss;
  /* Other columns are seldom bound tightly enough to make up for the noise in a sampled head. */
  if (shape == SHAPE_HEAD && !survey->indicators && self->planner.builds < 2) shape = SHAPE_DIAGONAL;
  planner_record(&self->planner, purchase, self->evaluated ? self->descent.value : NAN);
  return preconditioner_build(&self->preconditioner, survey, shape, purchase->rows, error);
}

static bool rebuild(struct automatic *self, lockstep_error *error) {
  struct purchase purchase = planner_choose(&self->planner);
  struct survey survey;
  /* A Hessian of every row is worth having exactly, as it then proves convergence too. */
  if (purchase.shape == SHAPE_FULL && purchase.survey.whole) widen(self);
  bool built = buy(self, &purchase, purchase.shape, &survey, error);
  survey_free(&survey);
  if (shape_in_use(&self->preconditioner) == SHAPE_FULL && !self->preconditioner.doubtful)
    history_clear(&self->descent.history);
  return built;
}

static bool start(void *context, lockstep_error *error) {
  struct automatic *self = context;
  struct run *run = self->run;
  bool fresh = false;
  /* A warm start keeps what is known of the curvature. */
  bool kept = run->warm && run->objective->l1 == 0 && planner_carry_on(&self->planner);
  if (!kept) planner_start(&self->planner);
  if (!kept) history_clear(&self->descent.history);
  self->evaluated = self->failures = self->idle = 0;
  self->sprinting = self->sprint.epochs = 0;
  self->leap_margin = 1.25;
  self->ceiling = NAN;
  self->lowest = self->promise = INFINITY;
  run->value = run->gap = NAN;
  if (!certifier_start(&self->certifier, error)) return false;
  if (!run->objective->linear) return true;
  self->preconditioner.exact = false;
  if (kept && self->offset) widen(self);
  if (!start_intercepts(run, &fresh, error) || (!kept && !rebuild(self, error))) return false;
  bool newton = run->objective->l1 > 0
                    ? planner_choose_hessian(&self->planner, run->objective->columns).shape == SHAPE_FULL
                    : self->preconditioner.exact;
  self->sprinting = !self->plain && fresh && !newton && sprint_pays(&self->sprint);
  if (self->sprinting) self->ceiling = self->surveyed_loss;
  return true;
}

/* Factors follow the curvature row by row, so they go stale within an epoch; the light shapes only lose
 * scale. */
static bool sprint_step(struct automatic *self, lockstep_error *error) {
  struct sprint *sprint = &self->sprint;
  const struct objective *objective = self->run->objective;
  bool stale = sprint->epochs > 0 && shape_in_use(&self->preconditioner) >= SHAPE_BLOCKS &&
               planner_wants_build(&self->planner, sprint->loss, false);
  if (stale && !rebuild(self, error)) return false;
  if (stale) self->planner.value_at_build = sprint->loss;
  if ((stale || sprint->epochs == 0) && !sprint_calibrate(sprint, error)) return false;
  bool promising = false;
  double enough = sprint->epochs > 0 ? certifier_target(&self->certifier, sprint->loss) / 8 : 0;
  if (!sprint_epoch(sprint, enough, &promising, error)) return false;
  self->planner.spent += 1.3 * pass_cost(objective);
  self->planner.moves++;
  self->promise = sprint->energy / 2;
  self->sprinting = promising && sprint->epochs < MOST_EPOCHS;
  if (!self->sprinting) sprint->epochs = 0;
  if (sprint->energy <= enough) widen(self); /* the next pass may well be the proof */
  return true;
}

/* The phase was judged on samples and running means. It stands only if the exact F fell. */
static bool audit_sprint(struct automatic *self, lockstep_error *error) {
  struct run *run = self->run;
  struct descent *descent = &self->descent;
  double ceiling = self->ceiling;
  self->ceiling = NAN;
  if (!evaluate(self, error) || descent->value < ceiling) return !failed(error);
  bool fresh = false;
  vector_zero(run->point, run->objective->size);
  self->evaluated = false;
  return start_intercepts(run, &fresh, error) && rebuild(self, error);
}

/* Sets the direction. *decrease is what the method's model expects of a full step. */
static bool aim(struct automatic *self, struct search *search, double *decrease, lockstep_error *error) {
  struct descent *descent = &self->descent;
  const struct objective *objective = self->run->objective;
  struct purchase purchase = {.shape = SHAPE_DIAGONAL};
  if (objective->l1 > 0 && !self->plain)
    purchase = planner_choose_hessian(&self->planner, working_set(descent, nullptr));
  if (purchase.shape == SHAPE_FULL) {
    struct survey survey;
    struct proximal_step step = {};
    if (purchase.survey.whole) widen(self);
    bool settled = self->planner.value_at_build - descent->value < 1e-3 * descent->value;
    bool aimed = buy(self, &purchase, SHAPE_DIAGONAL, &survey, error) && evaluate(self, error) &&
                 proximal_aim(descent, &survey, purchase.rows, &step, error);
    survey_free(&survey);
    if (settled) self->planner.effort *= 2;
    self->planner.spent += purchase.cost;

    *search = step.search;
    *decrease = step.decrease;
    return aimed && (!step.exact || certify_by_model(&self->certifier, descent_candidate(descent),
                                                     descent->direction, step.decrease, error));
  }
  double target = certifier_target(&self->certifier, descent->value);
  /* Where the gap is far off, a whole Hessian is the way to a proof. */
  bool closing = self->promise < 30 * target &&
                 (shape_in_use(&self->preconditioner) != SHAPE_FULL || self->run->gap < 1e4 * target);
  bool rebuilt =
      self->failures > 0 ? objective->linear : planner_wants_build(&self->planner, descent->value, closing);
  if ((rebuilt && !rebuild(self, error)) || !evaluate(self, error)) return false;

  bool exact =
      self->preconditioner.exact && (self->planner.moves == 0 || objective->loss.kind == LOCKSTEP_SQUARED);
  double doubt = certifier_doubt(&self->certifier);
  double unseen =
      exact ? doubt * damped_decrease(&self->preconditioner, descent->gradient, descent->direction) : 0;
  /* Columns are nearly dependent, and only L-BFGS can follow what sets them apart. */
  if (unseen > doubt * fmax(1e-9 * target, 1e-3 * fmin(self->promise, descent->value)))
    self->preconditioner.exact = exact = false;
  if (exact) history_clear(&descent->history);
  *search = descent_aim(descent, &self->preconditioner);
  *decrease = -search->slope * search->length / 2;
  return !exact || certify_by_model(&self->certifier, descent_candidate(descent), descent->direction,
                                    *decrease + unseen, error);
}

/* Each failure tries something stronger: float64, a fresh start with more rows, and at last the verdict. */
static bool recover(struct automatic *self, lockstep_error *error) {
  struct run *run = self->run;
  self->idle = 0;
  if (run->objective->precision != LOCKSTEP_F64) {
    widen(self);
    return true;
  }
  history_clear(&self->descent.history);
  self->planner.effort = fmin(4 * self->planner.effort, (double)run->objective->rows.total);
  if (!certify_by_solving(&self->certifier, descent_candidate(&self->descent), 0, error)) return false;
  if (++self->failures >= 3 && run->stop == LOCKSTEP_RUNNING) run->stop = LOCKSTEP_STOP_STALLED;
  return true;
}

/* The duality gap is the gradient's squared length, which L-BFGS does not aim at: it goes on stirring stiff
 * directions long after F has settled. The point that its history says has the shortest gradient ends the run
 * some moves sooner. */
static bool leap_to_proof(struct automatic *self, lockstep_error *error) {
  struct run *run = self->run;
  struct descent *descent = &self->descent;
  struct objective *objective = run->objective;
  double target = certifier_target(&self->certifier, descent->value);
  double gap = run->gap;
  if (objective->l1 > 0 || objective->standardized || !(gap < 300 * target && self->promise < target / 2))
    return true;
  double allowed = 2 * objective->l2 * target / self->leap_margin;
  if (!history_shorten(&descent->history, descent->gradient, 4 * self->preconditioner.reach, allowed,
                       descent->direction))
    return true;
  double value = 0;
  widen(self);
  self->leap_margin *= 3;
  vector_mix(run->threads, 1, run->point, 1, descent->direction, objective->size, descent->trial);
  if (!objective_at(objective, descent->trial, descent->trial_gradient, &value, error) ||
      !certify_by_gap(&self->certifier, (struct candidate){descent->trial, &value, descent->trial_gradient},
                      error))
    return false;
  if (run->stop == LOCKSTEP_RUNNING) {
    run->gap = gap;
    return true;
  }
  descent_accept(descent, value);
  self->evaluated = true;
  return true;
}

static bool finish_step(struct automatic *self, bool *moved, lockstep_error *error) {
  struct run *run = self->run;
  struct descent *descent = &self->descent;
  struct objective *objective = run->objective;
  struct search search = {};
  double decrease = 0;
  if (!evaluate(self, error)) return false;
  if (!isfinite(descent->value)) widen(self);
  if (!evaluate(self, error)) return false;
  if (!isfinite(descent->value)) return fail(error, "the objective is not finite at the starting point");
  if (!certify_by_gap(&self->certifier, descent_candidate(descent), error)) return false;
  if (run->stop == LOCKSTEP_RUNNING && !leap_to_proof(self, error)) return false;
  if (run->stop == LOCKSTEP_RUNNING && !aim(self, &search, &decrease, error)) return false;
  if (!self->preconditioner.exact &&
      !certify_by_solving(&self->certifier, descent_candidate(descent), decrease, error))
    return false;
  if (run->stop != LOCKSTEP_RUNNING) return true;
  self->promise = decrease;
  self->lowest = fmin(self->lowest, descent->value);
  search.stays = !self->stayed && objective->l1 == 0 && !self->preconditioner.exact;
  if (!descent_search(descent, &search, error)) return false;
  self->stayed = search.stays;
  if (self->stayed) {
    self->planner.spent += pass_cost(objective);
    return true;
  }
  *moved = search.length > 0;
  planner_learn(&self->planner, search.passes, search.length, descent->value);
  bool narrow = objective->precision == LOCKSTEP_F32;
  bool measurable = self->lowest - descent->value > (narrow ? 1e-10 : 1e-15) * fabs(self->lowest);
  self->idle = measurable ? 0 : self->idle + 1;
  if (measurable) self->failures = 0;
  return (*moved && self->idle < (narrow ? 3 : 30)) || recover(self, error);
}

static bool advance(void *context, int64_t, lockstep_error *error) {
  struct automatic *self = context;
  struct run *run = self->run;
  bool moved = self->sprinting;
  self->stayed = false;
  if (moved && !sprint_step(self, error)) return false;
  if (!moved && !isnan(self->ceiling) && !audit_sprint(self, error)) return false;
  while (!moved && run->stop == LOCKSTEP_RUNNING)
    if (!finish_step(self, &moved, error)) return false;
  run->step += moved;
  run->epochs += moved;
  run->value = self->evaluated ? self->descent.value : NAN;
  if (!self->evaluated) run->gap = NAN;
  return true;
}

const struct method auto_method = {
    .runs_to_tolerance = true, .create = create, .start = start, .advance = advance, .destroy = destroy};
