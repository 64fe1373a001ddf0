#include "command.h"
#include "progress.h"

#include <inttypes.h>
#include <limits.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

struct settings {
  lockstep_path_options path;
  const char *penalties;
  bool early_stopping;
};

static const char *const penalties[] = {"l2", "l1", nullptr};

static const lockstep_option options[] = {
    {"vary", SETTING(CHOICE, struct settings, path.varies), nullptr,
     "The penalty that falls along the path. The other stays as given, or 0.", .choices = penalties},
    {"penalties", SETTING(TEXT, struct settings, penalties), "LIST",
     "Its values, such as 0.1,0.01,0.001. Without it, they are chosen from the data."},
    {"count", SETTING(INT, struct settings, path.count), "N",
     "Points on the path. auto is 20, or 40 with --early-stopping.", .least = 1,
     .greatest = LOCKSTEP_MAX_PATH, .unset = "auto"},
    {"early-stopping", SETTING(FLAG, struct settings, early_stopping), nullptr,
     "Record the iterates of gradient descent instead, up to --max-steps or 1000."},
    {"folds", SETTING(INT, struct settings, path.folds), "K",
     "Choose by K-fold cross-validation. auto is 5, unless there are validation rows.", .least = 2,
     .greatest = LOCKSTEP_MAX_FOLDS, .unset = "auto"},
    {"ordered-folds", SETTING(FLAG, struct settings, path.ordered_folds), nullptr,
     "Deal each class's rows to the folds in the data's order, without shuffling."},
    {"path", SETTING(TEXT, struct settings, path.output), "FILE",
     "Where every point's figures and coefficients go. Without it: MODEL.path.h5."},
    {}};

static lockstep_status parse_penalties(const char *list, double *values, lockstep_path_options *path,
                                       lockstep_error *error) {
  if (path->count) return usage_error(error, "give --penalties or --count, not both");
  path->penalties = values;
  char *end = nullptr;
  for (const char *text = list; path->count < LOCKSTEP_MAX_PATH; text = end + 1) {
    values[path->count++] = strtod(text, &end);
    if (end == text || (*end && *end != ','))
      return usage_error(error, "--penalties takes numbers with commas between, not '%s'", list);
    if (!*end) return LOCKSTEP_OK;
  }
  return usage_error(error, "--penalties takes at most %d numbers", LOCKSTEP_MAX_PATH);
}

static void print_figure(double value, int width) {
  if (isnan(value))
    printf(" %*s", width, "-");
  else
    printf(" %*.*g", width, width - 6, value);
}

static void print_points(const lockstep_path_result *result, lockstep_path_kind varies) {
  bool classifies = !isnan(result->points[0].validation_accuracy);
  printf("\n%11s %10s %10s %14s %12s %10s%s\n", varies == LOCKSTEP_VARY_STEPS ? "steps" : penalties[varies],
         "|w|", "non-zeros", "objective", "valid. loss", "std. error", classifies ? " valid. acc." : "");
  for (int index = 0; index < result->count; index++) {
    const lockstep_path_point *point = &result->points[index];
    if (varies == LOCKSTEP_VARY_STEPS)
      printf("%11" PRId64, point->steps);
    else
      printf("%11.3e", varies == LOCKSTEP_VARY_L1 ? point->l1 : point->l2);
    print_figure(point->norm, 10);
    printf(" %10" PRId64, point->nonzeros);
    print_figure(point->objective, 14);
    print_figure(point->validation_loss, 12);
    print_figure(point->standard_error, 10);
    if (classifies) print_figure(point->validation_accuracy, 11);
    puts(index == result->best ? "  best" : "");
  }
  putchar('\n');
}

static lockstep_status run(struct call *call, lockstep_error *error) {
  const struct settings *settings = call->settings;
  lockstep_path_options path = settings->path;
  if (settings->early_stopping && path.varies != LOCKSTEP_VARY_L2)
    return usage_error(error, "give --vary or --early-stopping, not both");
  if (settings->early_stopping) path.varies = LOCKSTEP_VARY_STEPS;
  double values[LOCKSTEP_MAX_PATH];
  if (settings->penalties && parse_penalties(settings->penalties, values, &path, error) != LOCKSTEP_OK)
    return error->status;
  char beside[PATH_MAX + sizeof ".path.h5"];
  const char *model = call->options.output;
  const char *dot = strrchr(model, '.');
  size_t stem = dot && strcmp(dot, ".h5") == 0 ? (size_t)(dot - model) : strlen(model);
  snprintf(beside, sizeof beside, "%.*s.path.h5", (int)stem, model);
  if (!path.output) path.output = beside;

  struct progress_table *table = call->options.context;
  table->l2_falls = path.varies == LOCKSTEP_VARY_L2;
  table->l1_falls = path.varies == LOCKSTEP_VARY_L1;
  lockstep_path_result result;
  lockstep_status status = lockstep_path_files(call->comm, call->operands, call->operand_count,
                                               &call->options, &path, &result, error);
  if (call->rank == 0 && result.count > 0) print_points(&result, path.varies);
  if (call->rank == 0 && status == LOCKSTEP_OK) printf("Model:    %s\nPath:     %s\n", model, path.output);
  return status;
}

const struct command path_command = {
    .name = "path",
    .summary = "Choose a penalty by validation",
    .usage = "DATA... -o MODEL.h5",
    .description =
        "Fits a linear model at a falling sequence of penalties, each fit starting from the last. It saves "
        "the "
        "model with the least validation loss, fitted on all rows, and the whole path. --tol, --epochs and "
        "--max-steps apply to each fit.",
    .examples = "lockstep path data.h5 -o model.h5 --log path.jsonl\n"
                "mpirun -n 8 lockstep path genes.h5ad --y cell_type --vary l1 --folds 10 -o model.h5\n"
                "lockstep path data.h5 -o model.h5 --early-stopping --validation test.h5\n",
    .least_operands = 1,
    .most_operands = ANY_NUMBER,
    .output = "The chosen model.",
    .needs_output = true,
    .shared = "Data Problem Method Stopping Running -hidden -patience",
    .options = options,
    .settings_size = sizeof(struct settings),
    .parallel = true,
    .stoppable = true,
    .run = run};
