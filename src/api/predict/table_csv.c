/* Printing the numbers takes longer than computing them, so every thread of every rank prints its own rows.
 */
#include "api/predict/table.h"
#include "base/parallel.h"
#include "comm/relay.h"
#include "comm/threads.h"
#include "io/print.h"
#include "objective/response.h"

#include <stdio_ext.h>
#include <stdlib.h>

/* One thread's lines. */
struct lines {
  char *text;
  size_t size;
  bool complete;
  double *values; /* one row's, for one field */
};

struct csv {
  const struct table *table;
  const struct schema *schema;
  char separator;
  struct pool pool;
  char **labels; /* [classes] */
  int threads;
  struct lines *lines; /* [threads] */
  struct printout printout;
  struct relay relay;
  /* The slab that is being printed. */
  int32_t rows;
  const double *margins;
  char **ids;
};

static void print_header(const struct csv *csv, FILE *file) {
  const struct table *table = csv->table;
  if (table->data->shard.identified) (void)fprintf(file, "id%c", csv->separator);
  for (int index = 0; index < table->field_count; index++) {
    struct field field = table->fields[index];
    char prefix[32];
    (void)snprintf(prefix, sizeof prefix, "%s_", field.name);
    for (int32_t class = 0; class < field.width; class ++) {
      if (index > 0 || class > 0) (void)putc(csv->separator, file);
      print_field(file, field.width > 1 ? prefix : "", field.width > 1 ? csv->labels[class] : field.name);
    }
  }
  (void)putc('\n', file);
}

static void print_row(const struct csv *csv, int64_t row, double *values, FILE *file) {
  const double *margins = csv->margins + row * schema_outputs(csv->schema);
  if (csv->ids) print_field(file, "", csv->ids[row]);
  for (int index = 0; index < csv->table->field_count; index++) {
    struct field field = csv->table->fields[index];
    if (index > 0 || csv->ids) (void)putc(csv->separator, file);
    if (field.kind == LOCKSTEP_PREDICT_LABELS) {
      print_field(file, "", csv->labels[response_class(csv->schema, margins)]);
      continue;
    }
    response_row(csv->schema, field.kind, margins, values);
    for (int32_t column = 0; column < field.width; column++) {
      if (column > 0) (void)putc(csv->separator, file);
      (void)fprintf(file, "%.17g", values[column]);
    }
  }
  (void)putc('\n', file);
}

static void print_part(void *context, int part, int parts) {
  const struct csv *csv = context;
  struct lines *lines = &csv->lines[part];
  FILE *file = open_memstream(&lines->text, &lines->size);
  if (!file) return;
  __fsetlocking(file, FSETLOCKING_BYCALLER);
  locale_t before = plain_numbers_begin();
  int64_t end = share_start(csv->rows, parts, part + 1);
  for (int64_t row = share_start(csv->rows, parts, part); row < end; row++)
    print_row(csv, row, lines->values, file);
  plain_numbers_end(before);
  bool written = !ferror(file);
  lines->complete = !fclose(file) && written;
}

static void print_slab(struct csv *csv, lockstep_error *error) {
  in_parallel(csv->threads, print_part, csv);
  for (int part = 0; part < csv->threads; part++) {
    struct lines *lines = &csv->lines[part];
    if (!lines->complete) (void)fail(error, "out of memory while printing predictions");
    relay_put(&csv->relay, lines->text, (int64_t)lines->size, error);
    free(lines->text);
    *lines = (struct lines){.values = lines->values};
  }
}

static void print_piece(void *context, int32_t first, int32_t count, const double *margins,
                        lockstep_error *error) {
  struct csv *csv = context;
  struct shard *shard = &csv->table->data->shard;
  for (int32_t done = 0; done < count && !failed(error); done += csv->rows) {
    struct pool pool = {0};
    csv->rows = (int32_t)least(table_slab_rows(csv->table), count - done);
    csv->margins = margins + (int64_t)done * schema_outputs(csv->schema);
    if (shard->identified)
      csv->ids = shard_ids(shard, shard->first_row + first + done, csv->rows, &pool, error);
    if (!failed(error)) print_slab(csv, error);
    pool_free(&pool);
  }
}

static void write_lines(void *context, const void *bytes, int64_t count, lockstep_error *error) {
  const struct printout *printout = context;
  if (!fwrite(bytes, (size_t)count, 1, printout->file))
    (void)fail(error, "cannot write %s: %m", printout->name);
}

bool table_write_csv(const struct table *table, FILE *stream, lockstep_metrics *metrics,
                     lockstep_error *error) {
  struct comm *comm = &table->data->comm;
  const lockstep_options *options = table->options;
  struct csv csv = {.table = table,
                    .schema = &table->model->schema,
                    .separator = has_extension(options->output, ".tsv") ? '\t' : ',',
                    .threads = thread_count(comm, options),
                    .relay = {.comm = comm, .take = write_lines, .context = &csv.printout}};
  csv.labels = class_labels(csv.schema, &csv.pool, error);
  csv.lines = pool_array(&csv.pool, struct lines, csv.threads, error);
  for (int part = 0; csv.lines && part < csv.threads; part++)
    csv.lines[part].values = pool_array(&csv.pool, double, csv.schema->class_count + 1, error);
  if (comm->rank == 0 && !failed(error) &&
      printout_begin(&csv.printout, options->output, options->force, stream, error))
    print_header(&csv, csv.printout.file);
  predict_pass(table->data, table->model, options, (struct margin_sink){print_piece, &csv}, metrics, error);
  relay_finish(&csv.relay, error);
  printout_end(&csv.printout, error);
  pool_free(&csv.pool);
  return comm_agree(comm, error);
}
