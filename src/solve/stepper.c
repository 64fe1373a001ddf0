#include "solve/stepper.h"

#include "base/random.h"
#include "base/vector.h"
#include "solve/ball.h"
#include "solve/scaling.h"
#include "solve/schedule.h"

void stepper_create(struct stepper *stepper, struct run *run, enum rule rule, lockstep_error *error) {
  const lockstep_options *options = run->options;
  struct objective *objective = run->objective;
  *stepper = (struct stepper){.run = run,
                              .sampler = {.rows = objective->rows,
                                          .rule = options->sampling,
                                          .key = random_key(options->seed, RANDOM_BATCHES),
                                          .threads = run->threads},
                              .schedule = options->schedule,
                              .gradient = run_vector(run, nullptr, error),
                              .scale = run_vector(run, "steps/scale", error)};
  bool has_first = rule != RULE_PLAIN && rule != RULE_ADAGRAD;
  stepper->update = (struct update){
      .rule = rule,
      .count = objective->size,
      .parameters = run->point,
      .gradient = stepper->gradient,
      .penalty = objective->penalty,
      .scale = stepper->scale,
      .first = has_first ? run_vector(run, "steps/first", error) : nullptr,
      .second = rule >= RULE_ADAGRAD ? run_vector(run, "steps/second", error) : nullptr,
      .total = options->average ? run_vector(run, "steps/total", error) : nullptr,
      .beta1 = rule == RULE_MOMENTUM ? options->momentum : options->beta1,
      .beta2 = options->beta2,
      .epsilon = options->epsilon > 0 ? options->epsilon : (rule == RULE_ADAGRAD ? 1e-10 : 1e-8),
      .weight_decay = options->weight_decay,
      .lookahead = options->nesterov};
  if (objective->linear && objective->shard->sparse)
    lazy_create(&stepper->lazy, run, &stepper->update, error);
  centring_create(&stepper->centring, run, error);
  state_reals(&run->state, "steps/length", &stepper->length, 1, error);
  state_integer(&run->state, "steps/batch", &stepper->batch, error);
  state_integer(&run->state, "steps/taken", &stepper->taken, error);
  state_integer(&run->state, "steps/position", &stepper->position, error);
  state_integer(&run->state, "steps/horizon", &stepper->horizon, error);
}

static int64_t grown(const struct run *run, int64_t batch) {
  return (int64_t)fmin(ceil((double)batch * run->options->batch_growth), (double)run->objective->rows.total);
}

static int64_t steps_in_budget(const struct run *run, int64_t batch) {
  int64_t epochs = default_epochs(run->options);
  int64_t limit = run->options->max_steps ? run->options->max_steps : INT64_MAX / 2;
  double steps = 0;
  for (; epochs > 0 && grown(run, batch) > batch; epochs--, batch = grown(run, batch))
    steps += (double)divide_up(run->objective->rows.total, batch);
  steps += (double)epochs * (double)divide_up(run->objective->rows.total, batch);
  return steps > 0 ? (int64_t)fmin(steps, (double)limit) : limit;
}

void stepper_forget(struct stepper *stepper) {
  double *memories[] = {stepper->update.first, stepper->update.second, stepper->update.total};
  for (int i = 0; i < COUNT_OF(memories); i++)
    if (memories[i]) vector_zero(memories[i], stepper->update.count);
  stepper->taken = 0;
}

bool stepper_start(struct stepper *stepper, int64_t batch, lockstep_error *error) {
  struct run *run = stepper->run;
  const struct objective *objective = run->objective;
  stepper->batch = least(run->options->batch ? run->options->batch : batch, objective->rows.total);
  stepper->length = run->options->step;
  stepper->position = 0;
  stepper->horizon = steps_in_budget(run, stepper->batch);
  lazy_rewind(&stepper->lazy);
  stepper_forget(stepper);
  bool lazy = lazy_is_exact(objective, &stepper->update) && lazy_pays(objective, stepper->batch);
  bool rescaled = false;
  if (!scale_columns(run, lazy, stepper->scale, &stepper->centring, &rescaled, error)) return false;
  stepper->lazy.active = lazy && !rescaled && objective->device->lazy;
  run->setup.batch = stepper->batch;
  return true;
}

static bool sum_batch(struct stepper *stepper, struct batch batch, lockstep_error *error) {
  struct objective *objective = stepper->run->objective;
  struct request request = objective_request(objective, stepper->run->point);
  struct lazy clock;
  request.rows = batch.rows;
  request.ahead = batch.ahead;
  request.baseline = stepper->table;
  request.derivatives = stepper->refreshes_table ? stepper->table : nullptr;
  if (stepper->lazy.active) {
    clock = lazy_clock(&stepper->lazy);
    request.lazy = &clock;
    request.touched = &stepper->lazy.touched;
    request.touched->lists = nullptr;
  } else {
    request.gradient = stepper->gradient;
  }
  objective_evaluate(objective, &request, error);
  if (stepper->anchor) {
    struct request before = request;
    before.parameters = stepper->anchor;
    before.gradient = stepper->anchor_gradient;
    objective_evaluate(objective, &before, error);
    vector_mix(stepper->run->threads, 1, stepper->gradient, -1, before.gradient, objective->size,
               stepper->gradient);
  }
  return objective_exchange(objective, &request, error);
}

static void set_coefficients(struct stepper *stepper, double batch_size) {
  const struct objective *objective = stepper->run->objective;
  struct update *update = &stepper->update;
  int64_t k = ++stepper->taken;
  double share = 1 / objective->total_weight;
  update->length = stepper->length *
                   schedule_factor(stepper->schedule, k, stepper->horizon, stepper->run->options->warmup);
  update->gradient_factor = stepper->biased ? share : share * (double)objective->rows.total / batch_size;
  update->absorb = stepper->refreshes_table ? share : 0;
  update->rounding = k == 1 ? FIRST_ROUNDING : 0;
  if (update->rule < RULE_ADAM) return;
  update->first_correction = 1 / (1 - pow(update->beta1, (double)k));
  update->second_correction = 1 / sqrt(1 - pow(update->beta2, (double)k));
}

static void apply_step(struct stepper *stepper, lockstep_error *error) {
  const struct objective *objective = stepper->run->objective;
  if (stepper->lazy.active) {
    lazy_step(&stepper->lazy);
    return;
  }
  if (device_is_apart(objective->device)) {
    struct frame frame = {stepper->centring.count > 0 ? stepper->centring.spread : nullptr,
                          objective->outputs, objective->radius};
    objective->device->operations->update_in_frame(objective->device, &stepper->update, frame, error);
    return;
  }
  struct update update = stepper->update;
  if (objective->radius > 0) update.total = nullptr; /* the average is of the projected iterates */
  centring_gradient(&stepper->centring, stepper->gradient);
  centring_enter(&stepper->centring, update.parameters);
  objective->device->operations->update(objective->device, &update, error);
  project_to_ball(objective, update.scale, update.parameters);
  centring_leave(&stepper->centring, update.parameters, update.total);
  if (objective->radius == 0) return;
  double *total = stepper->update.total;
  if (total) vector_mix(stepper->run->threads, 1, total, 1, update.parameters, update.count, total);
}

/* Lets a device with its own memory keep what only it will touch. */
static void hold_arrays(const struct stepper *stepper, lockstep_error *error) {
  const struct objective *objective = stepper->run->objective;
  const struct update *update = &stepper->update;
  struct device *device = objective->device;
  device_hold(device, update->penalty, update->count, false, error);
  device_hold(device, update->scale, update->count, false, error);
  device_hold(device, update->first, update->count, true, error);
  device_hold(device, update->second, update->count, true, error);
  device_hold(device, stepper->table, objective->rows.count * objective_row_width(objective),
              stepper->refreshes_table, error);
  centring_spread(&stepper->centring);
  device_hold(device, stepper->centring.spread, objective->columns, false, error);
  if (objective->comm->size == 1) device_hold(device, update->gradient, update->count, true, error);
  device_hold(device, update->parameters, update->count, true, error);
  device_hold(device, update->total, update->count, true, error);
}

bool stepper_steps(struct stepper *stepper, struct sampler *sampler, int64_t *position, int64_t end,
                   bool interruptible, lockstep_error *error) {
  struct objective *objective = stepper->run->objective;
  stepper->update.l2 = objective->l2;
  stepper->update.l1 = objective->l1;
  if (!lazy_enter(&stepper->lazy, stepper->batch, error)) return false;
  hold_arrays(stepper, error);
  bool summed = true;
  do {
    struct batch batch = sampler_batch(sampler, (*position)++);
    summed = sum_batch(stepper, batch, error);
    if (!summed) break;
    set_coefficients(stepper, batch.size);
    apply_step(stepper, error);
  } while (*position < end && !(interruptible && objective->called));
  lazy_leave(&stepper->lazy);
  device_release(objective->device, error);
  return summed && comm_agree(objective->comm, error);
}

static void end_lazy_steps(struct stepper *stepper) {
  lazy_flush(&stepper->lazy);
  stepper->lazy.active = false;
}

bool stepper_advance(void *self, int64_t limit, lockstep_error *error) {
  struct stepper *stepper = self;
  struct run *run = stepper->run;
  sampler_plan(&stepper->sampler, run->epochs, stepper->batch, error);
  if (!comm_agree(run->comm, error)) return false;
  int64_t steps = stepper->sampler.steps;
  int64_t first = stepper->position;
  if (!stepper_steps(stepper, &stepper->sampler, &stepper->position,
                     first + least(steps - first, limit - run->step), true, error))
    return false;
  run->step += stepper->position - first;
  run->value = run->gap = NAN;
  run->evidence = LOCKSTEP_NO_EVIDENCE;
  if (stepper->position == steps) {
    stepper->position = 0;
    stepper->batch = grown(run, stepper->batch);
    if (stepper->lazy.active && !lazy_pays(run->objective, stepper->batch)) end_lazy_steps(stepper);
    run->epochs++;
  }
  run->epoch_part = (double)stepper->position / (double)steps;
  return true;
}

const double *stepper_answer(void *self, double *scratch) {
  const struct stepper *stepper = self;
  const struct update *update = &stepper->update;
  bool averaged = update->total && stepper->taken > 0;
  const double *answer = averaged ? update->total : update->parameters;
  if (stepper->lazy.now > 0) {
    lazy_read(&stepper->lazy, averaged, scratch);
    answer = scratch;
  }
  if (!averaged) return answer;
  vector_combine(stepper->run->threads, &answer, &(double){1 / (double)stepper->taken}, 1, update->count,
                 scratch);
  return scratch;
}

void stepper_resumed(void *self, bool same_order) {
  struct stepper *stepper = self;
  struct run *run = stepper->run;
  stepper->update.l1 = run->objective->l1;
  run->setup.batch = stepper->batch;
  run->setup.step = stepper->length;
  if (!same_order) run->epoch_part = (double)(stepper->position = 0);
  if (!run->objective->device->lazy) end_lazy_steps(stepper);
}

void stepper_destroy(void *self) {
  struct stepper *stepper = self;
  sampler_free(&stepper->sampler);
  pool_free(&stepper->lazy.common_pool);
}
