#include "support/models.h"

#include "base/random.h"
#include "support/test.h"

lockstep_model *seeded_model(const struct schema *schema, const int *hidden) {
  lockstep_error error = {};
  lockstep_model *model = model_create(schema, hidden, &error);
  assert_no_error(&error);
  for (int64_t index = 0; index < layer_start(&model->layers, model->layers.count); index++)
    model->parameters[index] = random_normal(7, (uint64_t)index) / 2;
  model->l2 = 0.25;
  model->l1 = 0.125;
  model->radius = 3;
  model->delta = 0.75;
  model->intercept = model->standardize = true;
  model->rows = 5000000000;
  model->method = LOCKSTEP_SAGA;
  model->stop = LOCKSTEP_CONVERGED;
  model->evidence = LOCKSTEP_NEWTON_DECREMENT;
  model->objective = 0.1;
  return model;
}

static void assert_same_words(char *const *first, char *const *second, int32_t count) {
  assert_int_equal(!first, !second);
  for (int32_t index = 0; first && second && index < count; index++)
    assert_string_equal(first[index], second[index]);
}

static void assert_same_schema(const struct schema *first, const struct schema *second) {
  assert_true(first->loss == second->loss && first->columns == second->columns &&
              first->class_count == second->class_count);
  assert_same_words(first->names, second->names, first->columns);
  assert_same_words(first->class_names, second->class_names, first->class_count);
  assert_same_words(first->recipe ? &first->recipe : nullptr, second->recipe ? &second->recipe : nullptr, 1);
  assert_int_equal(!first->class_values, !second->class_values);
  if (first->class_values)
    assert_memory_equal(first->class_values, second->class_values,
                        (size_t)first->class_count * sizeof(double));
}

void assert_same_model(const lockstep_model *first, const lockstep_model *second) {
  assert_same_schema(&first->schema, &second->schema);
  assert_memory_equal(&first->layers, &second->layers, sizeof first->layers);
  assert_memory_equal(first->parameters, second->parameters,
                      (size_t)layer_start(&first->layers, first->layers.count) * sizeof(double));
  assert_true(first->l2 == second->l2 && first->l1 == second->l1 && first->radius == second->radius &&
              first->delta == second->delta);
  assert_true(first->intercept == second->intercept && first->standardize == second->standardize &&
              first->rows == second->rows);
  assert_true(first->method == second->method && first->stop == second->stop &&
              first->evidence == second->evidence);
  assert_true(first->objective == second->objective);
}
