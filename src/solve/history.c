#include "solve/history.h"

#include "base/vector.h"

#include <stdio.h>

constexpr int NARROWEST_SPLIT = 1 << 15;

static double *declare_vector(struct history *history, const char *kind, int slot, lockstep_error *error) {
  struct run *run = history->run;
  char name[32];
  (void)snprintf(name, sizeof name, "lbfgs/%s%d", kind, slot);
  double *values = pool_array(&run->pool, double, history->span.count, error);
  state_declare(&run->state,
                (struct state_entry){.name = name,
                                     .spread = history->span.starts ? STATE_BY_RANGE : STATE_REPLICATED,
                                     .values = values,
                                     .count = history->span.count,
                                     .first = history->span.first,
                                     .total = run->objective->size,
                                     .live = &history->filled[slot]},
                error);
  return values;
}

static void split(struct history *history, lockstep_error *error) {
  struct run *run = history->run;
  const struct comm *comm = run->comm;
  int64_t grain = run->objective->linear ? run->objective->outputs : 1;
  int64_t grains = run->objective->size / grain;
  int64_t first = share_start(grains, comm->size, comm->rank) * grain;
  int64_t *starts = pool_array(&run->pool, int64_t, comm->size + 1, error);
  history->span =
      (struct span){first, share_start(grains, comm->size, comm->rank + 1) * grain - first, starts};
  for (int rank = 0; starts && rank <= comm->size; rank++)
    starts[rank] = share_start(grains, comm->size, rank) * grain * (int64_t)sizeof(double);
}

void history_create(struct history *history, struct run *run, int capacity, lockstep_error *error) {
  *history = (struct history){.run = run, .span = whole_span(run), .capacity = capacity};
  if (run->objective->size >= NARROWEST_SPLIT) split(history, error);
  state_integer(&run->state, "lbfgs/count", &history->count, error);
  state_declare(&run->state,
                (struct state_entry){
                    .name = "lbfgs/filled", .type = STATE_I64, .values = history->filled, .count = capacity},
                error);
  state_reals(&run->state, "lbfgs/products", history->products[0], (int64_t)LONGEST_HISTORY * LONGEST_HISTORY,
              error);
  for (int slot = 0; slot < capacity; slot++) {
    history->steps[slot] = declare_vector(history, "step", slot, error);
    history->changes[slot] = declare_vector(history, "change", slot, error);
  }
}

void history_clear(struct history *history) {
  history->count = 0;
  for (int slot = 0; slot < history->capacity; slot++) history->filled[slot] = false;
}

/* The pairs that are held, oldest first. */
struct pairs {
  int count;
  int slots[LONGEST_HISTORY];
  const double *steps[LONGEST_HISTORY + 1], *changes[LONGEST_HISTORY + 1]; /* from entry 1 on */
};

static struct pairs pairs_of(const struct history *history) {
  struct pairs pairs = {};
  for (int64_t number = greatest(history->count - history->capacity, 0); number < history->count; number++) {
    int slot = (int)(number % history->capacity);
    if (!history->filled[slot]) continue;
    pairs.slots[pairs.count++] = slot;
    pairs.steps[pairs.count] = history->steps[slot];
    pairs.changes[pairs.count] = history->changes[slot];
  }
  return pairs;
}

static void dots(const struct history *history, const double *const *vectors, int count, const double *other,
                 double *products) {
  vector_dots(history->run->threads, vectors, count, other, history->span.count, products);
  if (history->span.starts) comm_sum(history->run->comm, products, count);
}

/* Takes the pair before out of the newest, so that the two are conjugate and the model honours both, as it
 * would after exact line searches. Only where they agree on the curvature between them. After Vlcek and
 * Luksan. */
static void make_conjugate(struct history *history, const struct pairs *pairs) {
  int slot = pairs->slots[pairs->count - 1];
  int before = pairs->slots[pairs->count - 2];
  double (*products)[LONGEST_HISTORY] = history->products;
  double across = 0;
  dots(history, pairs->steps + pairs->count, 1, history->changes[before], &across);
  double earlier = products[before][before];
  double of_step = across / earlier;
  double of_change = products[before][slot] / earlier;
  double rest = products[slot][slot] - of_step * of_change * earlier;
  double discord = (of_step - of_change) * (of_step - of_change) * earlier;
  if (!(of_step * of_change > 0 && rest > 0.01 * products[slot][slot] && discord < 0.1 * rest)) return;
  int threads = history->run->threads;
  int64_t count = history->span.count;
  vector_mix(threads, 1, history->steps[slot], -of_step, history->steps[before], count, history->steps[slot]);
  vector_mix(threads, 1, history->changes[slot], -of_change, history->changes[before], count,
             history->changes[slot]);
  for (int i = 0; i < pairs->count - 1; i++)
    products[pairs->slots[i]][slot] -= of_change * products[pairs->slots[i]][before];
  products[slot][slot] = rest;
}

void history_add(struct history *history, const double *point, const double *next, const double *gradient,
                 const double *next_gradient) {
  struct span span = history->span;
  int threads = history->run->threads;
  int slot = (int)(history->count++ % history->capacity);
  vector_mix(threads, 1, next + span.first, -1, point + span.first, span.count, history->steps[slot]);
  vector_mix(threads, 1, next_gradient + span.first, -1, gradient + span.first, span.count,
             history->changes[slot]);
  history->filled[slot] = true;
  struct pairs pairs = pairs_of(history);
  double products[LONGEST_HISTORY] = {};
  dots(history, pairs.steps + 1, pairs.count, history->changes[slot], products);
  for (int i = 0; i < pairs.count; i++) history->products[pairs.slots[i]][slot] = products[i];
  if (!(history->products[slot][slot] > 0)) {
    history->filled[slot] = false;
    history->count--;
  } else if (pairs.count > 1) {
    make_conjugate(history, &pairs);
  }
}

/* The factor that makes the preconditioner agree with the newest pair. `work` is scratch. */
static double start_scale(const struct history *history, const struct preconditioner *preconditioner,
                          const struct pairs *pairs, double *work) {
  if (pairs->count == 0) return 1;
  const double *change = pairs->changes[pairs->count];
  int slot = pairs->slots[pairs->count - 1];
  double square = 0;
  precondition(preconditioner, history->span, change, work);
  dots(history, &change, 1, work, &square);
  return square > 0 ? history->products[slot][slot] / square : 1;
}

/* The two-loop recursion, with the loops run on stored products, so that each needs one reduction. */
void history_direction(const struct history *history, const struct preconditioner *preconditioner,
                       const double *slope, double *direction) {
  struct pairs pairs = pairs_of(history);
  struct span span = history->span;
  int threads = history->run->threads;
  double *work = direction + span.first;
  double scale = start_scale(history, preconditioner, &pairs, work);
  double alphas[LONGEST_HISTORY] = {};
  double factors[LONGEST_HISTORY + 1] = {1};
  dots(history, pairs.steps + 1, pairs.count, slope + span.first, alphas);
  for (int i = pairs.count - 1; i >= 0; i--) {
    const double *products = history->products[pairs.slots[i]];
    for (int newer = i + 1; newer < pairs.count; newer++)
      alphas[i] -= alphas[newer] * products[pairs.slots[newer]];
    alphas[i] /= products[pairs.slots[i]];
    factors[i + 1] = -alphas[i];
  }
  pairs.changes[0] = slope + span.first;
  vector_combine(threads, pairs.changes, factors, pairs.count + 1, span.count, work);
  precondition(preconditioner, span, work, work);
  double betas[LONGEST_HISTORY] = {};
  dots(history, pairs.changes + 1, pairs.count, work, betas);
  factors[0] = -scale;
  for (int i = 0; i < pairs.count; i++) {
    betas[i] *= scale;
    for (int older = 0; older < i; older++)
      betas[i] -= factors[older + 1] * history->products[pairs.slots[older]][pairs.slots[i]];
    factors[i + 1] = betas[i] / history->products[pairs.slots[i]][pairs.slots[i]] - alphas[i];
  }
  pairs.steps[0] = work;
  vector_combine(threads, pairs.steps, factors, pairs.count + 1, span.count, work);

  if (span.starts) comm_gather(history->run->comm, direction, span.starts);
}

bool history_shorten(const struct history *history, const double *gradient, double stress, double allowed,
                     double *step) {
  const struct run *run = history->run;
  struct pairs pairs = pairs_of(history);
  struct span span = history->span;
  if (pairs.count < 2) return false;
  const double *vectors[LONGEST_HISTORY + 1];
  double gram[LONGEST_HISTORY + 1][LONGEST_HISTORY + 1] = {};
  int64_t intercepts = run->objective->size - run->objective->outputs - span.first;
  for (int i = 0; i <= pairs.count; i++) {
    vectors[i] = i < pairs.count ? pairs.changes[i + 1] : gradient + span.first;
    vector_dots(run->threads, vectors, i + 1, vectors[i], span.count, gram[i]);
    for (int64_t at = intercepts; at < span.count; at++)
      for (int j = 0; j <= i; j++) gram[i][j] += stress * vectors[i][at] * vectors[j][at];
  }
  if (span.starts) comm_sum(run->comm, gram[0], (int64_t)(pairs.count + 1) * (LONGEST_HISTORY + 1));
  double factors[LONGEST_HISTORY];
  if (!(least_squares(gram, pairs.count, factors) <= allowed)) return false;
  vector_combine(run->threads, pairs.steps + 1, factors, pairs.count, span.count, step + span.first);
  if (span.starts) comm_gather(run->comm, step, span.starts);
  return true;
}
