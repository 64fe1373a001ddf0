/* From logs to figures: progress curves, and the coefficients or losses along a path. */
#include "api/plot_scaling.h"
#include "base/numbers.h"
#include "io/log.h"
#include "io/output.h"

#include <math.h>
#include <string.h>

struct quantity {
  const char *key; /* in an event */
  struct axis axis;
};

static const struct quantity xs[] = {
    [LOCKSTEP_X_STEPS] = {"step", {.label = "steps"}},
    [LOCKSTEP_X_EPOCHS] = {"epoch", {.label = "epochs"}},
    [LOCKSTEP_X_PASSES] = {"passes", {.label = "passes over the data"}},
    [LOCKSTEP_X_SECONDS] = {"seconds", {.label = "seconds"}},
    [LOCKSTEP_X_L2] = {"l2", {"l2", .logarithmic = true, .reversed = true}},
    [LOCKSTEP_X_L1] = {"l1", {"l1", .logarithmic = true, .reversed = true}},
    [LOCKSTEP_X_NORM] = {"norm", {.label = "Euclidean norm of the coefficients"}}};

static const struct quantity ys[] = {
    [LOCKSTEP_Y_OBJECTIVE] = {"objective", {.label = "objective F"}},
    [LOCKSTEP_Y_GAP] = {"objective", {"F - F*", .logarithmic = true}},
    [LOCKSTEP_Y_BOUND] = {"gap", {"the solver's bound on F - F*", .logarithmic = true}},
    [LOCKSTEP_Y_VALIDATION_LOSS] = {"validation_loss", {.label = "validation loss"}},
    [LOCKSTEP_Y_VALIDATION_ACCURACY] = {"validation_accuracy", {.label = "validation accuracy"}},
    [LOCKSTEP_Y_GRADIENT_NORM] = {"gradient_norm", {"gradient norm", .logarithmic = true}},
    [LOCKSTEP_Y_GRADIENT_VARIANCE] = {"gradient_variance", {"gradient variance", .logarithmic = true}},
    [LOCKSTEP_Y_COEFFICIENTS] = {"coefficients", {.label = "coefficient"}}};

/* What a first reading of the logs finds. */
struct survey {
  double least_objective;
  lockstep_plot_x varies; /* along a path; LOCKSTEP_X_AUTO if there is none */
};

static bool survey_event(json_t *event, int64_t, void *context) {
  struct survey *survey = context;
  survey->least_objective = fmin(survey->least_objective, event_number(event, "objective"));
  const char *varies = json_string_value(json_object_get(event, "varies"));
  for (int x = LOCKSTEP_X_STEPS; varies && x < COUNT_OF(xs); x++)
    if (strcmp(varies, xs[x].key) == 0) survey->varies = (lockstep_plot_x)x;
  return true;
}

constexpr int NAMED_COEFFICIENTS = 14;

/* One log on its way into one panel. */
struct tracing {
  struct figure *figure;
  struct panel *panel;
  const struct quantity *x, *y;
  bool path;
  double baseline; /* taken from each y */
  struct series *curve, *best;
  int64_t points;
  lockstep_error *error;
};

static void add_point(struct tracing *tracing, struct series *series, json_t *event, double y) {
  if (!series) return;
  double x = event_number(event, tracing->x->key);
  tracing->points -= series->count;
  figure_point(tracing->figure, tracing->panel, series, x, y, tracing->error);
  tracing->points += series->count;
  if (json_is_true(json_object_get(event, "best")))
    figure_point(tracing->figure, tracing->panel, tracing->best, x, y, tracing->error);
}

/* Every event of a path has the same coefficients in the same order, the most important first. */
static void add_coefficients(struct tracing *tracing, json_t *event) {
  struct series *series = tracing->best->next;
  json_t *coefficients = json_object_get(event, tracing->y->key);
  const char *name = nullptr;
  json_t *value = nullptr;
  int index = 0;
  json_object_foreach(coefficients, name, value) {
    const char *label = index++ < NAMED_COEFFICIENTS ? name : nullptr;
    if (!series) series = figure_series(tracing->figure, tracing->panel, label, STROKE_LINE, tracing->error);
    if (!series) return;
    add_point(tracing, series, event, json_number_value(value));
    series = series->next;
  }
}

static bool trace_event(json_t *event, int64_t, void *context) {
  struct tracing *tracing = context;
  if (tracing->path ? !event_is(event, "path") : !event_is(event, "progress") && !event_is(event, "end"))
    return true;
  if (tracing->curve)
    add_point(tracing, tracing->curve, event, event_number(event, tracing->y->key) - tracing->baseline);
  else
    add_coefficients(tracing, event);
  return !failed(tracing->error);
}

/* The next label in a list, where "\," is a comma within one. Moves *list on, to null after the last. */
static const char *take_label(struct pool *pool, const char **list, lockstep_error *error) {
  const char *from = *list;
  char *label = pool_text(pool, from, error);
  if (!label) return nullptr;
  char *to = label;
  for (; *from && *from != ','; from++) {
    if (from[0] == '\\' && from[1] == ',') from++;
    *to++ = *from;
  }
  *to = '\0';
  *list = *from ? from + 1 : nullptr;
  return label;
}

static bool trace_logs(struct tracing tracing, const char *const *logs, int log_count, const char *labels) {
  struct figure *figure = tracing.figure;
  lockstep_error *error = tracing.error;
  bool panel_each = tracing.y == &ys[LOCKSTEP_Y_COEFFICIENTS];
  if (panel_each && log_count > MAX_PANELS)
    return refuse(error, "a figure holds the coefficients of at most %d paths", MAX_PANELS);
  figure->panel_count = panel_each ? log_count : 1;
  const char *rest = labels;
  for (int index = 0; index < log_count; index++) {
    const char *label = labels ? take_label(&figure->pool, &rest, error) : logs[index];
    if (labels && (rest != nullptr) != (index + 1 < log_count))
      return refuse(error,
                    "--labels needs one label for each of the %d logs; write a comma within one as \\,",
                    log_count);
    tracing.panel = &figure->panels[panel_each ? index : 0];
    *tracing.panel =
        (struct panel){figure->panels->x, figure->panels->y, tracing.panel->first, tracing.panel->last};
    if (panel_each && (labels || log_count > 1)) tracing.panel->y.label = label;
    if (!panel_each) tracing.curve = figure_series(figure, tracing.panel, label, STROKE_LINE, error);
    tracing.best = figure_series(figure, tracing.panel, "chosen", STROKE_MARKS, error);
    tracing.points = 0;
    if (failed(error) || !log_read(logs[index], trace_event, &tracing, error)) return false;
    if (tracing.points == 0)
      return refuse(error, "%s has no %s event with a \"%s\" and a \"%s\" that these axes can show%s",
                    logs[index], tracing.path ? "path" : "progress", tracing.x->key, tracing.y->key,
                    tracing.y == &ys[LOCKSTEP_Y_GAP] ? "; is --optimum below its objectives?" : "");
  }
  return true;
}

static bool plot_curves(struct figure *figure, const char *const *logs, int log_count,
                        const lockstep_plot_options *options, lockstep_error *error) {
  struct survey survey = {.least_objective = NAN};
  for (int index = 0; index < log_count; index++)
    if (!log_read(logs[index], survey_event, &survey, error)) return false;
  bool path = survey.varies != LOCKSTEP_X_AUTO || options->y == LOCKSTEP_Y_COEFFICIENTS;
  lockstep_plot_x x = options->x ? options->x : survey.varies ? survey.varies : LOCKSTEP_X_PASSES;
  lockstep_plot_y y = options->y ? options->y : path ? LOCKSTEP_Y_COEFFICIENTS : LOCKSTEP_Y_OBJECTIVE;

  struct panel *panel = figure->panels;
  *panel = (struct panel){.x = xs[x].axis, .y = ys[y].axis};
  panel->x.logarithmic |= options->log_x;
  panel->y.logarithmic |= options->log_y;
  struct tracing tracing = {.figure = figure, .x = &xs[x], .y = &ys[y], .path = path, .error = error};
  if (y == LOCKSTEP_Y_GAP) {
    tracing.baseline = isnan(options->optimum) ? survey.least_objective : options->optimum;
    if (isnan(options->optimum)) panel->y.label = "F - the least F in these logs";
  }
  return trace_logs(tracing, logs, log_count, options->labels);
}

lockstep_plot_options lockstep_default_plot_options() { return (lockstep_plot_options){.optimum = NAN}; }

static bool check_request(const char *const *logs, int log_count, const lockstep_plot_options *options,
                          lockstep_error *error) {
  if (log_count < 1) return refuse(error, "there is no log to plot");
  if ((unsigned)options->x > LOCKSTEP_X_NORM || (unsigned)options->y > LOCKSTEP_Y_SCALING)
    return refuse(error, "there is no such axis to plot");
  if (!isnan(options->optimum) && options->y != LOCKSTEP_Y_GAP)
    return refuse(error, "--optimum belongs with --y gap");
  if (options->y == LOCKSTEP_Y_SCALING && (options->x || options->labels || options->log_x || options->log_y))
    return refuse(error, "--y scaling chooses its own axes and labels");
  return !options->output || (figure_name_check(options->output, error) &&
                              output_check(options->output, options->force, logs, log_count, error));
}

lockstep_status lockstep_plot(const char *const *logs, int log_count, const lockstep_plot_options *options,
                              FILE *text, lockstep_error *error) {
  error_clear(error);
  struct figure figure = {.title = options->title};
  if (check_request(logs, log_count, options, error) &&
      (options->y == LOCKSTEP_Y_SCALING ? plot_scaling(&figure, logs, log_count, text, error)
                                        : plot_curves(&figure, logs, log_count, options, error)))
    figure_draw(&figure, options->output, options->force, text, error);
  pool_free(&figure.pool);
  return error->status;
}
