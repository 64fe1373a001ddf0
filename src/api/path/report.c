#include "api/path/report.h"

#include "api/inspect/describe.h"
#include "objective/model_file.h"

#include <inttypes.h>

static const char *const varied[] = {"l2", "l1", "norm"};

constexpr int FIGURES = 9;
constexpr int LOGGED_COEFFICIENTS = 50;

struct figures {
  struct {
    const char *name;
    double value;
    bool whole;
  } all[FIGURES];
};

static struct figures figures_of(const lockstep_path_point *point) {
  return (struct figures){{{"l2", point->l2, false},
                           {"l1", point->l1, false},
                           {"steps", point->steps ? (double)point->steps : NAN, true},
                           {"norm", point->norm, false},
                           {"nonzeros", (double)point->nonzeros, true},
                           {"objective", point->objective, false},
                           {"validation_loss", point->validation_loss, false},
                           {"standard_error", point->standard_error, false},
                           {"validation_accuracy", point->validation_accuracy, false}}};
}

static void save_coefficients(struct store *store, const struct path *path) {
  const struct objective *objective = path->run->objective;
  int64_t columns = objective->columns;
  int64_t outputs = objective->outputs;
  struct pool pool = {};
  double *row = pool_array(&pool, double, columns *outputs, store->error);
  store_define(store, "coef", (struct store_shape){.rows = path->count, .width = outputs * columns});
  store_define(store, "intercept", (struct store_shape){.rows = path->count, .width = outputs});
  for (int index = 0; index < path->count && !failed(store->error); index++) {
    const double *parameters = path->parameters + index * objective->size;
    for (int64_t j = 0; j < columns; j++)
      for (int64_t k = 0; k < outputs; k++) row[k * columns + j] = parameters[j * outputs + k];
    store_write(store, "coef", index, 1, row);
    store_write(store, "intercept", index, 1, parameters + columns * outputs);
  }
  pool_free(&pool);
}

bool path_save(const struct path *path, const lockstep_path_result *result, const char *file, bool replace,
               lockstep_error *error) {
  const struct schema *schema = &path->run->objective->shard->schema;
  struct store store;
  store_create(&store, file, PATH_FORMAT, replace, error);
  store_put_word(&store, "varies", varied[path->varies]);
  store_put_integer(&store, "best", result->best);
  for (int figure = 0; figure < FIGURES; figure++) {
    double values[LOCKSTEP_MAX_PATH];
    for (int index = 0; index < path->count; index++)
      values[index] = figures_of(&result->points[index]).all[figure].value;
    store_put(&store, figures_of(result->points).all[figure].name, (struct store_shape){.rows = path->count},
              values);
  }
  store_put(&store, "fold_loss", (struct store_shape){.rows = path->scored_sweeps, .width = path->count},
            path->losses);
  save_coefficients(&store, path);
  classes_save(&store, schema);
  if (schema->names) store_put_texts(&store, "columns", schema->names, schema->columns);
  return store_close(&store);
}

/* The coefficients with the greatest summed size along the path, the greatest first. */
struct leaders {
  int count;
  int64_t places[LOGGED_COEFFICIENTS + 1];
  double sizes[LOGGED_COEFFICIENTS + 1];
};

static struct leaders find_leaders(const struct path *path) {
  const struct objective *objective = path->run->objective;
  struct leaders leaders = {};
  for (int64_t j = 0; j < objective->size - objective->outputs; j++) {
    double size = 0;
    for (int index = 0; index < path->count; index++)
      size += fabs(path->parameters[index * objective->size + j]);
    size *= objective->penalty[j];
    int at = leaders.count;
    for (; at > 0 && leaders.sizes[at - 1] < size; at--) {
      leaders.sizes[at] = leaders.sizes[at - 1];
      leaders.places[at] = leaders.places[at - 1];
    }
    leaders.sizes[at] = size;
    leaders.places[at] = j;
    leaders.count += leaders.count < LOGGED_COEFFICIENTS;
  }
  return leaders;
}

/* Null if memory runs out. A name that is not UTF-8 gives way to the number. */
static json_t *coefficient_name(const struct objective *objective, struct list columns, int64_t place) {
  const struct schema *schema = &objective->shard->schema;
  int64_t column = place / objective->outputs;
  int64_t output = place % objective->outputs;
  json_t *name = columns.texts ? json_string(columns.texts[column]) : nullptr;
  if (!name) name = json_sprintf("column %" PRId64, columns.first + column);
  if (!name || objective->outputs == 1) return name;
  const char *text = json_string_value(name);
  json_t *both = schema->class_names ? json_sprintf("%s for %s", text, schema->class_names[output]) : nullptr;
  if (!both)
    both = json_sprintf("%s for %.15g", text,
                        schema->class_names ? (double)output : schema->class_values[output]);
  json_decref(name);
  return both;
}

static json_t *coefficients_object(const struct path *path, const struct leaders *leaders, int index) {
  const struct objective *objective = path->run->objective;
  struct list columns = column_list(&objective->shard->schema, nullptr);
  json_t *object = json_object();
  for (int rank = 0; rank < leaders->count; rank++) {
    int64_t place = leaders->places[rank];
    json_t *name = coefficient_name(objective, columns, place);
    (void)json_object_set_new(object, json_string_value(name),
                              json_real(path->parameters[index * objective->size + place]));
    json_decref(name);
  }
  return object;
}

bool path_log(const struct path *path, const lockstep_path_result *result, struct log *log,
              lockstep_error *error) {
  if (!log) return true;
  struct leaders leaders = find_leaders(path);
  for (int index = 0; index < path->count && !failed(error); index++) {
    json_t *event = json_pack("{ss ss}", "event", "path", "varies", varied[path->varies]);
    struct figures figures = figures_of(&result->points[index]);
    for (int figure = 0; figure < FIGURES; figure++) {
      double value = figures.all[figure].value;
      if (isfinite(value))
        (void)json_object_set_new(event, figures.all[figure].name,
                                  figures.all[figure].whole ? json_integer((json_int_t)value)
                                                            : json_real(value));
    }
    if (index == result->best) (void)json_object_set_new(event, "best", json_true());
    (void)json_object_set_new(event, "coefficients", coefficients_object(path, &leaders, index));
    log_write_object(log, event, error);
  }
  return !failed(error);
}
