#include "objective/model_file.h"

#include "base/names.h"
#include "base/numbers.h"
#include "base/rows.h"
#include "data/share.h"
#include "io/store.h"

#include <math.h>
#include <stdio.h>

static const struct store_format FORMAT = {.kind = MODEL_KIND, .version = 1};

struct array_name {
  char text[32];
};

/* The last layer is at the root, as a linear model's only one is. */
static struct array_name array_name(int layer, int layer_count, const char *leaf) {
  struct array_name name;
  if (layer == layer_count - 1)
    (void)snprintf(name.text, sizeof name.text, "%s", leaf);
  else
    (void)snprintf(name.text, sizeof name.text, "hidden/%d/%s", layer, leaf);
  return name;
}

static bool finite_parameters(const lockstep_model *model) {
  int64_t count = layer_start(&model->layers, model->layers.count);
  for (int64_t index = 0; index < count; index++)
    if (!isfinite(model->parameters[index])) return false;
  return true;
}

/* Memory has [inputs][outputs] and the file [outputs][inputs], so coefficients are transposed on their way, a
 * band of outputs at a time. It spans a cache line of memory, and several of the file's chunks. */
static int64_t band_height(int64_t inputs, int64_t outputs) {
  return least(greatest(8, (1 << 17) / inputs), outputs);
}

/* ---- Saving ---- */

static void save_layer(struct store *store, const lockstep_model *model, int layer) {
  int64_t inputs = model->layers.widths[layer];
  int64_t outputs = model->layers.widths[layer + 1];
  const double *values = lockstep_model_layer(model, layer);
  struct array_name coef = array_name(layer, model->layers.count, "coef");
  struct pool pool = {};
  int64_t height = band_height(inputs, outputs);
  double *band = pool_array(&pool, double, height *inputs, store->error);
  store_define(store, coef.text, (struct store_shape){.rows = outputs, .width = inputs});
  for (int64_t first = 0; first < outputs && !failed(store->error); first += height) {
    int64_t rows = least(height, outputs - first);
    for (int64_t input = 0; input < inputs; input++)
      for (int64_t row = 0; row < rows; row++)
        band[row * inputs + input] = values[input * outputs + first + row];
    store_write(store, coef.text, first, rows, band);
  }
  pool_free(&pool);
  store_put(store, array_name(layer, model->layers.count, "intercept").text,
            (struct store_shape){.rows = outputs}, values + inputs * outputs);
}

void classes_save(struct store *store, const struct schema *schema) {
  if (schema->class_names)
    store_put_texts(store, "classes", schema->class_names, schema->class_count);
  else if (schema->class_count)
    store_put(store, "classes", (struct store_shape){.rows = schema->class_count}, schema->class_values);
}

static void save_schema(struct store *store, const struct schema *schema) {
  store_put_word(store, "loss", loss_names[schema->loss]);
  classes_save(store, schema);
  if (schema->names) store_put_texts(store, "columns", schema->names, schema->columns);
  if (schema->recipe) store_put_texts(store, "recipe", &schema->recipe, 1);
}

bool model_save(const lockstep_model *model, const char *path, bool replace, lockstep_error *error) {
  if (!finite_parameters(model)) return fail(error, "%s was not written: a coefficient is not finite", path);
  struct store store;
  store_create(&store, path, FORMAT, replace, error);
  save_schema(&store, &model->schema);
  store_put_integer(&store, "hidden_layers", model->layers.count - 1);
  store_put_real(&store, "l2", model->l2);
  store_put_real(&store, "l1", model->l1);
  store_put_real(&store, "radius", model->radius);
  store_put_real(&store, "delta", model->delta);
  store_put_integer(&store, "fit_intercept", model->intercept);
  store_put_integer(&store, "standardize", model->standardize);
  store_put_integer(&store, "rows", model->rows);
  store_put_word(&store, "method", method_names[model->method]);
  store_put_word(&store, "stop", stop_names[model->stop]);
  store_put_word(&store, "evidence", evidence_names[model->evidence]);
  store_put_real(&store, "objective", model->objective);
  for (int layer = 0; layer < model->layers.count; layer++) save_layer(&store, model, layer);
  return store_close(&store);
}

/* ---- Loading ---- */

static int load_choice(struct store *store, const char *name, const char *const *choices) {
  struct store_word word = store_word(store, name);
  int index = name_index(choices, word.text);
  if (index >= 0) return index;
  (void)refuse(store->error, "%s has an unknown %s, '%s'", store->path, name, word.text);
  return 0;
}

static int32_t checked_count(struct store *store, const char *what, int64_t count, int64_t fewest,
                             int64_t most) {
  if (count >= fewest && count <= most) return (int32_t)count;
  (void)refuse(store->error, "%s has an impossible number of %s", store->path, what);
  return 0;
}

static void load_classes(struct store *store, struct schema *schema) {
  struct store_shape shape = store_shape(store, "classes");
  schema->class_count =
      checked_count(store, "classes", shape.rows, 2, schema->loss == LOCKSTEP_SOFTMAX ? INT32_MAX : 2);
  if (shape.type == STORE_TEXT) {
    schema->class_names = store_texts(store, "classes", schema->class_count, &schema->pool);
  } else {
    schema->class_values = pool_array(&schema->pool, double, schema->class_count, store->error);
    store_get(store, "classes", (struct store_shape){.rows = schema->class_count}, schema->class_values);
  }
}

static void load_schema(struct store *store, int layer_count, struct schema *schema) {
  schema->loss = (lockstep_loss)load_choice(store, "loss", loss_names);
  if (schema->loss == LOCKSTEP_LOSS_AUTO) (void)refuse(store->error, "%s names no loss", store->path);
  int64_t columns = store_shape(store, array_name(0, layer_count, "coef").text).width;
  schema->columns = checked_count(store, "columns", columns, 1, INT32_MAX);
  if (loss_classifies(schema->loss)) load_classes(store, schema);
  if (store_has(store, "columns"))
    schema->names = store_texts(store, "columns", schema->columns, &schema->pool);
  char **recipe = store_has(store, "recipe") ? store_texts(store, "recipe", 1, &schema->pool) : nullptr;
  if (recipe) schema->recipe = *recipe;
}

static void load_layer(struct store *store, lockstep_model *model, int layer) {
  int64_t inputs = model->layers.widths[layer];
  int64_t outputs = model->layers.widths[layer + 1];
  double *values = model->parameters + layer_start(&model->layers, layer);
  struct array_name coef = array_name(layer, model->layers.count, "coef");
  if (!store_expect(store, coef.text, (struct store_shape){.rows = outputs, .width = inputs})) return;
  struct pool pool = {};
  int64_t height = band_height(inputs, outputs);
  double *band = pool_array(&pool, double, height *inputs, store->error);
  for (int64_t first = 0; first < outputs; first += height) {
    int64_t rows = least(height, outputs - first);
    if (!store_read(store, coef.text, first, rows, band)) break;
    for (int64_t input = 0; input < inputs; input++)
      for (int64_t row = 0; row < rows; row++)
        values[input * outputs + first + row] = band[row * inputs + input];
  }
  pool_free(&pool);
  store_get(store, array_name(layer, model->layers.count, "intercept").text,
            (struct store_shape){.rows = outputs}, values + inputs * outputs);
}

/* A model of zeros in the file's shape; null on failure. */
static lockstep_model *load_shape(struct store *store) {
  int hidden_count =
      checked_count(store, "layers", store_integer(store, "hidden_layers"), 0, LOCKSTEP_MAX_HIDDEN);
  int hidden[LOCKSTEP_MAX_HIDDEN] = {};
  for (int layer = 0; layer < hidden_count; layer++) {
    int64_t width = store_shape(store, array_name(layer, hidden_count + 1, "coef").text).rows;
    hidden[layer] = checked_count(store, "hidden units", width, 1, INT32_MAX);
  }
  struct schema schema = {};
  load_schema(store, hidden_count + 1, &schema);
  lockstep_model *model = failed(store->error) ? nullptr : model_create(&schema, hidden, store->error);
  pool_free(&schema.pool);
  return model;
}

/* Sets the error on failure, and the caller frees the model either way. */
static lockstep_model *load_alone(const char *path, lockstep_error *error) {
  struct store store;
  store_open(&store, path, FORMAT, error);
  lockstep_model *model = load_shape(&store);
  if (model) {
    model->l2 = store_real(&store, "l2");
    model->l1 = store_real(&store, "l1");
    model->radius = store_real(&store, "radius");
    model->delta = store_real(&store, "delta");
    model->intercept = store_integer(&store, "fit_intercept");
    model->standardize = store_integer(&store, "standardize");
    model->rows = store_integer(&store, "rows");
    model->method = (lockstep_method)load_choice(&store, "method", method_names);
    model->stop = (lockstep_stop)load_choice(&store, "stop", stop_names);
    model->evidence = (lockstep_evidence)load_choice(&store, "evidence", evidence_names);
    model->objective = store_real(&store, "objective");
    for (int layer = 0; layer < model->layers.count; layer++) load_layer(&store, model, layer);
    if (!finite_parameters(model)) (void)refuse(error, "%s has a coefficient that is not finite", path);
  }
  store_close(&store);
  return model;
}

/* Rank 0's list, on every rank; null if it has none. */
static char **root_words(struct comm *comm, struct pool *pool, char *const *words, int32_t count,
                         lockstep_error *error) {
  int32_t total = 0;
  char **shared = share_words(comm, pool, words, comm->rank == 0 && words ? count : 0, &total, error);
  return total ? shared : nullptr;
}

/* Replaces the arrays of a schema whose pointers are rank 0's with copies in the pool. */
static void share_schema(struct comm *comm, struct schema *schema, struct pool *pool, lockstep_error *error) {
  schema->names = root_words(comm, pool, schema->names, schema->columns, error);
  schema->class_names = root_words(comm, pool, schema->class_names, schema->class_count, error);
  char **recipe = root_words(comm, pool, schema->recipe ? &schema->recipe : nullptr, 1, error);
  schema->recipe = recipe ? *recipe : nullptr;
  int64_t bytes = comm->rank == 0 ? schema->class_count * (int64_t)sizeof(double) : 0;
  if (schema->class_values)
    schema->class_values = share_bytes(comm, pool, schema->class_values, bytes, &bytes, error);
}

/* The other ranks pass null, and are given a copy of rank 0's model. */
static bool share(struct comm *comm, lockstep_model **model, lockstep_error *error) {
  if (comm->size == 1) return true;
  lockstep_model root = *model ? **model : (lockstep_model){};
  comm_broadcast(comm, 0, &root, sizeof root);
  struct pool pool = {};
  share_schema(comm, &root.schema, &pool, error);
  int hidden[LOCKSTEP_MAX_HIDDEN] = {};
  for (int layer = 1; layer < root.layers.count; layer++) hidden[layer - 1] = root.layers.widths[layer];
  if (!*model && !failed(error)) *model = model_create(&root.schema, hidden, error);
  pool_free(&pool);
  if (!comm_agree(comm, error) || !*model) return false;
  root.pool = (*model)->pool;
  root.schema = (*model)->schema;
  root.parameters = (*model)->parameters;
  **model = root;
  comm_broadcast(comm, 0, root.parameters,
                 layer_start(&root.layers, root.layers.count) * (int64_t)sizeof(double));
  return true;
}

lockstep_model *model_load(struct comm *comm, const char *path, lockstep_error *error) {
  lockstep_model *model = comm->rank == 0 ? load_alone(path, error) : nullptr;
  if (comm_agree(comm, error) && share(comm, &model, error)) return model;
  lockstep_model_free(model);
  return nullptr;
}
