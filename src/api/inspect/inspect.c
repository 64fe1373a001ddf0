#include "api/inspect/describe.h"
#include "api/outputs.h"
#include "base/options.h"
#include "data/open.h"
#include "io/print.h"
#include "objective/model_file.h"
#include "solve/checkpoint.h"

enum kind { DATA, MODEL, CHECKPOINT, PATH };

static enum kind kind_of(const char *path) {
  if (store_is(path, MODEL_KIND)) return MODEL;
  if (store_is(path, PATH_FORMAT.kind)) return PATH;
  return store_is(path, checkpoint_format.kind) ? CHECKPOINT : DATA;
}

/* Rank 0 only. */
static enum kind check_call(const char *const *paths, int path_count, lockstep_report form, int ranks,
                            const lockstep_options *options, lockstep_error *error) {
  enum kind kind = path_count > 0 ? kind_of(paths[0]) : DATA;
  if (kind != DATA && path_count > 1)
    (void)refuse(error, "%s is not data, so inspect it on its own", paths[0]);
  if (kind != MODEL && form == LOCKSTEP_REPORT_COEFFICIENTS)
    (void)refuse(error, "only a model has coefficients, and %s is not a readable one",
                 path_count > 0 ? paths[0] : "the input");
  if (!names_stream(options->output)) spares_inputs(options->output, paths, path_count, ranks, error);
  return kind;
}

static void inspect_model(struct report *report, struct comm *comm, const char *path, lockstep_report form,
                          lockstep_error *error) {
  lockstep_model *model = model_load(comm, path, error);
  if (model && comm->rank == 0 && form == LOCKSTEP_REPORT_COEFFICIENTS)
    print_coefficients(report->file, model, error);
  else if (model && comm->rank == 0)
    describe_model(report, model, error);
  lockstep_model_free(model);
}

lockstep_status lockstep_inspect(MPI_Comm comm, const char *const *paths, int path_count,
                                 lockstep_report form, const lockstep_options *options, FILE *stream,
                                 lockstep_error *error) {
  error_clear(error);
  struct comm ranks;
  if (!comm_open(&ranks, comm, error)) return error->status;
  enum kind kind = DATA;
  struct printout printout = {};
  if (options_check(options, error) && ranks.rank == 0)
    kind = check_call(paths, path_count, form, ranks.size, options, error);
  if (!failed(error) && ranks.rank == 0)
    printout_begin(&printout, options->output, options->force, stream, error);
  comm_broadcast(&ranks, 0, &kind, sizeof kind);
  struct report report = {.file = printout.file, .json = form == LOCKSTEP_REPORT_JSON};
  lockstep_data *data = nullptr;
  /* This is where one learns of missing values, so they are counted in notes and not refused. */
  lockstep_options reading = *options;
  if (!reading.missing) reading.missing = LOCKSTEP_MISSING_MEAN;
  locale_t before = plain_numbers_begin();
  if (comm_agree(&ranks, error)) {
    if (kind == MODEL) inspect_model(&report, &ranks, paths[0], form, error);
    if (kind == CHECKPOINT && ranks.rank == 0) describe_checkpoint(&report, paths[0], error);
    if (kind == PATH && ranks.rank == 0) describe_path(&report, paths[0], error);
    if (kind == DATA && data_open(comm, paths, path_count, &reading, DATA_AS_IS, nullptr, &data, error))
      describe_data(&report, data, error);
  }
  plain_numbers_end(before);
  if (report.begun) report_end(&report);
  printout_end(&printout, error);
  lockstep_data_free(data);
  comm_agree(&ranks, error);
  comm_close(&ranks);
  return error->status;
}
