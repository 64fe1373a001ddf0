#include "objective/response.h"

#include "base/parallel.h"
#include "base/rows.h"
#include "io/print.h"

#include <string.h>

constexpr int AT_ONCE = 1024; /* margins */

int32_t response_class(const struct schema *schema, const double *margins) {
  if (schema->loss != LOCKSTEP_SOFTMAX) return margins[0] > 0;
  int32_t best = 0;
  for (int32_t k = 1; k < schema->class_count; k++)
    if (margins[k] > margins[best]) best = k;
  return best;
}

int32_t response_width(const struct schema *schema, lockstep_prediction kind) {
  bool classifies = loss_classifies(schema->loss);
  switch (kind) {
  case LOCKSTEP_PREDICT_LABELS: return classifies;
  case LOCKSTEP_PREDICT_PROBABILITIES:
    return classifies && schema->loss != LOCKSTEP_SQUARED_HINGE ? schema->class_count : 0;
  case LOCKSTEP_PREDICT_MEANS: return !classifies;
  case LOCKSTEP_PREDICT_MARGINS: return schema_outputs(schema);
  default: return 0;
  }
}

struct responder responder_for(const struct schema *schema, int threads, lockstep_error *error) {
  return (struct responder){schema, kernels_at((int)greatest(kernels_level(error), 0))->wide, threads};
}

static void softmax_probabilities(const struct responder *responder, const double *margins, int64_t rows,
                                  double *restrict probabilities) {
  int64_t classes = responder->schema->class_count;
  for (int64_t first = 0; first < rows * classes; first += classes) {
    double top = margins[first];
    for (int64_t k = first; k < first + classes; k++) top = margins[k] > top ? margins[k] : top;
    for (int64_t k = first; k < first + classes; k++) probabilities[k] = margins[k] - top;
  }
  responder->kernels->exponentiate(probabilities, rows * classes);
  for (int64_t first = 0; first < rows * classes; first += classes) {
    double sum = 0;
    for (int64_t k = first; k < first + classes; k++) sum += probabilities[k];
    for (int64_t k = first; k < first + classes; k++) probabilities[k] /= sum;
  }
}

static void respond(const struct responder *responder, lockstep_prediction kind, const double *margins,
                    int64_t rows, double *values) {
  const struct schema *schema = responder->schema;
  int64_t outputs = schema_outputs(schema);
  if (kind == LOCKSTEP_PREDICT_LABELS) {
    for (int64_t row = 0; row < rows; row++) {
      int32_t class = response_class(schema, margins + row * outputs);
      values[row] = schema->class_values ? schema->class_values[class] : class;
    }
  } else if (kind == LOCKSTEP_PREDICT_PROBABILITIES && schema->loss == LOCKSTEP_SOFTMAX) {
    softmax_probabilities(responder, margins, rows, values);
  } else if (kind == LOCKSTEP_PREDICT_PROBABILITIES) {
    responder->kernels->logistic(margins, rows, values);
  } else {
    memcpy(values, margins, (size_t)(rows * outputs) * sizeof *values);
    if (kind == LOCKSTEP_PREDICT_MEANS && schema->loss == LOCKSTEP_POISSON)
      responder->kernels->exponentiate(values, rows);
  }
}

void response_values(struct responder responder, lockstep_prediction kind, const double *margins,
                     int64_t rows, double *values) {
  int64_t outputs = schema_outputs(responder.schema);
  int64_t width = response_width(responder.schema, kind);
  int64_t step = divide_up(AT_ONCE, outputs);
#pragma omp parallel for num_threads(threads_for(responder.threads, 4 * rows * outputs))
  for (int64_t row = 0; row < rows; row += step)
    respond(&responder, kind, margins + row * outputs, least(step, rows - row), values + row * width);
}

char **class_labels(const struct schema *schema, struct pool *pool, lockstep_error *error) {
  if (schema->class_names) return schema->class_names;
  char **labels = pool_array(pool, char *, schema->class_count, error);
  locale_t before = plain_numbers_begin();
  for (int32_t class = 0; labels && class < schema->class_count; ++class)
    labels[class] = pool_text(pool, number_text(schema->class_values[class]).text, error);
  plain_numbers_end(before);
  return labels;
}
