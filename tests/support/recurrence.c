#include "support/recurrence.h"

#include <string.h>

/* With --standardize the methods act on v = deviation * w, the coefficients of unit-variance columns. */
struct walk {
  struct problem *problem;
  const lockstep_options *options;
  int64_t k, horizon;
  double length;
  double *deviation; /* [size]: 1 for an intercept */
  double *w, *v, *g, *first, *second, *total;
  double *table, *snapshot; /* [rows][size]: each row's stored gradient; SVRG's point */
};

static bool is_coefficient(const struct walk *walk, int64_t j) {
  return j < walk->problem->size - walk->problem->outputs;
}

static double step_length(const struct walk *walk) {
  const lockstep_options *options = walk->options;
  double k = (double)walk->k;
  double length = options->step * (options->warmup ? fmin(k / (double)options->warmup, 1) : 1);
  if (options->schedule == LOCKSTEP_INVERSE) return length / k;
  if (options->schedule == LOCKSTEP_INVERSE_SQRT) return length / sqrt(k);
  if (options->schedule == LOCKSTEP_COSINE)
    return length * (1 + cos(M_PI * (k - 1) / (double)walk->horizon)) / 2;
  return length;
}

/* Sets g to the method's estimate of the mean loss's gradient, from rows first, first + stride, ... */
static void estimate_gradient(const struct walk *walk, int64_t first, int64_t stride) {
  const struct problem *problem = walk->problem;
  lockstep_method method = walk->options->method;
  int64_t size = problem->size;
  double share = 1 / total_weight(problem);
  double spread = (double)problem->rows / (double)divide_up(problem->rows - first, stride);
  memset(walk->g, 0, (size_t)size * sizeof(double));
  for (int64_t row = 0; row < problem->rows; row++) {
    bool drawn = row % stride == first;
    double *stored = walk->table ? walk->table + row * size : nullptr;
    if (drawn && method != LOCKSTEP_SAG) add_row_gradient(problem, row, walk->w, spread * share, walk->g);
    if (method == LOCKSTEP_SVRG)
      add_row_gradient(problem, row, walk->snapshot, (1 - drawn * spread) * share, walk->g);
    for (int64_t j = 0; stored && method == LOCKSTEP_SAGA && j < size; j++)
      walk->g[j] += (1 - drawn * spread) * stored[j];
    if (drawn && stored)
      add_row_gradient(problem, row, walk->w, share, memset(stored, 0, (size_t)size * sizeof(double)));
    for (int64_t j = 0; stored && method == LOCKSTEP_SAG && j < size; j++) walk->g[j] += stored[j];
  }
}

/* Moves v[j] against its gradient, and returns the rate at which it did. */
static double descend(const struct walk *walk, int64_t j, double g) {
  const lockstep_options *options = walk->options;
  double beta1 = options->beta1;
  double beta2 = options->beta2;
  double k = (double)walk->k;
  double epsilon = options->epsilon > 0                  ? options->epsilon
                   : options->method == LOCKSTEP_ADAGRAD ? 1e-10
                                                         : 1e-8;
  double rate = walk->length;
  double *first = &walk->first[j];
  double *second = &walk->second[j];
  if (options->method == LOCKSTEP_ADAGRAD) {
    *second += g * g;
    rate /= sqrt(*second) + epsilon;
  } else if (options->method == LOCKSTEP_ADAM) {
    *first = beta1 * *first + (1 - beta1) * g;
    *second = beta2 * *second + (1 - beta2) * g * g;
    rate /= sqrt(*second / (1 - pow(beta2, k))) + epsilon;
    g = *first / (1 - pow(beta1, k));
  } else if (options->method == LOCKSTEP_ADAMAX) {
    *first = beta1 * *first + (1 - beta1) * g;
    *second = fmax(beta2 * *second, fabs(g) + epsilon);
    rate /= *second;
    g = *first / (1 - pow(beta1, k));
  } else if (options->momentum > 0) {
    *first = options->momentum * *first + g;
    g = options->nesterov ? g + options->momentum * *first : *first;
  }
  walk->v[j] -= rate * g;
  return rate;
}

static void take_step(const struct walk *walk) {
  const lockstep_options *options = walk->options;
  double *v = walk->v;
  double square = 0;
  for (int64_t j = 0; j < walk->problem->size; j++) {
    if (!is_coefficient(walk, j)) {
      if (!options->no_intercept) (void)descend(walk, j, walk->g[j]);
      continue;
    }
    double g = walk->g[j] / walk->deviation[j] + options->l2 * v[j];
    v[j] *= 1 - walk->length * options->weight_decay;
    double threshold = descend(walk, j, g) * options->l1;
    v[j] = copysign(fmax(fabs(v[j]) - threshold, 0), v[j]);
    square += v[j] * v[j];
  }
  for (int64_t j = 0; j < walk->problem->size; j++) {
    if (options->radius > 0 && is_coefficient(walk, j)) v[j] *= fmin(options->radius / sqrt(square), 1);
    walk->w[j] = v[j] / walk->deviation[j];
    walk->total[j] += walk->w[j];
  }
}

static int64_t steps_in_epoch(const struct walk *walk, int64_t epoch) {
  double batch = walk->options->method == LOCKSTEP_GD ? walk->problem->rows : (double)walk->options->batch;
  for (; epoch > 0; epoch--) batch = ceil(batch * walk->options->batch_growth);
  return (int64_t)ceil(walk->problem->rows / batch);
}

double *follow_recurrence(struct problem *problem, const lockstep_options *options) {
  int64_t size = problem->size;
  struct walk walk = {.problem = problem, .options = options};
  double **vectors[] = {&walk.deviation, &walk.w,      &walk.v,     &walk.g,
                        &walk.first,     &walk.second, &walk.total, &walk.snapshot};
  for (int i = 0; i < COUNT_OF(vectors); i++) *vectors[i] = problem_numbers(problem, size);
  if (options->method == LOCKSTEP_SAG || options->method == LOCKSTEP_SAGA)
    walk.table = problem_numbers(problem, problem->rows * size);
  for (int64_t j = 0; j < size; j++)
    walk.deviation[j] = options->standardize && is_coefficient(&walk, j)
                            ? column_deviation(problem, j / problem->outputs)
                            : 1;
  for (int64_t epoch = 0; epoch < options->epochs; epoch++) walk.horizon += steps_in_epoch(&walk, epoch);

  for (int64_t epoch = 0; epoch < options->epochs; epoch++) {
    memcpy(walk.snapshot, walk.w, (size_t)size * sizeof(double));
    int64_t steps = steps_in_epoch(&walk, epoch);
    for (int64_t step = 0; step < steps; step++) {
      walk.k++;
      walk.length = step_length(&walk);
      estimate_gradient(&walk, step, steps);
      take_step(&walk);
    }
  }
  for (int64_t j = 0; options->average && j < size; j++) walk.w[j] = walk.total[j] / (double)walk.k;
  return walk.w;
}
