#include "command.h"

struct settings {
  int shards;
  const char *like;
};

static const lockstep_option options[] = {
    {"shards", SETTING(INT, struct settings, shards), "N",
     "Write N files, numbered at {rank} in the name or else before its extension.", .least = 1,
     .unset = "none"},
    {"like", SETTING(TEXT, struct settings, like), "FILE",
     "Use the columns, levels, means and index base of this model or converted file."},
    {}};

static lockstep_status run(struct call *call, lockstep_error *error) {
  const struct settings *settings = call->settings;
  return lockstep_convert(call->comm, call->operands, call->operand_count, settings->like, settings->shards,
                          &call->options, error);
}

const struct command convert_command = {
    .name = "convert",
    .summary = "Turn data files into HDF5",
    .usage = "IN... -o OUT.h5",
    .description =
        "Reads LIBSVM files, tables, .npy or IDX files (plain or gz, bz2, xz, zst; - for standard "
        "input) or HDF5 files as one data set, in bounded memory, and writes it in the form that ranks "
        "read fastest. A .npy or IDX file of labels follows its file of features.",
    .examples =
        "lockstep convert clicks.svm.zst -o clicks.h5 --shards 16\n"
        "lockstep convert train-images-idx3-ubyte.gz train-labels-idx1-ubyte.gz --divide 255 -o train.h5\n"
        "lockstep convert houses.csv --y price --drop address --missing mean -o houses.h5\n"
        "lockstep convert new-houses.csv --like houses.h5 -o new-houses.h5\n",
    .least_operands = 1,
    .most_operands = ANY_NUMBER,
    .output = "The data file to write.",
    .needs_output = true,
    .shared = "Data precision threads force",
    .options = options,
    .settings_size = sizeof(struct settings),
    .run = run};
