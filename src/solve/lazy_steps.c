#include "solve/lazy_steps.h"

#include "base/vector.h"
#include "solve/common_columns.h"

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
  steps->touched = (struct touched){.outputs = objective->outputs,
                                    .intercepts = pool_array(&run->pool, double, objective->outputs, error)};
  for (int i = 0; objective->outputs == 1 && i < least(run->threads, MOST_COPIES); i++)
    steps->touched.copies[i] = (struct coefficient_copy){
        i == 0 ? update->parameters : pool_array(&run->pool, double, objective->columns, error),
        pool_array(&run->pool, double, MOST_COMMON, error)};
  sparse_exchange_create(&objective->sparse_exchange, run->comm, &objective->pool, error);
  if (steps->ticks) steps->ticks[0].decay = 1;
  declare_state(steps, &run->state, error);
}

struct lazy lazy_clock(const struct lazy_steps *steps) {
  const struct update *update = steps->update;
  const double *drift = update->rule == RULE_REDUCED ? update->first : nullptr;
  return (struct lazy){.ticks = steps->ticks,
                       .now = (int32_t)steps->now,
                       .stamps = drift || update->l1 > 0 || update->total ? steps->stamps : nullptr,
                       .drift = drift,
                       .scale = steps->run->objective->standardized ? update->scale : nullptr,
                       .l1 = update->l1,
                       .squares = update->second,
                       .epsilon = update->epsilon};
}

/* A kick is then one addition. Sorting its entry into a bucket costs more, which few threads do not earn
 * back. */
static bool kicks_are_light(const struct lazy_steps *steps) {
  const struct objective *objective = steps->run->objective;
  return objective->device->most_threads <= MOST_COPIES && objective->outputs == 1 &&
         objective->radius == 0 && !objective->standardized && !steps->sums && !lazy_clock(steps).stamps;
}

static int32_t buckets_for(const struct lazy_steps *steps, int64_t batch) {
  constexpr int BUCKET_VALUES = 256;
  const struct objective *objective = steps->run->objective;
  if (objective->device->most_threads == 1 || batch == 1 || kicks_are_light(steps)) return 1;
  double values = batch_values(objective, batch) * objective->outputs / objective->comm->size;
  int32_t buckets = 1;
  while (buckets < MOST_BUCKETS && 2 * buckets * BUCKET_VALUES <= values) buckets *= 2;
  return buckets;
}

/* Threads that would only wait for whole lists to be added kick copies of their own instead, as ranks do.
 * Then no coefficient passes between their caches, which between distant cores takes longer than the step. */
static int copies_for(const struct lazy_steps *steps, int64_t batch) {
  const struct objective *objective = steps->run->objective;
  if (!kicks_are_light(steps)) return 0;
  int64_t values = (int64_t)batch_values(objective, batch) / objective->comm->size;
  return threads_for((int)least(steps->run->threads, batch), 4 * values);
}

/* Fills the copies from the parameters: the common columns, and all the rest of those from `stale` on. */
static void fill_copies(const struct lazy_steps *steps, int stale) {
  const struct touched *touched = &steps->touched;
  const double *parameters = steps->update->parameters;
  for (int i = 0; i < touched->copy_count; i++) {
    if (i > 0 && i >= stale)
      vector_copy(touched->copy_count, parameters, steps->run->objective->columns, touched->copies[i].all);
    for (int32_t slot = 0; slot < touched->common.count; slot++)
      touched->copies[i].common[slot] = parameters[touched->common.columns[slot]];
  }
}

bool lazy_enter(struct lazy_steps *steps, int64_t batch, lockstep_error *error) {
  if (!steps->active) return true;
  struct objective *objective = steps->run->objective;
  struct touched *touched = &steps->touched;
  int stale = steps->now == 0 ? 0 : touched->copy_count;
  touched->buckets = buckets_for(steps, batch);
  touched->copy_count = copies_for(steps, batch);
  int64_t lists = (int64_t)objective->comm->size * objective->device->most_threads;
  int64_t list_rows = touched->copy_count > 0 && batch > lists ? batch / lists : 0;
  if (list_rows != steps->common_rows) {
    stale = 0;
    pool_free(&steps->common_pool);
    steps->common_rows = list_rows;
    if (!find_common_columns(objective, list_rows, &steps->common_pool, &touched->common, error))
      return false;
  }
  fill_copies(steps, stale);
  return true;
}

void lazy_leave(struct lazy_steps *steps) {
  const struct touched *touched = &steps->touched;
  for (int32_t slot = 0; steps->active && slot < touched->common.count; slot++)
    steps->update->parameters[touched->common.columns[slot]] = touched->copies[0].common[slot];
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
  struct lazy_norm *changes; /* [buckets], or null */
};

static void kick_part(void *context, int part, int parts) {
  const struct kicking *task = context;
  for (int bucket = part; bucket < task->kick.touched->buckets; bucket += parts) {
    struct lazy_norm change = {};
    task->kernels->kick_bucket(&task->kick, bucket, task->changes ? &change : nullptr);
    if (task->changes) task->changes[bucket] = change;
  }
}

static void kick_copy(void *context, int part, int) {
  const struct kicking *task = context;
  struct kick kick = task->kick;
  struct update update = *kick.update;
  update.parameters = kick.touched->copies[part].all;
  kick.common = kick.touched->copies[part].common;
  kick.update = &update;
  task->kernels->kick_bucket(&kick, 0, nullptr);
}

static void kick_columns(struct lazy_steps *steps, double duration) {
  const struct objective *objective = steps->run->objective;
  const struct touched *touched = &steps->touched;
  struct lazy_norm changes[MOST_BUCKETS];
  struct kicking task = {
      objective->device->kernels->steps,
      {steps->update, lazy_clock(steps), touched, duration, steps->sums, touched->copies[0].common},
      objective->radius > 0 ? changes : nullptr};
  if (task.changes) memset(changes, 0, (size_t)touched->buckets * sizeof *changes);
  int64_t values = 0;
  for (const struct column_list *list = touched->lists; list; list = list->next)
    values += (int64_t)list->count * touched->outputs;
  if (touched->copy_count > 1)
    in_parallel(touched->copy_count, kick_copy, &task);
  else
    in_parallel(threads_for((int)least(steps->run->threads, touched->buckets), 4 * values), kick_part, &task);
  for (int bucket = 0; task.changes && bucket < touched->buckets; bucket++) {
    steps->norm.square += task.changes[bucket].square;
    steps->norm.product += task.changes[bucket].product;
    steps->norm.speed_square += task.changes[bucket].speed_square;
  }
}

static void measure_range(const void *context, int64_t begin, int64_t end, double *sums) {
  const struct lazy_steps *steps = context;
  struct lazy clock = lazy_clock(steps);
  struct lazy_norm norm = {};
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
  /* If no column waits at an earlier tick, the last may replace them all. */
  if (++steps->now == steps->capacity && radius == 0 && !lazy_clock(steps).stamps) {
    steps->now = 1;
    steps->ticks[1] = *next;
  }
  if (steps->now < steps->capacity && !(next->decay < least_decay)) return;
  lazy_leave(steps);
  lazy_flush(steps);
  fill_copies(steps, 0);
}

struct reading {
  const struct update *update;
  struct lazy clock;
  int64_t outputs;
  double *parameters, *total; /* either may be null */
};

static void read_range(const void *context, int64_t begin, int64_t end, double *) {
  const struct reading *task = context;
  double decay = task->clock.ticks[task->clock.now].decay;
  if (!task->clock.stamps) { /* and so no total */
    const double *stored = task->update->parameters;
    for (int64_t j = begin * task->outputs; j < end * task->outputs; j++)
      task->parameters[j] = decay * stored[j];
    return;
  }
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
             &(struct reading){steps->update, lazy_clock(steps), objective->outputs, parameters, total},
             nullptr, 0);
}

void lazy_read(const struct lazy_steps *steps, bool total, double *out) {
  const struct objective *objective = steps->run->objective;
  int64_t first = objective->size - objective->outputs;
  read_columns(steps, total ? nullptr : out, total ? out : nullptr);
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
