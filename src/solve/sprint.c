#include "solve/sprint.h"

#include "base/permutation.h"
#include "base/vector.h"
#include "solve/costs.h"

enum { FEWEST_STEPS = 8, MOST_STEPS = 128 };

int64_t sprint_steps(const struct objective *objective, enum shape shape) {
  if (!objective->linear || objective->l1 > 0 || pass_cost(objective) < TRIFLING_COST / 2) return 0;
  /* What a step costs beyond its rows, the latency of its exchange included, stays a fraction of the epoch.
   */
  double overhead = apply_cost(objective, shape) + 12 * (double)objective->size + 1e5;
  double steps = fmin(0.4 * rows_cost(objective, (double)objective->rows.total) / overhead,
                      fmin(MOST_STEPS, (double)objective->rows.total / 256));
  return steps < FEWEST_STEPS ? 0 : (int64_t)steps;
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
      .snapshot = run_vector(run, NULL, error)};
  state_reals(&run->state, "sprint/length", &self->length, 1, error);
  if (!shard->streaming && 8 * objective->outputs * shard->total_rows <= shard->total_values)
    self->table = pool_array(&run->pool, double, (int64_t)objective->rows.count * objective->outputs, error);
}

void sprint_destroy(struct sprint *self) { sampler_free(&self->sampler); }

static bool plan(struct sprint *self, lockstep_error *error) {
  const struct run *run = self->descent->run;
  int64_t steps = greatest(sprint_steps(run->objective, shape_in_use(self->preconditioner)), FEWEST_STEPS);
  sampler_plan(&self->sampler, 0, divide_up(run->objective->rows.total, steps), error);
  return comm_agree(run->comm, error);
}

struct estimating {
  const struct objective *objective;
  double *sums;
  double factor;
  const double *point;
  const double *snapshot, *snapshot_gradient; /* NULL for plain SGD */
};

static void estimate_range(const void *context, int64_t begin, int64_t end, double *sums) {
  (void)sums;
  const struct estimating e = *(const struct estimating *)context;
  const double *penalty = e.objective->penalty;
  double l2 = e.objective->l2;
  if (e.snapshot)
    for (int64_t j = begin; j < end; j++)
      e.sums[j] = e.factor * e.sums[j] + e.snapshot_gradient[j] +
                  l2 * penalty[j] * penalty[j] * (e.point[j] - e.snapshot[j]);
  else
    for (int64_t j = begin; j < end; j++)
      e.sums[j] = e.factor * e.sums[j] + l2 * penalty[j] * penalty[j] * e.point[j];
}

/* The gradient of F that one batch suggests. */
static bool estimate(struct sprint *self, struct batch batch, const double *point, bool reduced,
                     double *gradient, lockstep_error *error) {
  const struct run *run = self->descent->run;
  struct objective *objective = run->objective;
  struct request request = objective_request(objective, point);
  request.rows = batch.rows;
  request.gradient = gradient;
  request.baseline = reduced ? self->table : NULL;
  if (!objective_sum(objective, &request, error)) return false;
  struct estimating task = {objective,
                            gradient,
                            (double)objective->rows.total / (batch.size * objective->total_weight),
                            point,
                            reduced ? self->snapshot : NULL,
                            self->descent->gradient};
  over_range(run->threads, objective->size, 2, estimate_range, &task, NULL, 0);
  return true;
}

/* The power method on one batch's preconditioned Hessian, by differences of gradients. */
bool sprint_calibrate(struct sprint *self, lockstep_error *error) {
  struct descent *descent = self->descent;
  struct run *run = descent->run;
  int64_t size = run->objective->size;
  double *base = self->snapshot;
  double *image = descent->trial_gradient;
  if (!plan(self, error)) return false;
  struct batch batch = sampler_batch(&self->sampler, self->sampler.steps / 2);
  if (!estimate(self, batch, run->point, false, base, error)) return false;
  vector_copy(run->threads, base, size, image);
  double steepest = 0;
  double energy = 0;
  for (int iteration = 0; iteration <= 3; iteration++) {
    precondition(self->preconditioner, whole_span(run), image, descent->direction);
    double norm = sqrt(vector_dot(run->threads, image, descent->direction, size));
    if (iteration == 0) energy = norm;
    double nudge = 0.03 * energy; /* a small part of a Newton step */
    if (iteration > 0) steepest = fmax(steepest, norm / nudge);
    if (iteration == 3 || !(norm > 0)) break;
    vector_mix(run->threads, 1, run->point, nudge / norm, descent->direction, size, descent->trial);
    if (!estimate(self, batch, descent->trial, false, image, error)) return false;
    vector_mix(run->threads, 1, image, -1, base, size, image);
  }
  self->length = steepest > 0 ? 1 / steepest : 0;
  return true;
}

bool sprint_snapshot(struct sprint *self, lockstep_error *error) {
  struct descent *descent = self->descent;
  struct request request = objective_request(descent->run->objective, descent->run->point);
  request.gradient = descent->gradient;
  request.derivatives = self->table;
  return objective_full(descent->run->objective, request, &descent->value, error);
}

bool sprint_epoch(struct sprint *self, bool reduced, lockstep_error *error) {
  struct descent *descent = self->descent;
  struct run *run = descent->run;
  int64_t size = run->objective->size;
  if (!plan(self, error)) return false;
  int64_t steps = self->sampler.steps;
  struct permutation order =
      permutation_of(steps, random_bits(random_key(run->options->seed, RANDOM_BATCHES), (uint64_t)run->step));
  vector_copy(run->threads, run->point, size, self->snapshot);
  double top = fmin(self->length * (reduced ? 1 : 1), 24 / (double)steps);
  for (int64_t step = 0; step < steps; step++) {
    struct batch batch = sampler_batch(&self->sampler, permuted(&order, step));
    if (batch.size == 0) continue;
    if (!estimate(self, batch, run->point, reduced, descent->direction, error)) return false;
    precondition(self->preconditioner, whole_span(run), descent->direction, descent->direction);
    /* The length falls to nothing, so that the noise of the last batches dies away. */
    double left = 1 - (double)step / (double)steps;
    double length = top * pow(left, reduced ? 1 : 1);
    vector_mix(run->threads, 1, run->point, -length, descent->direction, size, run->point);
  }
  return true;
}
