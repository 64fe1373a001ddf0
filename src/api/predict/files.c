/* The predict command. */
#include "api/outputs.h"
#include "api/predict/table.h"
#include "base/options.h"
#include "comm/threads.h"
#include "data/open.h"
#include "io/print.h"
#include "objective/model_file.h"

static void add_field(struct table *table, lockstep_prediction kind) {
  static const char *const names[] = {[LOCKSTEP_PREDICT_LABELS] = "label",
                                      [LOCKSTEP_PREDICT_PROBABILITIES] = "probability",
                                      [LOCKSTEP_PREDICT_MEANS] = "mean",
                                      [LOCKSTEP_PREDICT_MARGINS] = "margin"};
  int32_t width = response_width(&table->model->schema, kind);
  if (width > 0) table->fields[table->field_count++] = (struct field){kind, names[kind], width};
}

static bool choose_fields(struct table *table, lockstep_prediction kind, lockstep_error *error) {
  const struct schema *schema = &table->model->schema;
  if (kind != LOCKSTEP_PREDICT_AUTO) {
    add_field(table, kind);
    return prediction_check(schema, kind, error);
  }
  add_field(table, LOCKSTEP_PREDICT_MEANS);
  add_field(table, LOCKSTEP_PREDICT_LABELS);
  add_field(table, schema->loss == LOCKSTEP_SQUARED_HINGE ? LOCKSTEP_PREDICT_MARGINS
                                                          : LOCKSTEP_PREDICT_PROBABILITIES);
  return true;
}

static void write_table(struct table *table, bool asked, FILE *stream, lockstep_metrics *metrics,
                        lockstep_error *error) {
  const char *path = table->options->output;
  table->data->shard.unscanned = pass_finds_faults(table->model, table->options);
  table->responder =
      responder_for(&table->model->schema, thread_count(&table->data->comm, table->options), error);
  if (has_extension(path, ".h5") || has_extension(path, ".hdf5"))
    table_write_hdf5(table, metrics, error);
  else if (asked || !table->data->shard.labelled)
    table_write_csv(table, stream, metrics, error);
  else
    predict_pass(table->data, table->model, table->options, (struct margin_sink){}, metrics, error);
}

lockstep_status lockstep_predict_files(MPI_Comm comm, const char *model_path, const char *const *paths,
                                       int path_count, lockstep_prediction kind,
                                       const lockstep_options *options, FILE *stream,
                                       lockstep_metrics *metrics, lockstep_error *error) {
  error_clear(error);
  struct comm ranks;
  if (!comm_open(&ranks, comm, error)) return error->status;
  const char *path = options->output;
  if (options_check(options, error) && ranks.rank == 0 && !names_stream(path) &&
      spares_inputs(path, paths, path_count, ranks.size, error))
    output_check(path, options->force, &model_path, 1, error);
  lockstep_model *model = comm_agree(&ranks, error) ? model_load(&ranks, model_path, error) : nullptr;
  struct table table = {.model = model, .options = options};
  if (model && choose_fields(&table, kind, error) &&
      data_open(comm, paths, path_count, options, DATA_TO_APPLY_ONCE, &model->schema, &table.data, error))
    write_table(&table, path || kind != LOCKSTEP_PREDICT_AUTO, stream, metrics, error);
  lockstep_data_free(table.data);
  lockstep_model_free(model);
  comm_close(&ranks);
  return error->status;
}
