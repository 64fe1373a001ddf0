#include "command.h"

#include <stdio.h>

static lockstep_status run(struct call *call, lockstep_error *error) {
  lockstep_status status =
      lockstep_train_files(call->comm, call->operands, call->operand_count, &call->options, nullptr, error);
  if (status == LOCKSTEP_OK && call->rank == 0) printf("Model:    %s\n", call->options.output);
  return status;
}

const struct command train_command = {
    .name = "train",
    .summary = "Fit a model",
    .usage = "DATA... -o MODEL.h5",
    .description =
        "Fits a linear model or a network, and saves it. DATA is HDF5, LIBSVM, CSV, .npy or IDX. "
        "Several files, or @LIST for a file that names them, are one data set in the order given; "
        "shard-{rank}.h5 gives each rank a file of its own. With no options it reaches the optimum.",
    .examples = "mpirun -n 8 lockstep train shard-*.h5 -o model.h5\n"
                "lockstep train claims.csv --y claims --exposure years -o model.h5\n"
                "lockstep train data.h5 -o model.h5 --method adam --batch 256 --epochs 20 --log run.jsonl\n",
    .least_operands = 1,
    .most_operands = ANY_NUMBER,
    .output = "The model to write.",
    .needs_output = true,
    .shared = "Data Problem Method Stopping Running",
    .parallel = true,
    .stoppable = true,
    .run = run};
