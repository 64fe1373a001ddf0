#include "support/problem.h"

#include "base/random.h"

#include <string.h>

static void *take(struct problem *problem, int64_t count, size_t size) {
  lockstep_error error = {};
  void *memory = pool_take(&problem->pool, count, size, &error);
  assert_non_null(memory);
  return memory;
}

double *problem_numbers(struct problem *problem, int64_t count) {
  return take(problem, count, sizeof(double));
}

double *problem_noise(struct problem *problem, int64_t count, double deviation, uint64_t key) {
  double *numbers = problem_numbers(problem, count);
  key = random_bits(problem->seed, key);
  for (int64_t i = 0; i < count; i++) numbers[i] = (float)(deviation * random_normal(key, (uint64_t)i));
  return numbers;
}

static double draw_label(const struct problem *problem, int32_t row, const double *truth) {
  struct plain_row terms = plain_row(problem, row, truth);
  uint64_t key = random_bits(random_bits(problem->seed, 100), (uint64_t)row);
  int best = 0;
  for (int k = 0; k < problem->outputs; k++) {
    terms.margins[k] += random_normal(key, (uint64_t)k);
    if (terms.margins[k] > terms.margins[best]) best = k;
  }
  switch (problem->loss.kind) {
  case LOCKSTEP_SOFTMAX: return row < problem->outputs ? row : best;
  case LOCKSTEP_POISSON: return floor(exp(fmin(terms.margins[0], 4) / 2));
  case LOCKSTEP_SQUARED:
  case LOCKSTEP_HUBER: return (float)terms.margins[0];
  default: return row < 2 ? row : terms.margins[0] > 0;
  }
}

void problem_draw(struct problem *problem) {
  problem->outputs = (int32_t)greatest(problem->outputs, 1);
  assert_true(problem->outputs <= MOST_OUTPUTS);
  if (problem->loss.delta == 0) problem->loss.delta = 1;
  problem->size = ((int64_t)problem->columns + 1) * problem->outputs;
  int64_t values = (int64_t)problem->rows * problem->columns;
  problem->x = problem_numbers(problem, values);
  double deviation = 1 / sqrt(fmax(problem->columns * (1 - problem->zeros), 1));
  uint64_t key = random_bits(problem->seed, 101);
  for (int64_t i = 0; i < values; i++) {
    if (random_uniform(key + 1, (uint64_t)i) < problem->zeros) continue;
    double size = problem->uneven ? 0.5 + 0.5 * (double)(i % problem->columns % 4) : 1;
    problem->x[i] = (float)(size * deviation * (0.3 + random_normal(key, (uint64_t)i)));
  }
  if (problem->offset) problem->offsets = problem_noise(problem, problem->rows, 0.3, 102);
  if (problem->weighted) problem->weights = problem_noise(problem, problem->rows, 0.5, 103);
  for (int32_t row = 0; problem->weighted && row < problem->rows; row++)
    problem->weights[row] = row >= problem->outputs && row % 7 == 5 ? 0 : (float)exp(problem->weights[row]);
  const double *truth = problem_noise(problem, problem->size, 1, 104);
  problem->labels = problem_numbers(problem, problem->rows);
  for (int32_t row = 0; row < problem->rows; row++) problem->labels[row] = draw_label(problem, row, truth);
}

lockstep_rows problem_rows(struct problem *problem, int64_t first, int64_t end, bool sparse,
                           lockstep_precision precision) {
  int32_t columns = problem->columns;
  int64_t room = 0;
  for (int64_t i = first * columns; i < end * columns; i++) room += !sparse || problem->x[i] != 0;
  void *values = take(problem, room, precision_bytes(precision));
  int32_t *indices = take(problem, room, sizeof *indices);
  int64_t *starts = take(problem, end - first + 1, sizeof *starts);
  int64_t count = 0;
  for (int64_t row = first; row < end; starts[++row - first] = count)
    for (int32_t j = 0; j < columns; j++) {
      int32_t column = sparse && row % 2 ? columns - 1 - j : j;
      double value = row_entry(problem, row, column);
      if (sparse && value == 0) continue;
      if (precision == LOCKSTEP_F32)
        ((float *)values)[count] = (float)value;
      else
        ((double *)values)[count] = value;
      indices[count++] = column;
    }
  return (lockstep_rows){.count = end - first,
                         .columns = columns,
                         .precision = precision,
                         .values = values,
                         .starts = sparse ? starts : nullptr,
                         .indices = sparse ? indices : nullptr,
                         .labels = problem->labels + first,
                         .weights = problem->weights ? problem->weights + first : nullptr,
                         .offsets = problem->offsets ? problem->offsets + first : nullptr};
}

double total_weight(const struct problem *problem) {
  double total = 0;
  for (int32_t row = 0; row < problem->rows; row++) total += row_weight(problem, row);
  return total;
}

double column_deviation(const struct problem *problem, int64_t column) {
  long double mean = 0;
  long double variance = 0;
  long double total = total_weight(problem);
  for (int64_t i = 0; i < problem->rows; i++)
    mean += row_weight(problem, i) * (long double)row_entry(problem, i, column) / total;
  for (int64_t i = 0; i < problem->rows; i++)
    variance += row_weight(problem, i) * powl(row_entry(problem, i, column) - mean, 2) / total;
  return variance > 1e-30 * mean * mean ? (double)sqrtl(variance) : 1;
}

static void apply_softmax(struct plain_row *terms, int classes, int label) {
  int winner = 0;
  for (int k = 1; k < classes; k++)
    if (terms->margins[k] > terms->margins[winner]) winner = k;
  double sum = 0;
  for (int k = 0; k < classes; k++) sum += exp(terms->margins[k] - terms->margins[winner]);
  for (int k = 0; k < classes; k++) {
    double probability = terms->probabilities[k] = exp(terms->margins[k] - terms->margins[winner]) / sum;
    terms->derivatives[k] = probability - (k == label);
    terms->curvatures[k] = probability * (1 - probability);
  }
  terms->loss = terms->margins[winner] - terms->margins[label] + log(sum);
  terms->correct = winner == label;
}

static void set_terms(struct plain_row *terms, double loss, double derivative, double curvature) {
  terms->loss = loss;
  terms->derivatives[0] = derivative;
  terms->curvatures[0] = curvature;
}

static void apply_scalar_loss(struct plain_row *terms, const struct loss *loss, double y) {
  double z = terms->margins[0];
  double t = 2 * y - 1;
  double p = 1 / (1 + exp(-z));
  double shortfall = fmax(0, 1 - t * z);
  double delta = loss->delta;
  if (loss->kind == LOCKSTEP_LOGISTIC)
    set_terms(terms, fmax(z, 0) + log1p(exp(-fabs(z))) - y * z, p - y, p * (1 - p));
  else if (loss->kind == LOCKSTEP_SQUARED_HINGE)
    set_terms(terms, shortfall * shortfall, -2 * t * shortfall,
              shortfall > 0 ? 2 : 2 * loss->softening / fmax(loss->softening + pow(t * z - 1, 2), 1e-300));
  else if (loss->kind == LOCKSTEP_POISSON)
    set_terms(terms, exp(z) - y * z + (y > 0 ? y * log(y) : 0) - y, exp(z) - y, exp(z));
  else if (loss->kind == LOCKSTEP_HUBER && fabs(z - y) > delta)
    set_terms(terms, delta * (fabs(z - y) - delta / 2), copysign(delta, z - y),
              loss->softening * delta / fabs(z - y));
  else
    set_terms(terms, (z - y) * (z - y) / 2, z - y, 1);
  terms->correct = loss_classifies(loss->kind) && (z > 0) == (y > 0);
}

struct plain_row plain_row(const struct problem *problem, int64_t row, const double *point) {
  struct plain_row terms = {};
  for (int k = 0; k < problem->outputs; k++) {
    terms.margins[k] = problem->offsets ? problem->offsets[row] : 0;
    for (int64_t j = 0; j <= problem->columns; j++)
      terms.margins[k] += row_entry(problem, row, j) * point[j * problem->outputs + k];
  }
  if (problem->loss.kind == LOCKSTEP_SOFTMAX)
    apply_softmax(&terms, problem->outputs, (int)problem->labels[row]);
  else
    apply_scalar_loss(&terms, &problem->loss, problem->labels[row]);
  return terms;
}

void add_row_gradient(const struct problem *problem, int64_t row, const double *point, double factor,
                      double *gradient) {
  struct plain_row terms = plain_row(problem, row, point);
  factor *= row_weight(problem, row);
  for (int64_t j = 0; j <= problem->columns; j++)
    for (int k = 0; k < problem->outputs; k++)
      gradient[j * problem->outputs + k] += factor * row_entry(problem, row, j) * terms.derivatives[k];
}

double plain_objective(const struct problem *problem, double l2, const double *point, double *gradient) {
  double share = 1 / total_weight(problem);
  double value = 0;
  for (int64_t j = 0; j < problem->size; j++) {
    double ridge = j < problem->size - problem->outputs ? l2 : 0;
    value += ridge / 2 * point[j] * point[j];
    if (gradient) gradient[j] = ridge * point[j];
  }
  for (int32_t row = 0; row < problem->rows; row++) {
    value += share * row_weight(problem, row) * plain_row(problem, row, point).loss;
    if (gradient) add_row_gradient(problem, row, point, share, gradient);
  }
  return value;
}

static char description[400];

void describe_case(const char *format, ...) {
  va_list arguments;
  va_start(arguments, format);
  (void)vsnprintf(description, sizeof description, format, arguments);
  va_end(arguments);
}

const char *described_case() { return description; }

void check_all_close(const double *values, const double *truths, int64_t count, double tolerance,
                     const char *file, int line) {
  double size = 1;
  for (int64_t i = 0; i < count; i++) size = fmax(size, fabs(truths[i]));
  for (int64_t i = 0; i < count; i++) {
    if (isfinite(size) && fabs(values[i] - truths[i]) <= tolerance * size) continue;
    print_error("%s:%d: %s: element %lld is %.17g, not %.17g to within %g\n", file, line, description,
                (long long)i, values[i], truths[i], tolerance * size);
    _fail(file, line);
  }
}
