#include "solve/sprint.h"

#include "base/permutation.h"
#include "base/vector.h"
#include "solve/costs.h"
#include "solve/estimate.h"
#include "solve/steepness.h"

constexpr int FEWEST_STEPS = 8;
constexpr int MOST_STEPS = 128;
constexpr int JUDGING_ROWS = 2048;

/* What a step costs beyond its rows, the latency of its exchange included, stays a fraction of the epoch. */
static int64_t affordable_steps(const struct sprint *self) {
  const struct objective *objective = self->descent->run->objective;
  double rows = (double)objective->rows.total;
  double overhead = (objective->l1 > 0 ? 3 : 1) * apply_cost(objective, shape_in_use(self->preconditioner)) +
                    12 * (double)objective->size + 1e5;
  return (int64_t)fmin(0.4 * rows_cost(objective, rows) / overhead, fmin(MOST_STEPS, rows / 256));
}

bool sprint_pays(const struct sprint *self) {
  const struct objective *objective = self->descent->run->objective;
  if (device_is_apart(objective->device)) return false; /* a pass there costs less than listing its rows */
  return pass_cost(objective) >= TRIFLING_COST / 2 && affordable_steps(self) >= FEWEST_STEPS;
}

void sprint_create(struct sprint *self, struct descent *descent, const struct preconditioner *preconditioner,
                   lockstep_error *error) {
  struct run *run = descent->run;
  const struct objective *objective = run->objective;
  const struct shard *shard = objective->shard;
  /* Batches are dealt in runs of rows long enough for memory to stream, from all over the data. */
  int64_t length = clamp(shard->total_rows * 8192 / greatest(shard->total_values, 1), 1,
                         greatest(shard->total_rows / (32 * (int64_t)MOST_STEPS), 1));
  *self = (struct sprint){
      .descent = descent,
      .preconditioner = preconditioner,
      .sampler = {.rows = objective->rows, .rule = LOCKSTEP_CYCLIC, .run = length, .threads = run->threads},
      .mean = objective_vector(objective, &run->pool, error)};
  state_integer(&run->state, "sprint/epochs", &self->epochs, error);
  state_reals(&run->state, "sprint/steepest", &self->steepest, 1, error);
  state_reals(&run->state, "sprint/loss", &self->loss, 1, error);
  state_reals(&run->state, "sprint/energy", &self->energy, 1, error);
  state_declare(
      &run->state,
      (struct state_entry){
          .name = "sprint/mean", .values = self->mean, .count = objective->size, .live = &self->epochs},
      error);
  /* With this many rows for each parameter, one plain epoch leaves less than a Newton step mends. */
  bool tall = shard->total_rows > 4096 * objective->size;
  if (tall || 16 * (int64_t)objective->outputs * shard->total_rows > shard->total_values) return;
  int64_t entries = (int64_t)objective->rows.count * objective->outputs;
  self->table = pool_array(&run->pool, double, entries, error);
  state_declare(&run->state,
                (struct state_entry){.name = "sprint/table",
                                     .spread = STATE_BY_ROW,
                                     .values = self->table,
                                     .count = entries,
                                     .width = objective->outputs,
                                     .live = &self->epochs},
                error);
}

void sprint_destroy(struct sprint *self) { sampler_free(&self->sampler); }

static bool plan(struct sprint *self, int64_t steps, lockstep_error *error) {
  const struct run *run = self->descent->run;
  sampler_plan(&self->sampler, run->step,
               divide_up(run->objective->rows.total, greatest(steps, FEWEST_STEPS)), error);
  return comm_agree(run->comm, error);
}

static void precondition_whole(const void *context, const double *in, double *out) {
  const struct preconditioner *preconditioner = context;
  precondition(preconditioner, whole_span(preconditioner->run), in, out);
}

bool sprint_calibrate(struct sprint *self, lockstep_error *error) {
  struct descent *descent = self->descent;
  struct run *run = descent->run;
  if (!plan(self, greatest(affordable_steps(self), 48), error)) return false;
  preconditioner_restrict(self->preconditioner, nullptr, nullptr);
  self->steepest = 1;
  return probe_steepness(run,
                         &(struct steepness_probe){.precondition = precondition_whole,
                                                   .context = self->preconditioner,
                                                   .precision = run->objective->precision,
                                                   .products = 3,
                                                   .share = 0.03,
                                                   .base = descent->gradient,
                                                   .image = descent->trial_gradient,
                                                   .direction = descent->direction,
                                                   .point = descent->trial},
                         sampler_batch(&self->sampler, 0), &self->steepest, error);
}

/* Nesterov's step: the iterate becomes point + times x move, and the point runs on past it. */
struct advancing {
  double *point, *iterate;
  const double *move;
  double keep, times, momentum;
};

static void advance_range(const void *context, int64_t begin, int64_t end, double *) {
  const struct advancing a = *(const struct advancing *)context;
#pragma omp simd
  for (int64_t j = begin; j < end; j++) {
    double next = a.keep * a.point[j] + a.times * a.move[j];
    a.point[j] = next + a.momentum * (next - a.iterate[j]);
    a.iterate[j] = next;
  }
}

/* Moves run->point, and uses up the gradient. */
static void move(const struct sprint *self, double *gradient, double length, double momentum) {
  const struct run *run = self->descent->run;
  struct advancing advancing = {run->point, self->descent->gradient, gradient, 0, 1, momentum};
  if (run->objective->l1 > 0) {
    shrinking_step(self->preconditioner, run->point, gradient, length, gradient);
  } else {
    precondition(self->preconditioner, whole_span(run), gradient, gradient);
    advancing.keep = 1;
    advancing.times = -length;
  }
  over_range(run->threads, run->objective->size, 3, advance_range, &advancing, nullptr, 0);
}

/* g' M^-1 g, or with l1 its like: the fall to first order over a step of length 1. */
static double energy_of(const struct sprint *self, const double *gradient) {
  const struct run *run = self->descent->run;
  const struct objective *objective = run->objective;
  double *work = self->descent->direction;
  if (objective->l1 == 0) {
    precondition(self->preconditioner, whole_span(run), gradient, work);
    return vector_dot(run->threads, gradient, work, objective->size);
  }
  shrinking_step(self->preconditioner, run->point, gradient, 1, work);
  double fall = 0;
  for (int64_t j = 0; j < objective->size; j++)
    fall += gradient[j] * (run->point[j] - work[j]) +
            objective->l1 * objective->penalty[j] * (fabs(run->point[j]) - fabs(work[j]));
  return fall;
}

/* The step length falls linearly to nothing, so that the noise of the last batches dies away. `travel`, the
 * first length times the steps, is enough to settle a direction of typical curvature: more would only add
 * noise, above all with few rows for each parameter. Where stable steps fall short of it, momentum makes up
 * the rest. */
static bool take_steps(struct sprint *self, bool reduced, double *table, double *next_mean,
                       lockstep_error *error) {
  struct run *run = self->descent->run;
  double *direction = self->descent->direction;
  /* Logistic and softmax are most curved at the start, and their bounded derivatives forgive an overshoot. */
  lockstep_loss loss = run->objective->loss.kind;
  bool flattens = !reduced && (loss == LOCKSTEP_LOGISTIC || loss == LOCKSTEP_SOFTMAX);
  double crowd = (double)run->objective->rows.total / (double)run->objective->size;
  double travel = reduced ? fmin(fmax(1.5 * sqrt(crowd), 4.5), 12)
                          : (shape_in_use(self->preconditioner) >= SHAPE_BLOCKS ? 30 : 8);

  double longest = (flattens ? 3 : 1.3) / self->steepest;
  if (!plan(self, (int64_t)fmin((double)affordable_steps(self), fmax(travel / longest, 32)), error))
    return false;
  int64_t steps = self->sampler.steps;
  struct permutation order =
      permutation_of(steps, random_bits(random_key(run->options->seed, RANDOM_BATCHES), (uint64_t)run->step));
  double length = fmin(longest, travel / (double)steps);
  double momentum = fmin(1 - length * (double)steps / travel, reduced ? 0.8 : 0);
  struct sums sums = {};
  struct request request = objective_request(run->objective, run->point);
  request.gradient = direction;
  request.baseline = reduced ? table : nullptr;
  request.derivatives = table;
  request.sums = &sums;
  self->loss = 0;
  for (int64_t step = 0; step < steps; step++) {
    /* Streamed blocks can only be had in order. */
    struct batch batch =
        sampler_batch(&self->sampler, run->objective->rows.streamed ? step : permuted(&order, step));
    if (batch.size == 0) continue;
    request.rows = batch.rows;
    if (!estimate_gradient(run, &request, batch.size,
                           (struct correction){reduced ? self->mean : nullptr, 1, next_mean}, error))
      return false;
    self->loss += sums.loss / run->objective->total_weight;
    move(self, direction, length * (1 - (double)step / (double)steps),
         step > 0 && step + 1 < steps ? momentum : 0);
  }
  return true;
}

/* Whether F fell from `start` to run->point on a sample of rows. */
static bool sample_improved(struct sprint *self, const double *start, bool *improved, lockstep_error *error) {
  const struct run *run = self->descent->run;
  struct pool pool = {};
  struct selection rows = sample_rows(run->objective->rows, JUDGING_ROWS,
                                      random_key(run->options->seed, RANDOM_PROBE), &pool, error);
  double before = 0;
  double after = 0;
  bool judged = objective_estimate(run->objective, start, rows, &before, error) &&
                objective_estimate(run->objective, run->point, rows, &after, error);
  pool_free(&pool);
  *improved = after < before;
  return judged;
}

/* The table is not resident until it is used. Beside streamed rows it could break the memory limit. */
static bool table_fits(const struct sprint *self) {
  const struct objective *objective = self->descent->run->objective;
  const struct shard *shard = objective->shard;
  double excess = 2 * (double)sizeof(double) * shard->rows * objective->outputs -
                  (double)(shard->memory - shard->held_bytes);
  comm_max(objective->comm, &excess, 1);
  return excess <= 0;
}

bool sprint_epoch(struct sprint *self, double enough, bool *promising, lockstep_error *error) {
  struct descent *descent = self->descent;
  struct run *run = descent->run;
  int64_t size = run->objective->size;
  double *start = descent->trial;
  double *next_mean = descent->trial_gradient;
  bool reduced = self->epochs > 0;
  double earlier_loss = self->loss;
  double earlier_energy = self->energy;
  vector_copy(run->threads, run->point, size, start);
  vector_zero(next_mean, size);
  double *table = reduced || table_fits(self) ? self->table : nullptr;
  if (!take_steps(self, reduced, table, next_mean, error)) return false;
  vector_mix(run->threads, 1, reduced ? self->mean : next_mean, reduced, next_mean, size, self->mean);
  finish_estimate(run, run->point, 0, (struct correction){self->mean, 1, nullptr}, next_mean);
  self->energy = energy_of(self, next_mean);
  bool improved = self->energy < earlier_energy || self->loss < earlier_loss;

  if (!reduced && !sample_improved(self, start, &improved, error)) return false;
  if (!improved || !isfinite(self->energy)) vector_copy(run->threads, start, size, run->point);
  /* What L-BFGS would gain in a pass, by the rate of conjugate gradients. The first epochs' energies are
   * mostly noise. */
  double root = sqrt(2 * self->steepest);
  double rival = fmin(pow((root + 1) / (root - 1), 2), 3);
  *promising = improved && table && self->energy > enough &&
               (++self->epochs < 3 || self->energy < earlier_energy / rival);
  return true;
}
