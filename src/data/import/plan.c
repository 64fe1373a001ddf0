#include "data/import/plan.h"

#include "base/note.h"
#include "data/import/finder.h"

#include <stdio.h>
#include <string.h>

constexpr int NUMBERED_NAME_BYTES = 20;

const char *const role_names[ROLE_COUNT] = {"y", "weights", "offset", "exposure", "id"};

const char *role_option(const lockstep_options *options, enum role role) {
  return (const char *[]){options->y, options->weights, options->offset, options->exposure,
                          options->id}[role];
}

struct binding {
  struct plan *plan;
  const struct heading *heading;
  const lockstep_options *options;
  const struct schema *like;
  struct finder finder;
  struct pool pool;
  bool *taken, *categorical; /* [width] */
  int32_t *list;             /* [width] */
  lockstep_error *error;
};

bool field_take_words(struct field *field, struct plan *plan, bool stated, lockstep_error *error) {
  field->levels = pool_array(&plan->pool, struct levels, 1, error);
  if (!field->levels) return false;
  bool label = field == &plan->roles[ROLE_LABEL];
  levels_open(field->levels, field->name, stated, label, label ? 0 : plan->hash);
  field->content = CONTENT_WORDS;
  return true;
}

void plan_free(struct plan *plan) {
  levels_free(plan->roles[ROLE_LABEL].levels);
  for (int32_t index = 0; index < plan->count; index++) levels_free(plan->features[index].levels);
  pool_free(&plan->pool);
}

static bool has_name(const struct heading *heading, int32_t place) {
  return heading->names && *heading->names[place];
}

/* A column without a name gets one in `spare`. */
static void take_column(struct binding *binding, struct field *field, int32_t place, char *spare) {
  const struct heading *heading = binding->heading;
  *field = (struct field){.name = spare, .home = place, .place = place, .content = CONTENT_NUMBERS};
  if (has_name(heading, place))
    field->name = pool_text(&binding->plan->pool, heading->names[place], binding->error);
  else
    (void)snprintf(spare, NUMBERED_NAME_BYTES, "column%d", place + 1);
  binding->taken[place] = true;
}

/* A model that was not trained on a table knows only numbers. */
static void take_content(struct binding *binding, struct field *field) {
  const enum content *contents = binding->heading->contents;
  if (binding->like) {
    if (contents && field == &binding->plan->roles[ROLE_LABEL] && binding->like->class_names)
      field_take_words(field, binding->plan, true, binding->error);
    return;
  }
  if (contents) field->content = contents[field->place];
  if (field->content == CONTENT_WORDS || binding->categorical[field->place])
    field_take_words(field, binding->plan, binding->categorical[field->place], binding->error);
}

static void take_role(struct binding *binding, enum role role, int32_t place) {
  struct field *field = &binding->plan->roles[role];
  char *spare = pool_array(&binding->plan->pool, char, NUMBERED_NAME_BYTES, binding->error);
  if (failed(binding->error)) return;
  levels_free(field->levels);
  take_column(binding, field, place, spare);
  if (role == ROLE_LABEL) take_content(binding, field);
}

static void take_stated_roles(struct binding *binding) {
  for (enum role role = 0; role < ROLE_COUNT; role++) {
    const char *stated = role_option(binding->options, role);
    if (!stated) continue;
    take_role(binding, role, finder_column(&binding->finder, role_names[role], stated, binding->error));
    binding->plan->roles[role].picked = true;
  }
}

static void mark(struct binding *binding, const char *option, const char *list, bool *marks) {
  int32_t count = finder_list(&binding->finder, option, list, binding->list, binding->error);
  for (int32_t index = 0; index < count; index++) marks[binding->list[index]] = true;
}

/* Without --y, a table's label is its last column that is free. A model's width says whether there is one. */
static void take_last_as_label(struct binding *binding, int32_t listed) {
  const struct heading *heading = binding->heading;
  int32_t last = NOWHERE;
  int32_t free_count = 0;
  for (int32_t index = 0; index < listed; index++) binding->taken[binding->list[index]] = true;
  for (int32_t place = 0; place < heading->width; place++) {
    if (binding->taken[place]) continue;
    last = place;
    free_count++;
  }
  if (last == NOWHERE || (binding->like && !listed && free_count <= binding->like->columns)) return;
  take_role(binding, ROLE_LABEL, last);
  if (!failed(binding->error))
    note(binding->options, "the label is the last column, \"%s\"; --y names another",
         text_excerpt(binding->plan->roles[ROLE_LABEL].name).text);
}

/* Among columns that go by a model's names, any other may be an extra, so its label goes by name too. */
static void take_named_label(struct binding *binding, int32_t listed) {
  const char *name = recipe_label_name(binding->like->recipe, &binding->pool, binding->error);
  int32_t place = name ? finder_name(&binding->finder, name, binding->error) : NOWHERE;
  for (int32_t index = 0; index < listed; index++)
    if (binding->list[index] == place) return;
  if (place != NOWHERE && !binding->taken[place]) take_role(binding, ROLE_LABEL, place);
}

static bool model_names_columns(const struct binding *binding) {
  return binding->like && binding->like->names && binding->heading->names;
}

/* The columns of --x, or those that a model names. Returns 0 if neither says. */
static int32_t list_features(struct binding *binding) {
  const struct schema *like = binding->like;
  if (!model_names_columns(binding))
    return finder_list(&binding->finder, "x", binding->options->x, binding->list, binding->error);
  for (int32_t index = 0; index < like->columns && !failed(binding->error); index++) {
    int32_t place = finder_name(&binding->finder, like->names[index], binding->error);
    if (place == NOWHERE || index == binding->heading->width)
      finder_lacks(&binding->finder, like->names[index], "the model", binding->error);
    else
      binding->list[index] = place;
  }
  return failed(binding->error) ? 0 : like->columns;
}

static void take_features(struct binding *binding, int32_t count, bool picked) {
  struct plan *plan = binding->plan;
  plan->features = pool_array(&plan->pool, struct field, count, binding->error);
  char *spares = pool_take(&plan->pool, count, NUMBERED_NAME_BYTES, binding->error);
  struct lexicon names = {};
  for (int32_t index = 0; index < count && !failed(binding->error); index++) {
    struct field *field = &plan->features[plan->count++];
    take_column(binding, field, binding->list[index], spares + (size_t)index * NUMBERED_NAME_BYTES);
    field->picked = picked || binding->like;
    take_content(binding, field);
    if (plan->named && !failed(binding->error) && lexicon_add(&names, field->name, binding->error) != index)
      finder_name(&binding->finder, field->name, binding->error);
    if (field->place == plan->roles[ROLE_LABEL].place)
      (void)refuse(binding->error, "column \"%s\" cannot be both the label and a feature", field->name);
  }
  pool_free(&names.pool);
}

/* Row names as pandas and R write them, and the empty columns that space out a sheet. */
static void leave_out_unnamed(struct binding *binding) {
  const struct heading *heading = binding->heading;
  for (int32_t place = 0; place < heading->width; place++) {
    bool empty = heading->contents && heading->contents[place] == CONTENT_NONE;
    if (has_name(heading, place) || binding->taken[place] || binding->categorical[place] || (place && !empty))
      continue;
    binding->taken[place] = true;
    if (place)
      note(binding->options, "column %d of %s has no name and starts empty, so it is left out", place + 1,
           heading->path);
    else
      note(binding->options, "the first column of %s has no name, so it is taken for row names and left out",
           heading->path);
  }
}

static void choose(struct binding *binding) {
  struct plan *plan = binding->plan;
  const struct heading *heading = binding->heading;
  const lockstep_options *options = binding->options;
  plan->width = heading->width;
  plan->named = heading->names;
  mark(binding, "categorical", options->categorical, binding->categorical);
  mark(binding, "drop", options->drop, binding->taken);
  int32_t listed = list_features(binding);
  int32_t count = 0;
  for (int32_t index = 0; index < listed; index++)
    if (!binding->taken[binding->list[index]]) binding->list[count++] = binding->list[index];
  take_stated_roles(binding);
  if (!listed && plan->named) leave_out_unnamed(binding);
  if (!options->y && heading->contents && !failed(binding->error))
    (model_names_columns(binding) ? take_named_label : take_last_as_label)(binding, count);
  for (int32_t place = 0; !listed && place < heading->width; place++)
    if (!binding->taken[place]) binding->list[count++] = place;
  if (!count) (void)refuse(binding->error, "%s has no column left to be a feature", heading->path);
  if (binding->like && count != binding->like->columns)
    (void)refuse(binding->error, "%s has %d features, but the model has %d", heading->path, count,
                 binding->like->columns);
  take_features(binding, count, listed);
}

/* By name where both sides have names. Otherwise the file is laid out as the first was, perhaps less its
 * label. */
static void locate(struct binding *binding, struct field *field, int32_t absent, bool needed) {
  if (!field->name) return;
  const struct heading *heading = binding->heading;
  if (!binding->plan->named || !heading->names) {
    field->place =
        field->home == absent ? NOWHERE : field->home - (absent != NOWHERE && field->home > absent);
    return;
  }
  field->place = finder_name(&binding->finder, field->name, binding->error);
  if (field->place == NOWHERE && field->home < heading->width && !has_name(heading, field->home))
    field->place = field->home;
  if (field->place == NOWHERE && needed)
    finder_lacks(&binding->finder, field->name, binding->like ? "the model" : "the data set", binding->error);
}

static void locate_all(struct binding *binding, bool first) {
  struct plan *plan = binding->plan;
  const struct heading *heading = binding->heading;
  const struct field *label = &plan->roles[ROLE_LABEL];
  int32_t absent = NOWHERE;
  if ((!plan->named || !heading->names) && heading->width != plan->width) {
    absent = label->name && heading->width == plan->width - 1 ? label->home : NOWHERE;
    if (absent == NOWHERE)
      (void)refuse(binding->error,
                   "%s has %d columns where %d are expected, and they cannot be matched by name",
                   heading->path, heading->width, plan->width);
  }
  for (int32_t index = 0; index < plan->count && !failed(binding->error); index++)
    locate(binding, &plan->features[index], absent, true);
  for (enum role role = 0; role < ROLE_COUNT; role++) {
    bool needed = !first || role == ROLE_OFFSET || role == ROLE_EXPOSURE;
    if (first && role_option(binding->options, role)) continue;
    locate(binding, &plan->roles[role], absent, needed);
    if (first && plan->roles[role].place == NOWHERE) plan->roles[role].name = nullptr;
  }
  if (first) take_stated_roles(binding);
}

bool plan_bind(struct plan *plan, const struct heading *heading, const lockstep_options *options,
               const struct schema *like, lockstep_error *error) {
  struct binding binding = {
      .plan = plan, .heading = heading, .options = options, .like = like, .error = error};
  binding.taken = pool_array(&binding.pool, bool, heading->width, error);
  binding.categorical = pool_array(&binding.pool, bool, heading->width, error);
  binding.list = pool_array(&binding.pool, int32_t, heading->width, error);
  if (finder_open(&binding.finder, heading, error) && !failed(error)) {
    if (plan->features)
      locate_all(&binding, !plan->bound);
    else
      choose(&binding);
  }
  plan->bound = true;
  finder_close(&binding.finder);
  pool_free(&binding.pool);
  return !failed(error);
}
