#include "api/inspect/describe.h"
#include "base/names.h"
#include "base/numbers.h"
#include "io/print.h"
#include "objective/response.h"

#include <inttypes.h>
#include <jansson.h>

struct list column_list(const struct schema *schema, const char *key) {
  json_t *recipe = schema->recipe && !schema->names ? json_loads(schema->recipe, 0, nullptr) : nullptr;
  const json_t *first = json_object_get(recipe, "index_base");
  if (!first) first = json_object_get(json_array_get(json_object_get(recipe, "x"), 0), "column");
  struct list list = {key, schema->names, .first = json_integer_value(first)};
  json_decref(recipe);
  return list;
}

static void describe_problem(struct report *report, const lockstep_model *model) {
  const struct schema *schema = &model->schema;
  report_text(report, "kind", "model");
  report_text(report, "loss", loss_names[schema->loss]);
  if (schema->loss == LOCKSTEP_HUBER) report_number(report, "delta", model->delta);
  report_number(report, "rows", (double)model->rows);
  report_number(report, "columns", schema->columns);
  if (schema->class_count) report_list(report, class_list(schema, "classes"), schema->class_count);
  double hidden[LOCKSTEP_MAX_HIDDEN];
  for (int layer = 1; layer < model->layers.count; layer++) hidden[layer - 1] = model->layers.widths[layer];
  if (model->layers.count > 1)
    report_list(report, (struct list){"hidden", .numbers = hidden}, model->layers.count - 1);
  report_number(report, "l2", model->l2);
  report_number(report, "l1", model->l1);
  if (model->radius > 0) report_number(report, "radius", model->radius);
  report_flag(report, "fit_intercept", model->intercept);
  report_flag(report, "standardize", model->standardize);
  report_text(report, "method", method_names[model->method]);
  report_text(report, "stop", stop_names[model->stop]);
  report_text(report, "evidence", evidence_names[model->evidence]);
  report_number(report, "objective", model->objective);
  report_number(report, "parameters", (double)layer_start(&model->layers, model->layers.count));
}

/* Fills `places` with where the largest magnitudes are, largest first, and returns how many. */
static int find_largest(const double *values, int64_t count, int64_t places[REPORT_SHOWN + 1]) {
  int found = 0;
  for (int64_t place = 0; place < count; place++) {
    if (values[place] == 0) continue;
    int slot = found;
    for (; slot > 0 && fabs(values[places[slot - 1]]) < fabs(values[place]); slot--)
      places[slot] = places[slot - 1];
    places[slot] = place;
    found += found < REPORT_SHOWN;
  }
  return found;
}

static void show_coefficients(struct report *report, const lockstep_model *model, lockstep_error *error) {
  const struct schema *schema = &model->schema;
  int64_t outputs = schema_outputs(schema);
  int64_t count = schema->columns * outputs;
  int64_t places[REPORT_SHOWN + 1];
  for (int row = 0; row < REPORT_SHOWN; row++) places[row] = row;
  int rows = count <= REPORT_SHOWN ? (int)count : find_largest(model->parameters, count, places);
  struct pool pool = {};
  char **labels = class_labels(schema, &pool, error);
  int64_t first = column_list(schema, "").first;
  char *names[REPORT_SHOWN];
  char *classes[REPORT_SHOWN];
  double numbers[REPORT_SHOWN];
  double values[REPORT_SHOWN];
  for (int row = 0; row < rows && !failed(error); row++) {
    int64_t column = places[row] / outputs;
    names[row] = schema->names ? schema->names[column] : nullptr;
    numbers[row] = (double)(first + column);
    classes[row] = outputs > 1 ? labels[places[row] % outputs] : nullptr;
    values[row] = model->parameters[places[row]];
  }
  struct list table[] = {{"column", schema->names ? names : nullptr, .numbers = numbers},
                         {"coefficient", .numbers = values},
                         {"class", .texts = classes}};
  if (!failed(error))
    report_table(report,
                 count <= REPORT_SHOWN ? "coefficients" : "largest coefficients (--coefficients lists all)",
                 table, outputs > 1 ? 3 : 2, rows);
  pool_free(&pool);
}

void describe_model(struct report *report, const lockstep_model *model, lockstep_error *error) {
  describe_problem(report, model);
  const struct schema *schema = &model->schema;
  if (report->json) report_list(report, column_list(schema, "column_names"), schema->columns);
  if (model->layers.count > 1) return;
  int64_t outputs = schema_outputs(schema);
  int64_t nonzeros = 0;
  for (int64_t place = 0; place < schema->columns * outputs; place++)
    nonzeros += model->parameters[place] != 0;
  report_number(report, "nonzeros", (double)nonzeros);
  report_list(report, (struct list){"intercept", .numbers = model->parameters + schema->columns * outputs},
              outputs);
  if (report->json)
    report_transposed(report, "coef", model->parameters, outputs, schema->columns);
  else
    show_coefficients(report, model, error);
}

static void print_values(FILE *file, const double *values, int32_t count) {
  for (int32_t index = 0; index < count; index++) (void)fprintf(file, ",%.17g", values[index]);
  (void)putc('\n', file);
}

void print_coefficients(FILE *file, const lockstep_model *model, lockstep_error *error) {
  if (model->layers.count > 1) {
    (void)refuse(error,
                 "a network has no coefficient for each column; its layers are arrays in the model file");
    return;
  }
  const struct schema *schema = &model->schema;
  int32_t outputs = schema_outputs(schema);
  struct pool pool = {};
  char **labels = class_labels(schema, &pool, error);
  (void)fputs(outputs > 1 ? "column" : "column,coefficient", file);
  for (int32_t class = 0; outputs > 1 && class < outputs && !failed(error); ++class) {
    (void)putc(',', file);
    print_field(file, "coefficient_", labels[class]);
  }
  pool_free(&pool);
  (void)fputs("\n(intercept)", file);
  print_values(file, model->parameters + (int64_t)schema->columns * outputs, outputs);
  int64_t first = column_list(schema, "").first;
  for (int64_t column = 0; column < schema->columns; column++) {
    if (schema->names)
      print_field(file, "", schema->names[column]);
    else
      (void)fprintf(file, "%" PRId64, first + column);
    print_values(file, model->parameters + column * outputs, outputs);
  }
}
