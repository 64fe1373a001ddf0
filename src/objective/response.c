#include "objective/response.h"

#include "base/parallel.h"
#include "base/rows.h"
#include "io/print.h"

#include <string.h>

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

/* The smaller probability is not one minus the larger, which would lose its digits. */
static void logistic_probabilities(double margin, double probabilities[2]) {
  double odds = exp(-fabs(margin));
  double likely = 1 / (1 + odds);
  probabilities[margin > 0] = likely;
  probabilities[!(margin > 0)] = odds * likely;
}

static void softmax_probabilities(const struct schema *schema, const double *margins, double *probabilities) {
  double top = margins[response_class(schema, margins)];
  double sum = 0;
  for (int32_t k = 0; k < schema->class_count; k++) sum += probabilities[k] = exp(margins[k] - top);
  for (int32_t k = 0; k < schema->class_count; k++) probabilities[k] /= sum;
}

void response_row(const struct schema *schema, lockstep_prediction kind, const double *margins,
                  double *values) {
  if (kind == LOCKSTEP_PREDICT_LABELS) {
    int32_t class = response_class(schema, margins);
    *values = schema->class_values ? schema->class_values[class] : class;
  } else if (kind == LOCKSTEP_PREDICT_MEANS) {
    *values = response_mean(schema->loss, *margins);
  } else if (kind == LOCKSTEP_PREDICT_MARGINS) {
    memcpy(values, margins, (size_t)schema_outputs(schema) * sizeof *values);
  } else if (schema->loss == LOCKSTEP_SOFTMAX) {
    softmax_probabilities(schema, margins, values);
  } else {
    logistic_probabilities(*margins, values);
  }
}

void response_values(const struct schema *schema, lockstep_prediction kind, const double *margins,
                     int64_t rows, double *values, int threads) {
  int64_t outputs = schema_outputs(schema);
  int64_t width = response_width(schema, kind);
#pragma omp parallel for num_threads(threads_for(threads, 8 * rows * outputs))
  for (int64_t row = 0; row < rows; row++)
    response_row(schema, kind, margins + row * outputs, values + row * width);
}

char **class_labels(const struct schema *schema, struct pool *pool, lockstep_error *error) {
  if (schema->class_names) return schema->class_names;
  char **labels = pool_array(pool, char *, schema->class_count, error);
  locale_t before = plain_numbers_begin();
  for (int32_t class = 0; labels && class < schema->class_count; class ++)
    labels[class] = pool_text(pool, number_text(schema->class_values[class]).text, error);
  plain_numbers_end(before);
  return labels;
}
