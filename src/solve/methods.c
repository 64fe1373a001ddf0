/* What kind each method is, and which options it takes. */
#include "solve/methods.h"

#include "base/names.h"

#define ONLY(method) (1U << (method))

constexpr int ADAPTIVE = ONLY(LOCKSTEP_ADAGRAD) | ONLY(LOCKSTEP_ADAM) | ONLY(LOCKSTEP_ADAMAX);
constexpr int REDUCED = ONLY(LOCKSTEP_SVRG) | ONLY(LOCKSTEP_SAG) | ONLY(LOCKSTEP_SAGA);
constexpr int STOCHASTIC = ONLY(LOCKSTEP_SGD) | ADAPTIVE | REDUCED;
constexpr int STEPPED = STOCHASTIC | ONLY(LOCKSTEP_GD);

static const struct method *const tables[] = {
    [LOCKSTEP_METHOD_AUTO] = &auto_method, [LOCKSTEP_GD] = &gd_method,
    [LOCKSTEP_SGD] = &sgd_method,          [LOCKSTEP_ADAGRAD] = &sgd_method,
    [LOCKSTEP_ADAM] = &sgd_method,         [LOCKSTEP_ADAMAX] = &sgd_method,
    [LOCKSTEP_SVRG] = &reduced_method,     [LOCKSTEP_SAG] = &reduced_method,
    [LOCKSTEP_SAGA] = &reduced_method,     [LOCKSTEP_LBFGS] = &auto_method};

static bool check_each_option(const lockstep_options *options, lockstep_error *error) {
  const lockstep_options defaults = lockstep_default_options();
  const struct {
    bool given;
    unsigned methods;
    const char *option, *reason;
  } uses[] = {
      {options->batch > 0, STOCHASTIC, "--batch", "it takes no mini-batches of a set size"},
      {options->batch_growth > 1, STOCHASTIC, "--batch-growth", "it takes no mini-batches of a set size"},
      {options->sampling != defaults.sampling, STOCHASTIC, "--sampling",
       "it takes no mini-batches of a set size"},
      {options->step > 0, STEPPED, "--step", "it finds each step by a line search"},
      {options->schedule != defaults.schedule, STEPPED, "--schedule", "it finds each step by a line search"},
      {options->warmup > 0, STEPPED, "--warmup", "it finds each step by a line search"},
      {options->momentum > 0, ONLY(LOCKSTEP_SGD), "--momentum", "that is for sgd"},
      {options->average, ONLY(LOCKSTEP_SGD) | ADAPTIVE, "--average",
       "its last iterate has no noise to average out"},
      {options->backtrack, ONLY(LOCKSTEP_GD), "--backtrack", "that is for gd"},
      {options->norm != defaults.norm, ONLY(LOCKSTEP_GD), "--norm", "that is for gd"},
      {options->beta1 != defaults.beta1 || options->beta2 != defaults.beta2,
       ADAPTIVE & ~ONLY(LOCKSTEP_ADAGRAD), "--beta1 or --beta2", "those are for adam and adamax"},
      {options->epsilon > 0, ADAPTIVE, "--epsilon", "that is for adagrad, adam and adamax"},
      {options->weight_decay > 0, ADAPTIVE, "--weight-decay", "for it, weight decay is the same as --l2"},
      {options->radius > 0, ~(ADAPTIVE | ONLY(LOCKSTEP_LBFGS)), "--radius",
       "its steps are not Euclidean, so projecting them would lead to the wrong point"},
  };
  for (int i = 0; i < COUNT_OF(uses); i++)
    if (uses[i].given && !(uses[i].methods & ONLY(options->method)))
      return refuse(error, "--method %s does not take %s: %s", method_names[options->method], uses[i].option,
                    uses[i].reason);
  return true;
}

static bool check_combinations(const lockstep_options *options, const struct objective *objective,
                               lockstep_error *error) {
  if (options->delta != lockstep_default_options().delta && objective->loss.kind != LOCKSTEP_HUBER)
    return refuse(error, "--delta needs --loss huber: it is where that loss turns linear");
  if (options->nesterov && options->momentum == 0) return refuse(error, "--nesterov needs --momentum");
  if (options->momentum > 0 && options->l1 > 0)
    return refuse(error,
                  "--momentum does not go with --l1: proximal steps on a velocity settle at the wrong point");
  if (options->radius > 0 && options->l1 > 0) return refuse(error, "give --radius or --l1, not both");
  if (options->norm != LOCKSTEP_NORM_2 && (options->l1 > 0 || options->radius > 0))
    return refuse(error,
                  "--l1 and --radius need --norm 2: their proximal steps and projections are Euclidean");
  bool open_ended = stops_at_tolerance(tables[options->method], options, objective);
  if (options->schedule == LOCKSTEP_COSINE && open_ended && !options->epochs && !options->max_steps)
    return refuse(error, "--schedule cosine spans a budget: give --epochs or --max-steps");
  bool adaptive = method_is_adaptive(options->method);
  bool searched = options->backtrack || options->norm != LOCKSTEP_NORM_2;
  double decay = adaptive ? options->weight_decay : objective->l2;
  if (options->step * decay > 1 && !searched)
    return refuse(error,
                  "--step %g times %s %g is above 1, so each step would flip the sign of the weights; "
                  "take a step of at most %g",
                  options->step, adaptive ? "--weight-decay" : "l2", decay, 1 / decay);
  return true;
}

bool method_seeks_tolerance(lockstep_method method) { return tables[method]->runs_to_tolerance; }
bool method_moves_by_passes(lockstep_method method) { return !(STOCHASTIC & ONLY(method)); }
bool method_is_adaptive(lockstep_method method) { return ADAPTIVE & ONLY(method); }

const struct method *direct_method(const lockstep_options *options, const struct objective *objective) {
  if (options->method != LOCKSTEP_METHOD_AUTO) return tables[options->method];
  if (options->radius > 0) return &constrained_method;
  return focus_suits(objective) ? &focus_method : &auto_method;
}

const struct method *method_for(const lockstep_options *options, const struct objective *objective,
                                lockstep_error *error) {
  if (!check_each_option(options, error) || !check_combinations(options, objective, error)) return nullptr;
  const struct method *method = direct_method(options, objective);
  /* A given step needs no search through every column, and a given start may have weights for empty ones. */
  bool optimises = !method->may_diverge || (options->step == 0 && !options->init);
  return optimises && compaction_may_pay(objective) ? compacted(method) : method;
}
