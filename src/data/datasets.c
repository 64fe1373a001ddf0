#include "data/datasets.h"

#include <jansson.h>
#include <stdlib.h>
#include <string.h>

static json_t *parse(const char *recipe) {
  json_t *root = recipe ? json_loads(recipe, 0, nullptr) : nullptr;
  if (json_is_object(root)) return root;
  json_decref(root);
  return json_object();
}

bool datasets_choose(struct source_choice *choice, const lockstep_options *options, const char *recipe,
                     struct pool *pool, lockstep_error *error) {
  const char *given[ROLE_COUNT] = {options->x,      options->y,        options->weights,
                                   options->offset, options->exposure, options->id};
  json_t *root = parse(recipe);
  const json_t *datasets = json_object_get(root, "datasets");
  for (int role = 0; role < ROLE_COUNT; role++) {
    const char *remembered = json_string_value(json_object_get(datasets, role_name((enum role)role)));
    choice->given[role] = pool_text(pool, given[role], error);
    choice->remembered[role] = pool_text(pool, remembered, error);
  }
  json_decref(root);
  /* A new offset stands for the old one, in either of its forms. */
  if (options->offset || options->exposure)
    choice->remembered[ROLE_OFFSET] = choice->remembered[ROLE_EXPOSURE] = nullptr;
  /* The labels of train/data say nothing about test/data. */
  const char *x = choice->remembered[ROLE_X];
  choice->other_features = options->x && strcmp(options->x, x ? x : "X") != 0;
  return !failed(error);
}

struct demands datasets_demands(const char *recipe) {
  json_t *root = parse(recipe);
  const json_t *datasets = json_object_get(root, "datasets");
  struct demands demands = {.offset = json_is_true(json_object_get(datasets, "has_offset")),
                            .genes = json_is_true(json_object_get(datasets, "genes"))};
  json_decref(root);
  return demands;
}

bool datasets_remember(struct schema *schema, const struct source_choice *choice, struct demands demands,
                       lockstep_error *error) {
  json_t *root = parse(schema->recipe);
  json_t *datasets = json_pack("{sbsb}", "has_offset", demands.offset, "genes", demands.genes);
  for (int role = 0; role < ROLE_COUNT; role++)
    if (choice->given[role])
      json_object_set_new(datasets, role_name((enum role)role), json_string(choice->given[role]));
  json_object_update_missing(datasets, json_object_get(root, "datasets"));
  char *text = json_object_set_new(root, "datasets", datasets) ? nullptr : json_dumps(root, JSON_COMPACT);
  json_decref(root);
  if (!text) return fail(error, "out of memory");
  schema->recipe = pool_text(&schema->pool, text, error);
  free(text);
  return schema->recipe != nullptr;
}
