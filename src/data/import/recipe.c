/* {"format": "table", "named": true, "width": 5, "missing": "mean", "hash": 0, "divide": 1.0,
 *  "y": {"name": "price", "column": 5}, "x": [{"name": "area", "column": 1, "mean": 74.2},
 *                                             {"name": "city", "column": 2, "levels": ["Lima", "Oslo"]}]} */
#include "data/recipe.h"

#include "base/names.h"
#include "base/numbers.h"
#include "data/import/plan.h"

#include <jansson.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

static const char *const FORMAT_NAMES[] = {"table", "array", "libsvm", nullptr};

static json_t *feature_to_json(const struct field *field) {
  json_t *json = json_pack("{s:s, s:i}", "name", field->name, "column", field->home + 1);
  if (!field->levels) {
    json_object_set_new(json, "mean", json_real(isfinite(field->mean) ? field->mean : 0));
    return json;
  }
  const struct lexicon *words = &field->levels->words;
  json_t *levels = json_array();
  for (int32_t level = 0; field->ranks && level < words->count; level++)
    json_array_append_new(levels, json_null());
  for (int32_t level = 0; field->ranks && level < words->count; level++)
    json_array_set_new(levels, (size_t)field->ranks[level], json_string(words->words[level]));
  json_object_set_new(json, "levels", levels);
  return json;
}

/* An array that is taken whole needs no list, which for images would be long. */
static bool lists_features(const struct plan *plan) {
  if (plan->format != FORMAT_ARRAY) return plan->format == FORMAT_TABLE;
  bool whole = plan->count == plan->width && plan->missing != LOCKSTEP_MISSING_MEAN;
  for (int32_t index = 0; index < plan->count; index++) whole &= plan->features[index].home == index;
  return !whole;
}

const char *plan_to_recipe(struct plan *plan, const bool present[ROLE_COUNT], lockstep_error *error) {
  json_t *json = json_pack("{s:s, s:s, s:f}", "format", FORMAT_NAMES[plan->format], "missing",
                           missing_names[plan->missing], "divide", plan->divide);
  if (plan->format == FORMAT_LIBSVM)
    json_object_set_new(json, "index_base", json_integer(plan->index_base == LOCKSTEP_BASE_1));
  if (plan->encoding) json_object_set_new(json, "encoding", json_string(plan->encoding));
  for (enum role role = 0; role < ROLE_COUNT; role++) {
    const struct field *field = &plan->roles[role];
    if (!present[role]) continue;
    json_object_set_new(json, role_names[role],
                        field->name ? json_pack("{s:s, s:i, s:b}", "name", field->name, "column",
                                                field->home + 1, "text", field->levels != nullptr)
                                    : json_object());
  }
  if (lists_features(plan)) {
    json_t *features = json_array();
    for (int32_t index = 0; index < plan->count; index++)
      json_array_append_new(features, feature_to_json(&plan->features[index]));
    json_object_update_new(json, json_pack("{s:b, s:i, s:i, s:o}", "named", plan->named, "width", plan->width,
                                           "hash", plan->hash, "x", features));
  }
  char *text = json_dumps(json, JSON_COMPACT);
  const char *recipe = pool_text(&plan->pool, text, error);
  free(text);
  json_decref(json);
  if (!recipe) (void)fail(error, "out of memory");
  return recipe;
}

const char *recipe_label_name(const char *recipe, struct pool *pool, lockstep_error *error) {
  json_t *json = recipe ? json_loads(recipe, 0, nullptr) : nullptr;
  const char *path = "y";
  (void)json_unpack(json, "{s:{s:s}}", "datasets", "y", &path);
  const char *name = pool_text(pool, strrchr(path, '/') ? strrchr(path, '/') + 1 : path, error);
  json_decref(json);
  return name;
}

static bool damaged(lockstep_error *error) {
  return refuse(error, "the recipe of the model's columns is damaged");
}

static bool field_from_json(struct plan *plan, struct field *field, json_t *json, lockstep_error *error) {
  const char *name = nullptr;
  int column = 0;
  int text = false;
  json_t *levels = nullptr;
  *field = (struct field){.place = NOWHERE, .content = CONTENT_NUMBERS};
  if (json_unpack(json, "{s:s, s:i, s?F, s?b, s?o}", "name", &name, "column", &column, "mean", &field->mean,
                  "text", &text, "levels", &levels) ||
      column < 1 || column > plan->width)
    return damaged(error);
  field->name = pool_text(&plan->pool, name, error);
  field->home = column - 1;
  if (!levels && !text) return field->name;
  if (!field_take_words(field, plan, true, error)) return false;
  field->levels->closed = levels;
  for (size_t level = 0; level < json_array_size(levels); level++) {
    const char *word = json_string_value(json_array_get(levels, level));
    if (!word || lexicon_add(&field->levels->words, word, error) == NO_WORD) return damaged(error);
  }
  return true;
}

static bool fields_from_json(struct plan *plan, json_t *json, lockstep_error *error) {
  int named = false;
  json_t *features = nullptr;
  if (json_unpack(json, "{s:b, s:i, s:i, s:o}", "named", &named, "width", &plan->width, "hash", &plan->hash,
                  "x", &features) ||
      plan->hash < 0 || plan->hash > 30 || json_array_size(features) > INT32_MAX)
    return damaged(error);
  plan->named = named;
  plan->learned = true;
  for (enum role role = 0; role < ROLE_COUNT; role++) {
    json_t *field = json_object_get(json, role_names[role]);
    if (json_object_size(field) && !field_from_json(plan, &plan->roles[role], field, error)) return false;
  }
  plan->features = pool_array(&plan->pool, struct field, (int64_t)json_array_size(features), error);
  while (!failed(error) && (size_t)plan->count < json_array_size(features)) {
    int32_t index = plan->count++;
    field_from_json(plan, &plan->features[index], json_array_get(features, (size_t)index), error);
  }
  return !failed(error);
}

/* Null for a recipe that is not of these readers. */
static json_t *load(const char *recipe) {
  json_t *json = recipe ? json_loads(recipe, 0, nullptr) : nullptr;
  if (json_object_get(json, "format")) return json;
  json_decref(json);
  return nullptr;
}

bool plan_from_recipe(struct plan *plan, const char *recipe, lockstep_error *error) {
  json_t *json = load(recipe);
  if (!json) return true;
  const char *missing = nullptr;
  int base = -1;
  if (json_unpack(json, "{s:s, s:F, s?i}", "missing", &missing, "divide", &plan->divide, "index_base",
                  &base) ||
      name_index(missing_names, missing) < 0 || plan->divide <= 0) {
    damaged(error);
  } else {
    plan->missing = (lockstep_missing)name_index(missing_names, missing);
    plan->encoding = pool_text(&plan->pool, json_string_value(json_object_get(json, "encoding")), error);
    if (base >= 0) plan->format = FORMAT_LIBSVM;
    if (base >= 0) plan->index_base = base ? LOCKSTEP_BASE_1 : LOCKSTEP_BASE_0;
    plan->needed[ROLE_OFFSET] = json_object_get(json, role_names[ROLE_OFFSET]);
    plan->needed[ROLE_EXPOSURE] = json_object_get(json, role_names[ROLE_EXPOSURE]);
    if (json_object_get(json, "x")) fields_from_json(plan, json, error);
  }
  json_decref(json);
  return !failed(error);
}

/* Only where both recipes have the key. */
static bool differ(const json_t *first, const json_t *second, const char *key) {
  const json_t *one = json_object_get(first, key);
  const json_t *other = json_object_get(second, key);
  return one && other && !json_equal(one, other);
}

static bool features_differ(const json_t *first, const json_t *second, const char *key) {
  const json_t *one = json_object_get(first, "x");
  const json_t *other = json_object_get(second, "x");
  for (size_t index = 0; index < json_array_size(one); index++)
    if (differ(json_array_get(one, index), json_array_get(other, index), key)) return true;
  return json_array_size(one) != json_array_size(other);
}

static bool respells(const json_t *levels, const json_t *others) {
  struct spellings spellings = {};
  lockstep_error error = {};
  int32_t count = (int32_t)json_array_size(levels);
  char **words = pool_array(&spellings.folded.pool, char *, count, &error);
  for (int32_t level = 0; !failed(&error) && level < count; level++) {
    words[level] = (char *)json_string_value(json_array_get(levels, (size_t)level));
    if (!words[level]) damaged(&error);
  }
  bool found = false;
  if (!failed(&error)) spellings_learn(&spellings, words, count, &error);
  for (size_t index = 0; !found && index < json_array_size(others); index++) {
    const char *word = json_string_value(json_array_get(others, index));
    const char *level = word ? spellings_find(&spellings, word) : nullptr;
    found = level && strcmp(level, word) != 0;
  }
  spellings_free(&spellings);
  return found;
}

/* Converted columns are matched by their exact names, so "paid=TRUE" would count for nothing beside
 * "paid=True". */
static bool spellings_differ(const json_t *first, const json_t *second) {
  json_t *by_name = json_object();
  const json_t *one = json_object_get(first, "x");
  const json_t *other = json_object_get(second, "x");
  for (size_t index = 0; index < json_array_size(one); index++) {
    const json_t *feature = json_array_get(one, index);
    json_object_set(by_name, json_string_value(json_object_get(feature, "name")),
                    json_object_get(feature, "levels"));
  }
  bool found = false;
  for (size_t index = 0; !found && index < json_array_size(other); index++) {
    const json_t *feature = json_array_get(other, index);
    const json_t *levels = json_object_get(by_name, json_string_value(json_object_get(feature, "name")));
    found = levels && respells(levels, json_object_get(feature, "levels"));
  }
  json_decref(by_name);
  return found;
}

static const char *difference(const json_t *first, const json_t *second, bool training) {
  if (training && features_differ(first, second, "levels")) return "other columns or levels";
  if (spellings_differ(first, second)) return "other spellings of levels";
  if (differ(first, second, "index_base")) return "another index base";
  if (differ(first, second, "divide")) return "another --divide";
  if (differ(first, second, "hash")) return "another --hash";
  if (json_integer_value(json_object_get(second, "hash")) && features_differ(first, second, "name"))
    return "other columns";
  const char *missing = json_string_value(json_object_get(second, "missing"));
  if (missing && name_index(missing_names, missing) == LOCKSTEP_MISSING_MEAN &&
      features_differ(first, second, "mean"))
    return "other means for missing values";
  return nullptr;
}

bool recipe_agrees(const char *first, const char *recipe, bool training, const char *path,
                   lockstep_error *error) {
  if (!first || !recipe || !strcmp(first, recipe)) return true;
  json_t *one = load(first);
  json_t *other = load(recipe);
  const char *found = one && other ? difference(one, other, training) : nullptr;
  json_decref(one);
  json_decref(other);
  return !found ||
         refuse(error,
                "%s was converted with %s than the model or the files before it. Convert it again with "
                "--like, or convert the files together",
                path, found);
}

/* A table's means serve where each of its features is one column. */
static double *means_of(const json_t *json, int32_t columns, struct pool *pool, lockstep_error *error) {
  const json_t *own = json_object_get(json, "means");
  const json_t *features = own ? own : json_object_get(json, "x");
  double divisor = own ? 1 : json_number_value(json_object_get(json, "divide"));
  if (json_array_size(features) != (size_t)columns) return nullptr;
  double *means = pool_array(pool, double, columns, error);
  for (size_t index = 0; means && index < (size_t)columns; index++) {
    const json_t *mean =
        own ? json_array_get(own, index) : json_object_get(json_array_get(features, index), "mean");
    if (!json_is_number(mean)) return nullptr;
    means[index] = json_number_value(mean) / divisor;
  }
  return means;
}

struct fills recipe_fills(const struct schema *schema, struct pool *pool, lockstep_error *error) {
  json_t *root = schema->recipe ? json_loads(schema->recipe, 0, nullptr) : nullptr;
  const json_t *json = json_object_get(root, "fills") ? json_object_get(root, "fills") : root;
  const char *missing = json_string_value(json_object_get(json, "missing"));
  struct fills fills = {(lockstep_missing)(missing ? greatest(name_index(missing_names, missing), 0) : 0),
                        means_of(json, schema->columns, pool, error)};
  json_decref(root);
  return fills;
}

bool recipe_put_fills(struct schema *schema, struct fills fills, lockstep_error *error) {
  json_t *means = fills.means ? json_array() : nullptr;
  for (int32_t column = 0; means && column < schema->columns; column++)
    json_array_append_new(means, json_real(fills.means[column]));
  json_t *root = json_loads(schema->recipe, 0, nullptr);
  json_object_set_new(root, "fills",
                      json_pack("{s:s, s:o*}", "missing", missing_names[fills.policy], "means", means));
  char *text = json_dumps(root, JSON_COMPACT);
  json_decref(root);
  schema->recipe = pool_text(&schema->pool, text, error);
  free(text);
  return schema->recipe || fail(error, "out of memory");
}
