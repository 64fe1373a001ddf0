#include "api/outputs.h"

#include "base/clock.h"
#include "base/numbers.h"
#include "base/options.h"
#include "data/open.h"
#include "io/log.h"
#include "io/output.h"
#include "objective/model_file.h"

#include <float.h>
#include <math.h>
#include <string.h>
#include <unistd.h>

bool spares_inputs(const char *output, const char *const *paths, int path_count, int ranks,
                   lockstep_error *error) {
  struct pool pool = {};
  int count = 0;
  char **files = paths_expand(&pool, paths, path_count, &count, error);
  bool clash = false;
  for (int index = 0; index < path_count; index++)
    clash |= paths[index][0] == '@' && same_file(output, paths[index] + 1);
  for (int index = 0; files && index < count; index++)
    for (int rank = 0; rank < (strstr(files[index], "{rank}") ? ranks : 1); rank++)
      clash |= same_file(output, path_for_rank(&pool, files[index], rank, error));
  pool_free(&pool);
  return clash ? refuse(error, "the output %s is also an input", output) : !failed(error);
}

static bool check_locally(const char *const *paths, int path_count, int ranks,
                          const lockstep_options *options, const char *path_file, lockstep_error *error) {
  bool saved = options->checkpoint && access(options->checkpoint, F_OK) == 0;
  bool replace = options->force || (options->resume && saved);
  /* The run that is continued can have left only a model there. */
  bool replace_model =
      options->force || (replace && options->output && store_is(options->output, MODEL_KIND));
  /* A launch that was killed before its first checkpoint has left a log, and must not block the next. */
  const char *log = log_descriptor(options->log) < 0 ? options->log : nullptr;
  bool restart = options->resume && log && !replace && log_is_unfinished(log);
  const struct {
    const char *option, *path;
    bool replace;
  } outputs[] = {{"--checkpoint", options->checkpoint, true},
                 {"-o", options->output, replace_model},
                 {"--log", log, replace || restart},
                 {"--path", path_file, replace}};

  for (int index = 0; index < COUNT_OF(outputs); index++) {
    const char *path = outputs[index].path;
    if (!path) continue;
    for (int later = index + 1; later < COUNT_OF(outputs); later++)
      if (same_file(path, outputs[later].path))
        return refuse(error, "%s and %s both name %s", outputs[index].option, outputs[later].option, path);
    /* Only a file that exists can be an input. */
    if (access(path, F_OK) == 0 &&
        ((path_count > 0 && !spares_inputs(path, paths, path_count, ranks, error)) ||
         (options->validation && !spares_inputs(path, &options->validation, 1, ranks, error))))
      return false;
    if (!output_check(path, outputs[index].replace, &options->init, 1, error)) return false;
    if (path == options->checkpoint && saved && !options->resume)
      return refuse(error, "the checkpoint %s exists: --resume continues it; to start again, remove it",
                    path);
  }
  return true;
}

bool run_outputs_check(struct comm *comm, const char *const *paths, int path_count,
                       const lockstep_options *options, const char *path_file, lockstep_error *error) {
  if (options_check(options, error) && comm->rank == 0)
    check_locally(paths, path_count, comm->size, options, path_file, error);
  return comm_agree(comm, error);
}

bool run_open(MPI_Comm parent, const char *const *paths, int path_count, const lockstep_options *options,
              const char *path_file, lockstep_options *remaining, lockstep_data **data,
              lockstep_error *error) {
  double start = clock_now();
  *data = nullptr;
  *remaining = *options;
  struct comm comm;
  if (!comm_open(&comm, parent, error)) return false;
  if (run_outputs_check(&comm, paths, path_count, options, path_file, error) &&
      data_open(parent, paths, path_count, options, DATA_TO_TRAIN, nullptr, data, error) &&
      options->time_limit > 0) {
    double spent = clock_now() - start;
    comm_max(&comm, &spent, 1);
    remaining->time_limit = fmax(options->time_limit - spent, DBL_EPSILON); /* 0 would mean no limit */
  }
  comm_close(&comm);
  return !failed(error);
}
