#include "command.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

struct settings {
  lockstep_prediction kind;
  bool json;
};

static const char *const kinds[] = {"auto", "labels", "probabilities", "means", "margins", nullptr};

static const lockstep_option options[] = {
    {"write", SETTING(CHOICE, struct settings, kind), nullptr,
     "auto is a classifier's labels and probabilities, or a regression's means.", .choices = kinds},
    {"json", SETTING(FLAG, struct settings, json), nullptr, "Print the metrics as one JSON object."},
    {}};

static void print_metrics(const lockstep_metrics *metrics, bool json, FILE *file) {
  const struct {
    const char *key, *title;
    double value;
  } figures[] = {{"loss", isnan(metrics->log_loss) ? "mean loss" : nullptr, metrics->loss},
                 {"log_loss", "log loss", metrics->log_loss},
                 {"accuracy", "accuracy", metrics->accuracy},
                 {"auc", "AUC", metrics->auc},
                 {"deviance", "deviance", metrics->deviance},
                 {"rmse", "RMSE", metrics->rmse},
                 {"r2", "R^2", metrics->r2}};
  fprintf(file, json ? "{\"rows\": %" PRId64 : "rows       %" PRId64 "\n", metrics->rows);
  for (size_t index = 0; index < sizeof figures / sizeof *figures; index++) {
    double value = figures[index].value;
    if (isnan(value)) continue;
    if (json)
      fprintf(file, isinf(value) ? ", \"%s\": null" : ", \"%s\": %.17g", figures[index].key, value);
    else if (figures[index].title)
      fprintf(file, "%-10s %.7g\n", figures[index].title, value);
  }
  if (json) fputs("}\n", file);
}

static lockstep_status run(struct call *call, lockstep_error *error) {
  const struct settings *settings = call->settings;
  lockstep_metrics metrics;
  lockstep_status status =
      lockstep_predict_files(call->comm, call->operands[0], call->operands + 1, call->operand_count - 1,
                             settings->kind, &call->options, stdout, &metrics, error);
  if (status != LOCKSTEP_OK || call->rank > 0) return status;
  const char *path = call->options.output;
  bool table_printed =
      path ? !strcmp(path, "-") : !metrics.labelled || settings->kind != LOCKSTEP_PREDICT_AUTO;
  if (metrics.labelled || !table_printed)
    print_metrics(&metrics, settings->json, table_printed ? stderr : stdout);
  return status;
}

const struct command predict_command = {
    .name = "predict",
    .summary = "Apply a model to data",
    .usage = "MODEL.h5 DATA... [-o OUT.csv|OUT.h5]",
    .description =
        "Predicts each row, in the data's order. The model's columns, levels and offset apply to the data. "
        "If the data has labels, it prints how well they are fitted. Without -o, predictions go to "
        "standard output if there are no labels, or if --write asks for them.",
    .examples = "lockstep predict model.h5 test.h5\n"
                "mpirun -n 8 lockstep predict model.h5 customers.csv --id customer -o scores.csv\n",
    .least_operands = 2,
    .most_operands = ANY_NUMBER,
    .output = "The predictions: HDF5 for .h5, tab-separated for .tsv, else CSV; - is standard output.",
    .shared = "Data force threads precision device",
    .options = options,
    .settings_size = sizeof(struct settings),
    .parallel = true,
    .run = run};
