#include "command.h"

struct settings {
  lockstep_synthetic shape;
  int shards;
};

static const lockstep_option options[] = {
    {"rows", SETTING(COUNT, struct settings, shape.rows), "N", "Rows over all shards.", .least = 1},
    {"columns", SETTING(COUNT, struct settings, shape.columns), "N", "Columns.", .least = 1},
    {"nonzeros", SETTING(COUNT, struct settings, shape.nonzeros), "N",
     "Write sparse rows with N entries on average.", .least = 1, .unset = "dense"},
    {"classes", SETTING(INT, struct settings, shape.classes), "N",
     "Classes of a softmax problem; auto is 10 with --loss softmax.", .least = 2, .unset = "auto"},
    {"first-row", SETTING(COUNT, struct settings, shape.first_row), "N",
     "Start after N rows of the problem, as for a test set."},
    {"shards", SETTING(INT, struct settings, shards), "N",
     "Write N files, numbered at {rank} in the name or else before its extension.", .least = 1,
     .unset = "none"},
    {}};

static void defaults(void *settings) {
  ((struct settings *)settings)->shape = (lockstep_synthetic){.rows = 10000, .columns = 20};
}

static lockstep_status run(struct call *call, lockstep_error *error) {
  const struct settings *settings = call->settings;
  return lockstep_generate(call->comm, &settings->shape, settings->shards, &call->options, error);
}

const struct command generate_command = {
    .name = "generate",
    .summary = "Write a seeded problem of any size",
    .usage = "-o DATA.h5",
    .description =
        "Draws rows of normal values, and labels from a hidden linear model under --loss (logistic "
        "by default). Values are float32 unless --precision says otherwise. Ranks write shards in "
        "parallel, and the rows are the same for any number of either.",
    .examples = "lockstep generate -o data.h5 --rows 100000 --columns 50 --loss poisson\n"
                "mpirun -n 8 lockstep generate -o part.h5 --shards 64 --rows 100000000 --columns 1000000 "
                "--nonzeros 40\n",
    .output = "The data file to write.",
    .needs_output = true,
    .shared = "loss seed precision threads force",
    .options = options,
    .settings_size = sizeof(struct settings),
    .defaults = defaults,
    .parallel = true,
    .run = run};
