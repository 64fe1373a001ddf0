#include "support/requests.h"

#include "base/permutation.h"
#include "device/device.h"

#include <string.h>

enum output {
  DERIVATIVES = 1,
  MARGINS = 2,
  CURVATURES = 4,
  GRADIENT = 8,
  SQUARES = 16,
  SUMS = 32,
  EVERYTHING = 63,
  IN_PLACE = 64 /* the derivatives replace the baseline */
};

void evaluate_on_device(void *device, const struct request *request) {
  lockstep_error error = {};
  device_evaluate(device, request, &error);
  assert_no_error(&error);
}

void gram_on_device(void *device, const struct gram_request *request) {
  lockstep_error error = {};
  ((struct device *)device)->operations->gram(device, request, &error);
  assert_no_error(&error);
}

struct selection scattered_rows(struct problem *problem) {
  int32_t *list = (int32_t *)problem_numbers(problem, problem->rows);
  struct permutation order = permutation_of(problem->rows, problem->seed);
  int32_t count = 0;
  for (int32_t i = 0; i < problem->rows; i++) {
    list[count] = (int32_t)permuted(&order, i);
    count += i % 5 != 0 || list[count] == problem->rows - 1;
  }
  return (struct selection){.list = list, .count = count};
}

/* Outputs start as rubbish, which the answer must replace, except in rows that were not asked about. */
static double *rubbish(struct problem *problem, bool wanted, int64_t count) {
  double *numbers = wanted ? problem_numbers(problem, count) : nullptr;
  for (int64_t i = 0; wanted && i < count; i++) numbers[i] = 0.25 + (double)(i % 3);
  return numbers;
}

static struct request with_outputs(struct problem *problem, struct request request, int wanted) {
  int64_t entries = (int64_t)request.rows.count * problem->outputs;
  request.derivatives = rubbish(problem, wanted & DERIVATIVES, (int64_t)problem->rows * problem->outputs);
  request.margins = rubbish(problem, wanted & MARGINS, entries);
  request.curvatures = rubbish(problem, wanted & CURVATURES, entries);
  request.couplings = rubbish(problem, wanted & CURVATURES && request.loss.kind == LOCKSTEP_SOFTMAX, entries);
  request.gradient = rubbish(problem, wanted & GRADIENT, problem->size);
  request.squares = rubbish(problem, wanted & SQUARES, problem->size - problem->outputs);
  request.sums = (struct sums *)rubbish(problem, wanted & SUMS, 3);
  if (wanted & IN_PLACE) request.baseline = request.derivatives;
  return request;
}

static void answer_row(const struct problem *problem, const struct request *request, int32_t position) {
  int64_t outputs = problem->outputs;
  int32_t row = selected_row(&request->rows, position);
  bool counts = !request->mask.folds || request->mask.chosen >> request->mask.folds[row] & 1;
  double weight = counts ? row_weight(problem, row) : 0;
  struct plain_row terms = {};
  if (request->parameters) terms = plain_row(problem, row, request->parameters);
  double unused_offset =
      request->loss.kind == LOCKSTEP_LOSS_AUTO && problem->offsets ? problem->offsets[row] : 0;
  for (int64_t k = 0; k < outputs; k++) {
    int64_t at = position * outputs + k;
    double derivative = request->multipliers ? request->multipliers[at] : weight * terms.derivatives[k];
    double excess = derivative - (request->baseline ? request->baseline[row * outputs + k] : 0);
    if (request->derivatives) request->derivatives[row * outputs + k] = derivative;
    if (request->margins) request->margins[at] = terms.margins[k] - unused_offset;
    if (request->curvatures) request->curvatures[at] = weight * terms.curvatures[k];
    if (request->couplings) request->couplings[at] = sqrt(weight) * terms.probabilities[k];
    for (int64_t j = 0; request->gradient && j <= problem->columns; j++) {
      double x = row_entry(problem, row, j);
      request->gradient[j * outputs + k] += x * excess;
      if (request->squares && j < problem->columns) request->squares[j * outputs + k] += x * x * excess;
    }
  }
  if (!request->sums) return;
  request->sums->loss += weight * terms.loss;
  request->sums->correct += weight * terms.correct;
  request->sums->weight += weight;
}

static void check(struct problem *problem, const struct answerer *answerer, struct request request,
                  int wanted) {
  struct request got = with_outputs(problem, request, wanted);
  struct request truth = with_outputs(problem, request, wanted);
  int64_t coefficients = problem->size - problem->outputs;
  if (truth.gradient) memset(truth.gradient, 0, (size_t)problem->size * sizeof(double));
  if (truth.squares) memset(truth.squares, 0, (size_t)coefficients * sizeof(double));
  if (truth.sums) *truth.sums = (struct sums){};
  for (int32_t position = 0; position < truth.rows.count; position++) answer_row(problem, &truth, position);
  answerer->evaluate(answerer->context, &got);

  double rounding = rounding_of(answerer->precision);
  int64_t entries = (int64_t)got.rows.count * problem->outputs;
  if (got.margins) assert_all_close(got.margins, truth.margins, entries, rounding);
  if (got.derivatives)
    assert_all_close(got.derivatives, truth.derivatives, (int64_t)problem->rows * problem->outputs, rounding);
  if (got.curvatures) assert_all_close(got.curvatures, truth.curvatures, entries, rounding);
  if (got.couplings) assert_all_close(got.couplings, truth.couplings, entries, rounding);
  if (got.gradient) assert_all_close(got.gradient, truth.gradient, problem->size, rounding);
  if (got.squares) assert_all_close(got.squares, truth.squares, coefficients, rounding);
  if (got.sums) assert_all_close((double *)got.sums, (double *)truth.sums, 3, rounding);
}

void check_requests(struct problem *problem, const struct answerer *answerer) {
  int64_t entries = (int64_t)problem->rows * problem->outputs;
  struct request request = {.rows = {.count = problem->rows},
                            .loss = problem->loss,
                            .outputs = problem->outputs,
                            .precision = answerer->precision,
                            .parameters = problem_noise(problem, problem->size, 1, 1)};
  check(problem, answerer, request, EVERYTHING);
  check(problem, answerer, request, GRADIENT | SUMS);
  request.rows = (struct selection){.first = problem->rows / 3, .count = problem->rows / 2};
  check(problem, answerer, request, SUMS);
  request.baseline = problem_noise(problem, entries, 1, 2);
  check(problem, answerer, request, GRADIENT);
  request.rows.count = 0;
  check(problem, answerer, request, EVERYTHING);

  uint8_t *folds = (uint8_t *)problem_numbers(problem, problem->rows);
  for (int32_t row = 0; row < problem->rows; row++) folds[row] = (uint8_t)(row * 29 % 64);
  request.mask = (struct fold_mask){folds, 0xbdef7bdef7bdef7bU};
  request.rows = scattered_rows(problem);
  check(problem, answerer, request, EVERYTHING | IN_PLACE);
  request.baseline = nullptr;
  struct request step = request;
  step.rows.count = (int32_t)least(step.rows.count, 99);
  check(problem, answerer, step, GRADIENT);
  check(problem, answerer, step, GRADIENT | DERIVATIVES | IN_PLACE);
  step.rows.count = 1;
  for (int32_t left = (int32_t)least(request.rows.count, 4); left > 0; left--, step.rows.list++)
    check(problem, answerer, step, left % 2 ? GRADIENT : GRADIENT | DERIVATIVES | IN_PLACE);

  request.mask = (struct fold_mask){};
  request.loss.kind = LOCKSTEP_LOSS_AUTO;
  check(problem, answerer, request, MARGINS);
  request.parameters = nullptr;
  request.multipliers = problem_noise(problem, entries, 1, 3);
  check(problem, answerer, request, GRADIENT | SQUARES);
}

static void check_gram(struct problem *problem, const struct answerer *answerer,
                       struct gram_request request) {
  int64_t outputs = request.outputs;
  int64_t size = (request.column_count + 1) * outputs;
  double *truth = problem_numbers(problem, size * size);
  double *z = problem_numbers(problem, size);
  for (int32_t position = 0; position < request.rows.count; position++) {
    int32_t row = selected_row(&request.rows, position);
    for (int64_t i = 0; i < size; i++) {
      int64_t j = i / outputs;
      z[i] = request.multipliers[position * outputs + i % outputs];
      if (j < request.column_count)
        z[i] *= row_entry(problem, row, request.columns ? request.columns[j] : j) - request.centre[j];
      for (int64_t m = 0; m <= i; m++) truth[i * size + m] += z[i] * z[m];
    }
  }
  request.gram = rubbish(problem, true, size * size);
  answerer->gram(answerer->context, &request);
  for (int64_t i = 0; i < size; i++)
    for (int64_t m = i + 1; m < size; m++) request.gram[i * size + m] = 0;
  assert_all_close(request.gram, truth, size * size, rounding_of(answerer->precision));
}

void check_grams(struct problem *problem, const struct answerer *answerer) {
  struct gram_request request = {.rows = {.first = 1, .count = problem->rows - 1},
                                 .multipliers =
                                     problem_noise(problem, (int64_t)problem->rows * problem->outputs, 1, 4),
                                 .outputs = problem->outputs,
                                 .column_count = problem->columns,
                                 .centre = problem_noise(problem, problem->columns, 0.2, 5),
                                 .precision = answerer->precision};
  check_gram(problem, answerer, request);
  int32_t *columns = (int32_t *)problem_numbers(problem, problem->columns);
  request.columns = columns;
  request.column_count = 0;
  for (int32_t j = (problem->columns - 1) % 3; j < problem->columns; j += 3)
    columns[request.column_count++] = j;
  request.rows = scattered_rows(problem);
  check_gram(problem, answerer, request);
}

struct column_list *list_of(struct pool *pool, const struct touched *touched, const int32_t *columns,
                            const double *values, int32_t count) {
  lockstep_error error = {};
  struct touched whole = *touched;
  whole.buckets = 1;
  struct column_list *unsorted = pool_take(pool, list_bytes(&whole, count), 1, &error);
  struct column_list *list = pool_take(pool, list_bytes(touched, count), 1, &error);
  assert_no_error(&error);
  unsorted->count = count;
  memcpy(listed_columns(&whole, unsorted), columns, (size_t)count * sizeof *columns);
  memcpy(listed_values(&whole, unsorted), values, (size_t)count * (size_t)touched->outputs * sizeof *values);
  list_sort(touched, unsorted, list);
  return list;
}

int64_t add_touched(const struct touched *touched, int32_t columns, double *gradient) {
  int64_t outputs = touched->outputs;
  int64_t entries = 0;
  for (struct column_list *list = touched->lists; list; list = list->next) {
    const row_block values = {.precision = touched->precision, .values = listed_values(touched, list)};
    for (int32_t slot = 0; slot < touched->common.count; slot++)
      gradient[touched->common.columns[slot]] +=
          number_at(listed_common_sums(touched, list), touched->precision, slot);
    for (int32_t bucket = 0; bucket < touched->buckets; bucket++)
      for (int32_t entry = list->starts[bucket]; entry < list->starts[bucket + 1]; entry++, entries++) {
        int32_t column = listed_columns(touched, list)[entry];
        assert_int_equal(bucket_of(column, touched->buckets), bucket);
        for (int64_t k = 0; k < outputs; k++)
          gradient[column * outputs + k] += row_value(&values, entry * outputs + k);
      }
  }
  for (int64_t k = 0; k < outputs; k++) gradient[columns * outputs + k] += touched->intercepts[k];
  return entries;
}

struct update drawn_update(struct problem *problem, enum rule rule, int64_t count) {
  double *state = problem_noise(problem, 4 * count, 1, 1);
  double *penalty = problem_noise(problem, count, 0.3, 2);
  double *scale = problem_numbers(problem, count);
  for (int64_t j = 0; j < count; j++) {
    state[2 * count + j] *= state[2 * count + j];
    penalty[j] = exp(penalty[j]);
    scale[j] = 1 / penalty[j];
  }
  return (struct update){.rule = rule,
                         .count = count,
                         .parameters = state,
                         .gradient = problem_noise(problem, count, 1, 3),
                         .penalty = penalty,
                         .scale = scale,
                         .first = state + count,
                         .second = state + 2 * count,
                         .total = state + 3 * count,
                         .length = 0.2,
                         .gradient_factor = 0.7,
                         .l2 = 0.1,
                         .l1 = 0.6,
                         .beta1 = 0.8,
                         .beta2 = 0.95,
                         .epsilon = 0.01,
                         .weight_decay = 0.3,
                         .first_correction = 1.5,
                         .second_correction = 2.5,
                         .lookahead = (double)(count % 2),
                         .absorb = 0.05};
}
