/* SVRG, SAG and SAGA: the stepper, with a stored mean gradient that each batch corrects.
 * SVRG renews its table, and the mean, at the start of each epoch. SAG and SAGA renew a row's entry whenever
 * they meet it, starting from zeros. */
#include "base/vector.h"
#include "data/memory.h"
#include "solve/certificate.h"
#include "solve/methods.h"
#include "solve/step_size.h"

constexpr int PATIENCE = 3;
constexpr int MOST_SETBACKS = 12;

struct reduced {
  struct stepper stepper; /* first, so that this struct also serves as a stepper */
  struct preconditioner preconditioner;
  struct certifier certifier;
  double *gradient;
  /* Declared state. */
  double *anchor; /* SVRG's snapshot, where there is no table */
  double *best;   /* the point of the least F at the end of an epoch */
  double best_value;
  int64_t idle, setbacks; /* epochs since the best; halvings of the step since then */
};

static void create_table(struct reduced *self, lockstep_error *error) {
  struct run *run = self->stepper.run;
  const struct objective *objective = run->objective;
  int64_t width = objective_row_width(objective);
  double bytes = (double)objective->rows.count * (double)width * sizeof(double);
  double room = (double)(objective->shard ? objective->shard->memory - objective->shard->held_bytes
                                          : memory_limit(run->comm, run->options));
  if (bytes > room) {
    (void)refuse(
        error,
        "this method keeps %lld numbers for each row, which takes %.3g GB on a rank that has %.3g GB "
        "to spare: use more ranks, or %s",
        (long long)width, bytes / 1e9, room / 1e9, objective->linear ? "--method auto" : "--method svrg");
    return;
  }
  self->stepper.table = pool_array(&run->pool, double, objective->rows.count *width, error);
  state_declare(&run->state,
                (struct state_entry){.name = "reduced/table",
                                     .spread = STATE_BY_ROW,
                                     .values = self->stepper.table,
                                     .count = objective->rows.count * width,
                                     .width = width},
                error);
}

static void *create(struct run *run, lockstep_error *error) {
  struct reduced *self = pool_array(&run->pool, struct reduced, 1, error);
  if (!self) return nullptr;
  struct stepper *stepper = &self->stepper;
  stepper_create(stepper, run, RULE_REDUCED, error);
  stepper->refreshes_table = stepper->sampler.distinct = run->options->method != LOCKSTEP_SVRG;
  stepper->biased = run->options->method == LOCKSTEP_SAG;
  if (stepper->refreshes_table || run->objective->linear) {
    create_table(self, error);
  } else {
    stepper->anchor = self->anchor = run_vector(run, "reduced/anchor", error);
    stepper->anchor_gradient = run_vector(run, nullptr, error);
  }
  preconditioner_create(&self->preconditioner, run, false, error);
  self->preconditioner.balanced &= !run->options->init; /* a proof may assume it only of steps from 0 */
  certifier_create(&self->certifier, run, &self->preconditioner, error);
  self->gradient = run_vector(run, nullptr, error);
  self->best = run_vector(run, "reduced/best", error);
  state_reals(&run->state, "reduced/best_value", &self->best_value, 1, error);
  state_integer(&run->state, "reduced/idle", &self->idle, error);
  state_integer(&run->state, "reduced/setbacks", &self->setbacks, error);
  return self;
}

/* These methods gain most from many small steps, so long as a step's rows outweigh its work on the
 * parameters. */
static int64_t usual_batch(const struct objective *objective) {
  int64_t rows = objective->rows.total;
  double batch = fmax(fmin(32, (double)rows / 256), (double)rows / 8192);
  if (objective->linear && objective->shard->sparse)
    batch = fmax(batch, fmin(2 * objective->columns * (double)rows / (double)objective->shard->total_values,
                             (double)rows / 64));
  return (int64_t)fmax(batch, 1);
}

/* Whether F is judged after each epoch. */
static bool watches(const lockstep_options *options) { return options->step == 0 || options->tol > 0; }

/* Evaluates F and its gradient. With `renew`, the table and the stored mean become this point's. */
static bool evaluate(struct reduced *self, bool renew, lockstep_error *error) {
  struct run *run = self->stepper.run;
  struct objective *objective = run->objective;
  struct request request = objective_request(objective, run->point);
  request.gradient = self->gradient;
  request.derivatives = renew ? self->stepper.table : nullptr;
  lazy_flush(&self->stepper.lazy);
  if (!objective_full(objective, request, &run->value, error)) return false;
  for (int64_t j = 0; renew && j < objective->size; j++)
    self->stepper.update.first[j] =
        self->gradient[j] - objective->l2 * objective->penalty[j] * objective->penalty[j] * run->point[j];
  if (renew) centring_gradient(&self->stepper.centring, self->stepper.update.first);
  if (renew && self->anchor) vector_copy(run->threads, run->point, objective->size, self->anchor);
  return true;
}

static bool start(void *context, lockstep_error *error) {
  struct reduced *self = context;
  struct stepper *stepper = &self->stepper;
  struct run *run = stepper->run;
  struct objective *objective = run->objective;
  if (!stepper_start(stepper, usual_batch(objective), error) || !certifier_start(&self->certifier, error))
    return false;
  if (stepper->refreshes_table)
    vector_zero(stepper->table, objective->rows.count * objective_row_width(objective));
  if (run->options->step == 0) {
    double smoothness = 0;
    if (!batch_smoothness(stepper, &smoothness, error)) return false;
    /* SAG follows a mean that is an epoch old, so its steps must be shorter by about the steps in an epoch.
     */
    double lag = stepper->biased ? 1 + (double)objective->rows.total / (double)stepper->batch / 32 : 1;
    stepper->length = 0.5 / (smoothness * lag);
  }
  run->setup.step = stepper->length;
  vector_copy(run->threads, run->point, objective->size, self->best);
  self->idle = self->setbacks = 0;
  if ((watches(run->options) || !stepper->refreshes_table) &&
      !evaluate(self, !stepper->refreshes_table, error))
    return false;
  self->best_value = run->value;
  return true;
}

/* float32 may be what holds it up. If not, a step of our own choosing was too long. */
static bool set_back(struct reduced *self, bool blew_up, lockstep_error *error) {
  struct run *run = self->stepper.run;
  bool near = run->value - self->best_value <= 1e-6 * fabs(self->best_value);
  self->idle = 0;
  if (near && run->objective->precision == LOCKSTEP_F32) {
    run->objective->precision = LOCKSTEP_F64;
    self->best_value = INFINITY;
    return true;
  }
  struct candidate candidate = {run->point, &run->value, self->gradient};
  if (near && !certify_by_solving(&self->certifier, candidate, 0, error)) return false;
  if (run->stop != LOCKSTEP_RUNNING || (run->options->step > 0 && !near)) return true;
  if (++self->setbacks == MOST_SETBACKS && run->options->tol > 0) run->stop = LOCKSTEP_STOP_STALLED;
  if (run->options->step > 0) return true;
  self->stepper.length /= blew_up ? 4 : 2;
  vector_copy(run->threads, self->best, run->objective->size, run->point);
  run->gap = NAN;
  return evaluate(self, true, error);
}

static bool judge_epoch(struct reduced *self, lockstep_error *error) {
  struct run *run = self->stepper.run;
  double fall = self->best_value - run->value;
  bool blew_up = run->options->step == 0 && !(-fall < 10 * fabs(self->best_value));
  if (fall > 0) {
    vector_copy(run->threads, run->point, run->objective->size, self->best);
    self->best_value = run->value;
    self->idle = self->setbacks = 0;
  }
  if (run->options->tol > 0 && isfinite(run->value) &&
      !certify_epoch(&self->certifier, &self->preconditioner, self->gradient, fall > 0 ? fall : INFINITY,
                     error))
    return false;
  if (run->stop != LOCKSTEP_RUNNING || fall > 0) return true;
  return (!blew_up && ++self->idle < PATIENCE) || set_back(self, blew_up, error);
}

static bool advance(void *context, int64_t limit, lockstep_error *error) {
  struct reduced *self = context;
  struct stepper *stepper = &self->stepper;
  const lockstep_options *options = stepper->run->options;
  if (!stepper_advance(stepper, limit, error)) return false;
  if (stepper->position > 0 || (!watches(options) && stepper->refreshes_table)) return true;
  return evaluate(self, !stepper->refreshes_table, error) && (!watches(options) || judge_epoch(self, error));
}

const struct method reduced_method = {.runs_to_tolerance = true,
                                      .may_diverge = true,
                                      .create = create,
                                      .start = start,
                                      .advance = advance,
                                      .answer = stepper_answer,
                                      .resumed = stepper_resumed,
                                      .destroy = stepper_destroy};
