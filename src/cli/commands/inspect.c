#include "command.h"

#include <string.h>
#include <strings.h>

struct settings {
  bool json, coefficients;
};

static const lockstep_option options[] = {{"json", SETTING(FLAG, struct settings, json), nullptr,
                                           "Write one JSON object, with every list in full."},
                                          {"coefficients", SETTING(FLAG, struct settings, coefficients),
                                           nullptr, "Write a linear model's named coefficients as CSV."},
                                          {}};

static lockstep_status run(struct call *call, lockstep_error *error) {
  const struct settings *settings = call->settings;
  if (settings->json && settings->coefficients)
    return usage_error(error, "give --json or --coefficients, not both");
  const char *extension = call->options.output ? strrchr(call->options.output, '.') : nullptr;
  lockstep_report report = LOCKSTEP_REPORT_TEXT;
  if (extension && !strcasecmp(extension, ".csv")) report = LOCKSTEP_REPORT_COEFFICIENTS;
  if (settings->json || (extension && !strcasecmp(extension, ".json"))) report = LOCKSTEP_REPORT_JSON;
  if (settings->coefficients) report = LOCKSTEP_REPORT_COEFFICIENTS;
  return lockstep_inspect(call->comm, call->operands, call->operand_count, report, &call->options, stdout,
                          error);
}

const struct command inspect_command = {
    .name = "inspect",
    .summary = "Describe data, a model or a checkpoint",
    .usage = "FILE...",
    .description =
        "For data: its shape, sparsity, labels and column scales, and the memory that a rank needs to hold "
        "its "
        "share. For a model: the problem, why training stopped, and the coefficients by name. For a "
        "checkpoint: where the run stands, after every checksum has been tested.",
    .examples = "lockstep inspect claims.csv --y claims\n"
                "lockstep inspect model.h5 --coefficients -o coefficients.csv\n",
    .least_operands = 1,
    .most_operands = ANY_NUMBER,
    .output = "Write here and not to standard output. A .csv implies --coefficients, and a .json --json.",
    .shared = "Data loss precision threads force",
    .options = options,
    .settings_size = sizeof(struct settings),
    .parallel = true,
    .run = run};
