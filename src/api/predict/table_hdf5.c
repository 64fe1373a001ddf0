/* Margins travel to rank 0, which turns them into each of the table's arrays. Row names follow. */
#include "api/predict/table.h"
#include "comm/relay.h"
#include "io/store.h"
#include "objective/model_file.h"

#include <string.h>

struct arrays {
  const struct table *table;
  const struct schema *schema;
  struct relay relay;
  int64_t id_bytes;
  /* On rank 0. */
  struct pool pool;
  struct store store;
  double *values[2];         /* a piece of each field */
  char **labels;             /* a piece of text labels */
  int8_t *bytes;             /* or of small whole ones */
  int64_t next_row, waiting; /* rows in the file, and in `values` */
};

static bool is_text(const struct arrays *arrays, struct field field) {
  return field.kind == LOCKSTEP_PREDICT_LABELS && arrays->schema->class_names;
}

/* Labels such as 0 and 1 would otherwise be a third of the file. */
static bool is_bytes(const struct arrays *arrays, struct field field) {
  const struct schema *schema = arrays->schema;
  bool bytes = field.kind == LOCKSTEP_PREDICT_LABELS && schema->class_values;
  for (int32_t index = 0; bytes && index < schema->class_count; index++)
    bytes = fabs(schema->class_values[index]) <= INT8_MAX &&
            schema->class_values[index] == floor(schema->class_values[index]);
  return bytes;
}

static void create_file(struct arrays *arrays, lockstep_error *error) {
  const struct table *table = arrays->table;
  const struct schema *schema = arrays->schema;
  int64_t rows = least(pass_piece_rows(&table->data->shard), table->data->shard.total_rows);
  for (int index = 0; index < table->field_count; index++)
    arrays->values[index] = pool_array(&arrays->pool, double, rows * table->fields[index].width, error);
  arrays->labels = pool_array(&arrays->pool, char *, rows, error);
  arrays->bytes = pool_array(&arrays->pool, int8_t, rows, error);
  store_create(&arrays->store, table->options->output,
               (struct store_format){.kind = "predictions", .version = 1, .plain = true},
               table->options->force, error);
  output_hasten(&arrays->store.output);
  classes_save(&arrays->store, schema);
  for (int index = 0; index < table->field_count; index++) {
    struct field field = table->fields[index];
    struct store_shape shape = {.rows = table->data->shard.total_rows,
                                .width = field.width > 1 ? field.width : 0};
    if (is_bytes(arrays, field)) shape.type = STORE_I8;
    if (is_text(arrays, field)) {
      shape.type = STORE_TEXT;
      shape.text_bytes = store_shape(&arrays->store, "classes").text_bytes;
    }
    store_define(&arrays->store, field.name, shape);
  }
}

static void write_waiting(void *context, lockstep_error *error) {
  struct arrays *arrays = context;
  int64_t rows = arrays->waiting;
  for (int index = 0; rows && index < arrays->table->field_count && !failed(error); index++) {
    struct field field = arrays->table->fields[index];
    if (is_text(arrays, field)) {
      for (int64_t row = 0; row < rows; row++)
        arrays->labels[row] = arrays->schema->class_names[(int32_t)arrays->values[index][row]];
      store_write_texts(&arrays->store, field.name, arrays->next_row, rows, arrays->labels);
    } else if (is_bytes(arrays, field)) {
      const double *restrict labels = arrays->values[index];
      int8_t *restrict bytes = arrays->bytes;
      for (int64_t row = 0; row < rows; row++) bytes[row] = (int8_t)labels[row];
      store_write(&arrays->store, field.name, arrays->next_row, rows, bytes);
    } else {
      store_write(&arrays->store, field.name, arrays->next_row, rows, arrays->values[index]);
    }
  }
  arrays->next_row += rows;
  arrays->waiting = 0;
}

static void take_margins(void *context, const void *margins, int64_t bytes, lockstep_error *error) {
  struct arrays *arrays = context;
  const struct table *table = arrays->table;
  int64_t outputs = schema_outputs(arrays->schema);
  int64_t rows = bytes / (int64_t)sizeof(double) / outputs;
  for (int64_t done = 0; done < rows; done += arrays->waiting) {
    write_waiting(arrays, error);
    arrays->waiting = least(rows - done, pass_piece_rows(&table->data->shard));
    for (int index = 0; index < table->field_count; index++)
      response_values(table->responder, table->fields[index].kind, (const double *)margins + done * outputs,
                      arrays->waiting, arrays->values[index]);
  }
}

static void relay_piece(void *context, int32_t, int32_t count, const double *margins, lockstep_error *error) {
  struct arrays *arrays = context;
  relay_put(&arrays->relay, margins,
            (int64_t)count * schema_outputs(arrays->schema) * (int64_t)sizeof *margins, error);
}

/* ---- Row names: read once to find the longest, and again to pad them to it ---- */

static void measure_ids(struct arrays *arrays, char *const *ids, int64_t count, lockstep_error *) {
  for (int64_t row = 0; row < count; row++)
    arrays->id_bytes = greatest(arrays->id_bytes, (int64_t)strlen(ids[row]));
}

static void relay_ids(struct arrays *arrays, char *const *ids, int64_t count, lockstep_error *error) {
  struct pool pool = {};
  char *padded = pool_array(&pool, char, count * arrays->id_bytes, error);
  for (int64_t row = 0; padded && row < count; row++)
    memcpy(padded + row * arrays->id_bytes, ids[row], strlen(ids[row]));
  relay_put(&arrays->relay, padded, count * arrays->id_bytes, error);
  pool_free(&pool);
}

static void write_ids(void *context, const void *padded, int64_t bytes, lockstep_error *) {
  struct arrays *arrays = context;
  store_write(&arrays->store, "id", arrays->next_row, bytes / arrays->id_bytes, padded);
  arrays->next_row += bytes / arrays->id_bytes;
}

static void visit_ids(struct arrays *arrays,
                      void (*visit)(struct arrays *, char *const *, int64_t, lockstep_error *),
                      lockstep_error *error) {
  struct shard *shard = &arrays->table->data->shard;
  int64_t slab = clamp((1 << 20) / arrays->id_bytes, 1, 1 << 15);
  for (int64_t done = 0; done < shard->rows && !failed(error); done += slab) {
    struct pool pool = {};
    int64_t count = least(slab, shard->rows - done);
    char **ids = shard_ids(shard, shard->first_row + done, count, &pool, error);
    if (ids) visit(arrays, ids, count, error);
    pool_free(&pool);
  }
}

static void add_ids(struct arrays *arrays, lockstep_error *error) {
  lockstep_data *data = arrays->table->data;
  arrays->id_bytes = 1;
  visit_ids(arrays, measure_ids, error);
  double longest = (double)arrays->id_bytes;
  comm_max(&data->comm, &longest, 1);
  arrays->id_bytes = (int64_t)longest;
  arrays->next_row = 0;
  arrays->relay = (struct relay){.comm = &data->comm, .take = write_ids, .context = arrays};
  struct store_shape shape = {
      .type = STORE_TEXT, .rows = data->shard.total_rows, .text_bytes = arrays->id_bytes};
  if (data->comm.rank == 0) store_define(&arrays->store, "id", shape);
  visit_ids(arrays, relay_ids, error);
  relay_finish(&arrays->relay, error);
}

bool table_write_hdf5(const struct table *table, lockstep_metrics *metrics, lockstep_error *error) {
  struct comm *comm = &table->data->comm;
  struct arrays arrays = {.table = table,
                          .schema = &table->model->schema,
                          .relay = {.comm = comm, .take = take_margins, .context = &arrays}};
  if (comm->rank == 0) create_file(&arrays, error);
  predict_pass(table->data, table->model, table->options,
               (struct margin_sink){relay_piece, write_waiting, &arrays}, metrics, error);
  bool relayed = relay_finish(&arrays.relay, error);
  write_waiting(&arrays, error);
  if (relayed && table->data->shard.identified) add_ids(&arrays, error);
  store_close(&arrays.store);
  pool_free(&arrays.pool);
  return comm_agree(comm, error);
}
