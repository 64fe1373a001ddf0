/* SGD, with or without momentum, and Adagrad, Adam and AdaMax: the stepper with the matching rule. */
#include "solve/intercepts.h"
#include "solve/methods.h"
#include "solve/step_size.h"

static enum rule rule_of(const lockstep_options *options) {
  switch (options->method) {
  case LOCKSTEP_ADAGRAD: return RULE_ADAGRAD;
  case LOCKSTEP_ADAM: return RULE_ADAM;
  case LOCKSTEP_ADAMAX: return RULE_ADAMAX;
  default: return options->momentum > 0 ? RULE_MOMENTUM : RULE_PLAIN;
  }
}

/* Large enough to keep vector units and ranks busy, with at least some dozens of steps in an epoch. Where a
 * step on sparse rows must visit every column, its rows have about as many values. */
static int64_t usual_batch(const struct stepper *stepper) {
  const struct objective *objective = stepper->run->objective;
  int64_t rows = objective->rows.total;
  int64_t batch = 1;
  while (batch < 256 ? 128 * batch <= rows : 2048 * batch <= rows) batch *= 2;
  if (!objective->linear || !objective->shard->sparse || lazy_is_exact(objective, &stepper->update))
    return batch;
  double values = (double)objective->shard->total_values / (double)rows;
  while (128 * batch <= rows && (double)batch * values < objective->columns) batch *= 2;
  return batch;
}

static void *create(struct run *run, lockstep_error *error) {
  struct stepper *stepper = pool_array(&run->pool, struct stepper, 1, error);
  if (!stepper) return nullptr;
  stepper_create(stepper, run, rule_of(run->options), error);
  if (run->options->step == 0 && stepper->schedule == LOCKSTEP_SCHEDULE_AUTO)
    stepper->schedule = LOCKSTEP_COSINE;
  return stepper;
}

static bool start(void *self, lockstep_error *error) {
  struct stepper *stepper = self;
  bool fresh = false;
  if (stepper->run->options->step == 0 && stepper->run->objective->linear &&
      !start_intercepts(stepper->run, &fresh, error))
    return false;
  if (!stepper_start(stepper, usual_batch(stepper), error)) return false;
  if (stepper->length == 0 && !try_step_lengths(stepper, error)) return false;
  stepper->run->setup.step = stepper->length;
  return true;
}

const struct method sgd_method = {.may_diverge = true,
                                  .create = create,
                                  .start = start,
                                  .advance = stepper_advance,
                                  .answer = stepper_answer,
                                  .resumed = stepper_resumed,
                                  .destroy = stepper_destroy};
