#include "solve/lazy_steps.h"

#include "base/vector.h"

#include <string.h>

bool lazy_is_exact(const struct objective *objective, const struct update *update) {
  if (!objective->linear || !objective->shard->sparse) return false;
  /* Under l2, Adagrad's squares take in every coefficient at every step, which has no closed form. */
  return update->rule == RULE_PLAIN || update->rule == RULE_REDUCED ||
         (update->rule == RULE_ADAGRAD && objective->l2 == 0);
}

static double batch_values(const struct objective *objective, int64_t batch) {
  return (double)batch * (double)objective->shard->total_values / (double)objective->rows.total;
}

/* Listing a value costs about twice as much as sweeping past a column, and sends up to 1.5 times the bytes.
 */
bool lazy_pays(const struct objective *objective, int64_t batch) {
  return batch_values(objective, batch) < 0.5 * objective->columns;
}

static void declare_state(struct lazy_steps *steps, struct state *state, lockstep_error *error) {
  const struct objective *objective = steps->run->objective;
  state_integer(state, "lazy/active", &steps->active, error);
  state_integer(state, "lazy/now", &steps->now, error);
  int64_t numbers = (steps->capacity + 1) * (int64_t)(sizeof *steps->ticks / sizeof(double));
  const struct state_entry entries[] = {
      {.name = "lazy/ticks", .values = steps->ticks, .count = numbers},
      {.name = "lazy/stamps", .type = STATE_I32, .values = steps->stamps, .count = objective->columns},
      {.name = "lazy/norm", .values = &steps->norm, .count = sizeof steps->norm / sizeof(double)}};
  for (int i = 0; i < COUNT_OF(entries) - (objective->radius == 0); i++) {
    struct state_entry entry = entries[i];
    entry.live = &steps->active;
    state_declare(state, entry, error);
  }
}

void lazy_create(struct lazy_steps *steps, struct run *run, const struct update *update,
                 lockstep_error *error) {
  struct objective *objective = run->objective;
  /* A flush visits every parameter, so there are enough steps between two to make that a few visits each. */
  *steps =
      (struct lazy_steps){.run = run, .update = update, .capacity = clamp(objective->size / 8, 64, 1 << 17)};
  steps->ticks = pool_array(&run->pool, struct lazy_tick, steps->capacity + 1, error);
  steps->stamps = pool_array(&run->pool, int32_t, objective->columns, error);
  if (update->rule == RULE_ADAGRAD) steps->sums = pool_array(&run->pool, double, objective->size, error);
  for (int i = 0; i < least(run->threads - 1, MOST_MIRRORS); i++)
    steps->mirrors[i] = pool_array(&run->pool, double, objective->columns, error);
  steps->touched = (struct touched){.outputs = objective->outputs,
                                    .intercepts = pool_array(&run->pool, double, objective->outputs, error)};
  sparse_exchange_create(&objective->sparse_exchange, run->comm, &objective->pool, error);
  if (steps->ticks) steps->ticks[0].decay = 1;
  declare_state(steps, &run->state, error);
}

struct lazy lazy_clock(const struct lazy_steps *steps) {
  const struct update *update = steps->update;
  const double *drift = update->rule == RULE_REDUCED ? update->first : NULL;
  return (struct lazy){.ticks = steps->ticks,
                       .now = (int32_t)steps->now,
                       .stamps = drift || update->l1 > 0 || update->total ? steps->stamps : NULL,
                       .drift = drift,
                       .scale = steps->run->objective->standardized ? update->scale : NULL,
                       .l1 = update->l1,
                       .squares = update->second,
                       .epsilon = update->epsilon};
}

/* A kick is then one addition. Sorting its entry into a bucket costs more, which few threads do not earn
 * back. */
static bool kicks_whole_lists(const struct lazy_steps *steps) {
  const struct objective *objective = steps->run->objective;
  int threads = objective->device->most_threads;
  return threads == 1 || (threads <= MOST_MIRRORS + 1 && objective->outputs == 1 && objective->radius == 0 &&
                          !objective->standardized && !steps->sums && !lazy_clock(steps).stamps);
}

static int32_t buckets_for(const struct lazy_steps *steps, int64_t batch) {
  enum { BUCKET_VALUES = 256 };
  const struct objective *objective = steps->run->objective;
  if (kicks_whole_lists(steps)) return 1;
  double values = batch_values(objective, batch) * objective->outputs / objective->comm->size;
  int32_t buckets = 1;
  while (buckets < MOST_BUCKETS && 2 * buckets * BUCKET_VALUES <= values) buckets *= 2;
  return buckets;
}

/* Threads that would only wait for whole lists to be added kick copies of their own instead, as ranks do.
 * Then no coefficient passes between their caches, which between distant cores takes longer than the step. */
static void prepare_mirrors(struct lazy_steps *steps, int64_t batch) {
  const struct objective *objective = steps->run->objective;
  int threads =
      threads_for(steps->run->threads, (int64_t)batch_values(objective, batch) * 4 / objective->comm->size);
  if (threads > 1 && !kicks_whole_lists(steps)) threads = 1;
  for (int i = 0; i < MOST_MIRRORS; i++) {
    double *mirror = i + 1 < threads ? steps->mirrors[i] : NULL;
    if (mirror && (steps->now == 0 || !steps->touched.mirrors[i]))
      vector_copy(threads, steps->update->parameters, objective->columns, mirror);
    steps->touched.mirrors[i] = mirror;
  }
}

struct touched *lazy_gradient(struct lazy_steps *steps, int64_t batch) {
  struct touched *touched = &steps->touched;
  touched->buckets = buckets_for(steps, batch);
  prepare_mirrors(steps, batch);
  touched->lists = NULL;
  return touched;
}

/* The intercepts are in every batch, so they are stored as they are. */
static void step_intercepts(const struct lazy_steps *steps) {
  const struct objective *objective = steps->run->objective;
  int64_t first = objective->size - objective->outputs;
  struct update update = *steps->update;
  update.gradient = steps->touched.intercepts;
  update.parameters += first;
  update.penalty += first;
  update.scale += first;
  if (update.first) update.first += first;
  if (update.second) update.second += first;
  if (update.total) update.total += first;
  objective->device->kernels->steps->update(&update, 0, objective->outputs);
}

struct kicking {
  const struct step_kernels *kernels;
  struct kick kick;
  struct lazy_norm *changes; /* [buckets], or NULL */
};

static void kick_part(void *context, int part, int parts) {
  const struct kicking *task = context;
  for (int bucket = part; bucket < task->kick.touched->buckets; bucket += parts) {
    struct lazy_norm change = {0};
    task->kernels->kick_bucket(&task->kick, bucket, task->changes ? &change : NULL);
    if (task->changes) task->changes[bucket] = change;
  }
}

static void kick_mirror(void *context, int part, int parts) {
  (void)parts;
  const struct kicking *task = context;
  struct kick kick = task->kick;
  struct update update = *kick.update;
  if (part > 0) update.parameters = kick.touched->mirrors[part - 1];
  kick.update = &update;
  task->kernels->kick_bucket(&kick, 0, NULL);
}

static void kick_columns(struct lazy_steps *steps, double duration) {
  const struct objective *objective = steps->run->objective;
  const struct touched *touched = &steps->touched;
  struct lazy_norm changes[MOST_BUCKETS];
  memset(changes, 0, (size_t)touched->buckets * sizeof *changes);
  struct kicking task = {objective->device->kernels->steps,
                         {steps->update, lazy_clock(steps), touched, duration, steps->sums},
                         objective->radius > 0 ? changes : NULL};
  int64_t values = 0;
  for (const struct column_list *list = touched->lists; list; list = list->next)
    values += (int64_t)list->count * touched->outputs;
  int copies = 1;
  while (copies <= MOST_MIRRORS && touched->mirrors[copies - 1]) copies++;
  if (copies > 1)
    in_parallel(copies, kick_mirror, &task);
  else
    in_parallel(threads_for((int)least(steps->run->threads, touched->buckets), 4 * values), kick_part, &task);
  for (int bucket = 0; task.changes && bucket < touched->buckets; bucket++) {
    steps->norm.square += changes[bucket].square;
    steps->norm.product += changes[bucket].product;
    steps->norm.speed_square += changes[bucket].speed_square;
  }
}

static void measure_range(const void *context, int64_t begin, int64_t end, double *sums) {
  const struct lazy_steps *steps = context;
  struct lazy clock = lazy_clock(steps);
  struct lazy_norm norm = {0};
  for (int64_t j = begin; j < end; j++) lazy_norm_add(&norm, &clock, j, steps->update->parameters[j], 1);
  memcpy(sums, &norm, sizeof norm);
}

/* From nothing, after each flush: that sheds its rounding, and the method may have moved the point. */
static void measure_norm(struct lazy_steps *steps) {
  const struct objective *objective = steps->run->objective;
  double sums[3];
  over_range(steps->run->threads, objective->size - objective->outputs, 4, measure_range, steps, sums,
             COUNT_OF(sums));
  steps->norm = (struct lazy_norm){sums[0], sums[1], sums[2]};
}

void lazy_step(struct lazy_steps *steps) {
  const struct update *update = steps->update;
  double radius = steps->run->objective->radius;
  if (radius > 0 && steps->now == 0) measure_norm(steps);
  struct lazy_tick *next = &steps->ticks[steps->now + 1];
  *next = next[-1];
  next->decay *= larger(1 - update->length * (update->l2 + update->weight_decay), 1e-100);
  double duration = update->length / next->decay;
  next->time += duration;
  kick_columns(steps, duration);
  step_intercepts(steps);
  if (radius > 0) next->decay = fmin(next->decay, radius / lazy_norm_glide(&steps->norm, duration));
  next->decay_sum += next->decay;
  next->product_sum += next->decay * next->time;
  /* Differences of the running sums lose as many digits as the decay has fallen by, and a norm needs room for
   * its square. */
  double least_decay = update->total ? 1e-2 : (radius > 0 ? 1e-30 : 1e-90);
  if (++steps->now == steps->capacity || next->decay < least_decay) lazy_flush(steps);
}

struct reading {
  const struct update *update;
  struct lazy clock;
  int64_t outputs;
  double *parameters, *total; /* either may be NULL */
};

static void read_range(const void *context, int64_t begin, int64_t end, double *sums) {
  (void)sums;
  const struct reading *task = context;
  double decay = task->clock.ticks[task->clock.now].decay;
  for (int64_t column = begin; column < end; column++)
    for (int64_t j = column * task->outputs; j < (column + 1) * task->outputs; j++) {
      double missed = 0;
      double u = lazy_catch_up(&task->clock, (int32_t)column, j, task->update->parameters[j], &missed);
      if (task->parameters) task->parameters[j] = decay * u;
      if (task->total) task->total[j] = task->update->total[j] + missed;
    }
}

static void read_columns(const struct lazy_steps *steps, double *parameters, double *total) {
  const struct objective *objective = steps->run->objective;
  over_range(steps->run->threads, objective->columns, 4 * (int64_t)objective->outputs, read_range,
             &(struct reading){steps->update, lazy_clock(steps), objective->outputs, parameters, total}, NULL,
             0);
}

void lazy_read(const struct lazy_steps *steps, bool total, double *out) {
  const struct objective *objective = steps->run->objective;
  int64_t first = objective->size - objective->outputs;
  read_columns(steps, total ? NULL : out, total ? out : NULL);
  vector_copy(1, (total ? steps->update->total : steps->update->parameters) + first, objective->outputs,
              out + first);
}

void lazy_rewind(struct lazy_steps *steps) {
  if (steps->now > 0 && lazy_clock(steps).stamps)
    memset(steps->stamps, 0, (size_t)steps->run->objective->columns * sizeof *steps->stamps);
  steps->now = 0;
}

void lazy_flush(struct lazy_steps *steps) {
  if (steps->now > 0) read_columns(steps, steps->update->parameters, steps->update->total);
  lazy_rewind(steps);
}
