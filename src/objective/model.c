#include "objective/model.h"

struct layers model_layers(const struct schema *schema, const int *hidden) {
  struct layers layers = {.widths = {schema->columns}};
  for (; layers.count < LOCKSTEP_MAX_HIDDEN && hidden[layers.count]; layers.count++)
    layers.widths[layers.count + 1] = hidden[layers.count];
  layers.widths[++layers.count] = schema_outputs(schema);
  return layers;
}

lockstep_model *model_create(const struct schema *schema, const int *hidden, lockstep_error *error) {
  struct pool pool = {};
  lockstep_model *model = pool_array(&pool, lockstep_model, 1, error);
  if (!model) return nullptr;
  model->pool = pool;
  model->layers = model_layers(schema, hidden);
  const struct layers *layers = &model->layers;
  model->parameters = pool_array(&model->pool, double, layer_start(layers, layers->count), error);
  if (model->parameters && schema_copy(&model->schema, schema, error)) return model;
  lockstep_model_free(model);
  return nullptr;
}

void lockstep_model_free(lockstep_model *model) {
  if (!model) return;
  pool_free(&model->schema.pool);
  pool_free(&model->pool);
}

lockstep_model_facts lockstep_model_describe(const lockstep_model *model) {
  const struct schema *schema = &model->schema;
  return (lockstep_model_facts){.loss = schema->loss,
                                .columns = schema->columns,
                                .outputs = schema_outputs(schema),
                                .column_names = (const char *const *)schema->names,
                                .classes = schema->class_count,
                                .class_values = schema->class_values,
                                .class_names = (const char *const *)schema->class_names,
                                .layers = model->layers.count,
                                .widths = model->layers.widths,
                                .l2 = model->l2,
                                .l1 = model->l1,
                                .radius = model->radius,
                                .stop = model->stop,
                                .objective = model->objective};
}

const double *lockstep_model_layer(const lockstep_model *model, int layer) {
  bool exists = layer >= 0 && layer < model->layers.count;
  return exists ? model->parameters + layer_start(&model->layers, layer) : nullptr;
}
