#include "solve/lazy_steps.h"

#include "base/vector.h"

#include <string.h>

bool lazy_is_exact(const struct objective *objective, const struct update *update) {
  if (!objective->linear || !objective->shard->sparse || objective->radius > 0) return false;
  if (update->rule == RULE_ADAGRAD)
    return objective->l2 == 0 && objective->l1 == 0 && update->weight_decay == 0;
  return update->rule == RULE_PLAIN || update->rule == RULE_REDUCED;
}

void lazy_create(struct lazy_steps *steps, struct run *run, const struct update *update,
                 lockstep_error *error) {
  struct objective *objective = run->objective;
  /* A flush visits every parameter, so there are enough steps between two to make that a few visits each. */
  *steps =
      (struct lazy_steps){.run = run, .update = update, .capacity = clamp(objective->size / 8, 64, 1 << 17)};
  steps->ticks = pool_array(&run->pool, struct lazy_tick, steps->capacity + 1, error);
  steps->stamps = pool_array(&run->pool, int32_t, objective->columns, error);
  touched_create(&steps->touched, &run->pool, objective->columns, objective->outputs, error);
  sparse_exchange_create(&objective->sparse_exchange, run->comm, &objective->pool, objective->size, error);
  if (steps->ticks) steps->ticks[0].decay = 1;
  state_integer(&run->state, "lazy/active", &steps->active, error);
  state_integer(&run->state, "lazy/now", &steps->now, error);
  int64_t numbers = (steps->capacity + 1) * (int64_t)(sizeof *steps->ticks / sizeof(double));
  state_declare(&run->state,
                (struct state_entry){
                    .name = "lazy/ticks", .values = steps->ticks, .count = numbers, .live = &steps->active},
                error);
  state_declare(&run->state,
                (struct state_entry){.name = "lazy/stamps",
                                     .type = STATE_I32,
                                     .values = steps->stamps,
                                     .count = objective->columns,
                                     .live = &steps->active},
                error);
}

struct lazy lazy_clock(const struct lazy_steps *steps) {
  const struct update *update = steps->update;
  const double *drift = update->rule == RULE_REDUCED ? update->first : NULL;
  return (struct lazy){.ticks = steps->ticks,
                       .now = (int32_t)steps->now,
                       .stamps = drift || update->l1 > 0 || update->total ? steps->stamps : NULL,
                       .drift = drift,
                       .scale = steps->run->objective->standardized ? update->scale : NULL,
                       .l1 = update->l1};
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

static void step_columns(void *context, int part, int parts) {
  const struct lazy_steps *steps = context;
  const struct touched *touched = &steps->touched;
  struct lazy clock = lazy_clock(steps);
  int64_t begin = share_start(touched->set.count, parts, part);
  steps->run->objective->device->kernels->steps->update_listed(
      steps->update, &clock, touched->set.columns + begin, touched->values + begin * touched->outputs,
      share_start(touched->set.count, parts, part + 1) - begin, touched->outputs);
}

void lazy_step(struct lazy_steps *steps) {
  const struct update *update = steps->update;
  const struct touched *touched = &steps->touched;
  struct lazy_tick *next = &steps->ticks[steps->now + 1];
  *next = next[-1];
  next->decay *= fmax(1 - update->length * update->l2, 1e-100);
  next->time += update->length / next->decay;
  next->decay_sum += next->decay;
  next->product_sum += next->decay * next->time;
  in_parallel(threads_for(steps->run->threads, 4 * (int64_t)touched->set.count * touched->outputs),
              step_columns, steps);
  step_intercepts(steps);
  /* Differences of the running sums lose as many digits as the decay has fallen by. */
  if (++steps->now == steps->capacity || next->decay < (update->total ? 1e-2 : 1e-90)) lazy_flush(steps);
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

void lazy_flush(struct lazy_steps *steps) {
  if (steps->now == 0) return;
  read_columns(steps, steps->update->parameters, steps->update->total);
  if (lazy_clock(steps).stamps)
    memset(steps->stamps, 0, (size_t)steps->run->objective->columns * sizeof *steps->stamps);
  steps->now = 0;
}
