/* Printing the numbers takes longer than computing them, so every thread of every rank prints its own rows.
 */
#include "api/predict/table.h"
#include "base/parallel.h"
#include "comm/relay.h"

#include "io/print.h"

#include <stdio_ext.h>
#include <stdlib.h>

/* One thread's lines. */
struct lines {
  FILE *file; /* in memory, and written again from its start for each slab */
  char *text;
  size_t size;
};

struct csv {
  const struct table *table;
  const struct schema *schema;
  char separator;
  struct pool pool;
  char **labels, **cells; /* [classes]: as they are, and as cells of the table */
  int threads;
  struct lines *lines; /* [threads] */
  struct printout printout;
  struct relay relay;
  /* The slab that is being printed. */
  int32_t rows;
  const double *margins;
  double *values; /* [rows][width] of the last field, the only one that is not labels */
  char **ids;
};

/* Rows whose text is held at once. */
static int32_t slab_rows(const struct csv *csv) { return 1 + (1 << 17) / (csv->schema->class_count + 2); }

static void print_header(const struct csv *csv, FILE *file) {
  const struct table *table = csv->table;
  if (table->data->shard.identified) (void)fprintf(file, "id%c", csv->separator);
  for (int index = 0; index < table->field_count; index++) {
    struct field field = table->fields[index];
    char prefix[32];
    (void)snprintf(prefix, sizeof prefix, "%s_", field.name);
    for (int32_t class = 0; class < field.width; ++class) {
      if (index > 0 || class > 0) (void)putc(csv->separator, file);
      print_field(file, field.width > 1 ? prefix : "", field.width > 1 ? csv->labels[class] : field.name);
    }
  }
  (void)putc('\n', file);
}

static void print_row(const struct csv *csv, int64_t row, FILE *file) {
  if (csv->ids) {
    print_field(file, "", csv->ids[row]);
    (void)putc_unlocked(csv->separator, file);
  }
  for (int index = 0; index < csv->table->field_count; index++) {
    struct field field = csv->table->fields[index];
    if (index > 0) (void)putc_unlocked(csv->separator, file);
    if (field.kind == LOCKSTEP_PREDICT_LABELS) {
      int32_t class = response_class(csv->schema, csv->margins + row * schema_outputs(csv->schema));
      for (const char *letter = csv->cells[class]; *letter; letter++) (void)putc_unlocked(*letter, file);
      continue;
    }
    for (int32_t column = 0; column < field.width; column++) {

      if (column > 0) (void)putc_unlocked(csv->separator, file);
      (void)fprintf(file, "%.17g", csv->values[row * field.width + column]);
    }
  }
  (void)putc_unlocked('\n', file);
}

static void print_part(void *context, int part, int parts) {
  const struct csv *csv = context;
  FILE *file = csv->lines[part].file;
  (void)fseek(file, 0, SEEK_SET);
  locale_t before = plain_numbers_begin();
  int64_t end = share_start(csv->rows, parts, part + 1);
  for (int64_t row = share_start(csv->rows, parts, part); row < end; row++) print_row(csv, row, file);
  plain_numbers_end(before);
}

static bool settle(struct lines *lines, lockstep_error *error) {
  return (lines->file && !fflush(lines->file) && !ferror(lines->file)) ||
         fail(error, "out of memory while printing predictions");
}

static void print_slab(struct csv *csv, lockstep_error *error) {
  const struct table *table = csv->table;
  lockstep_prediction kind = table->fields[table->field_count - 1].kind;
  if (kind != LOCKSTEP_PREDICT_LABELS)
    response_values(table->responder, kind, csv->margins, csv->rows, csv->values);
  in_parallel(csv->threads, print_part, csv);
  for (struct lines *lines = csv->lines; lines < csv->lines + csv->threads && settle(lines, error); lines++)
    relay_put(&csv->relay, lines->text, (int64_t)lines->size, error);
}

static void print_piece(void *context, int32_t first, int32_t count, const double *margins,
                        lockstep_error *error) {
  struct csv *csv = context;
  struct shard *shard = &csv->table->data->shard;
  for (int32_t done = 0; done < count && !failed(error); done += csv->rows) {
    struct pool pool = {};
    csv->rows = (int32_t)least(slab_rows(csv), count - done);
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

static void make_room(struct csv *csv, lockstep_error *error) {
  int32_t classes = csv->schema->class_count;
  csv->labels = class_labels(csv->schema, &csv->pool, error);
  csv->cells = pool_array(&csv->pool, char *, classes, error);
  csv->values = pool_array(&csv->pool, double, (int64_t)slab_rows(csv) * (classes + 1), error);
  csv->lines = pool_array(&csv->pool, struct lines, csv->threads, error);
  for (int part = 0; part < csv->threads && !failed(error); part++) {
    struct lines *lines = &csv->lines[part];
    lines->file = open_memstream(&lines->text, &lines->size);
    if (settle(lines, error)) __fsetlocking(lines->file, FSETLOCKING_BYCALLER);
  }
  locale_t before = plain_numbers_begin();
  for (int32_t class = 0; class < classes && !failed(error); ++class) {
    (void)fseek(csv->lines->file, 0, SEEK_SET);
    print_field(csv->lines->file, "", csv->labels[class]);
    (void)putc('\0', csv->lines->file);
    if (settle(csv->lines, error)) csv->cells[class] = pool_text(&csv->pool, csv->lines->text, error);
  }
  plain_numbers_end(before);
}

static void free_room(struct csv *csv) {
  for (int part = 0; csv->lines && part < csv->threads; part++) {
    if (csv->lines[part].file) (void)fclose(csv->lines[part].file);
    free(csv->lines[part].text);
  }
  pool_free(&csv->pool);
}

bool table_write_csv(const struct table *table, FILE *stream, lockstep_metrics *metrics,
                     lockstep_error *error) {
  struct comm *comm = &table->data->comm;
  const lockstep_options *options = table->options;
  struct csv csv = {.table = table,
                    .schema = &table->model->schema,
                    .separator = has_extension(options->output, ".tsv") ? '\t' : ',',
                    .threads = table->responder.threads,
                    .relay = {.comm = comm, .take = write_lines, .context = &csv.printout}};
  make_room(&csv, error);
  if (comm->rank == 0 && !failed(error) &&
      printout_begin(&csv.printout, options->output, options->force, stream, error))
    print_header(&csv, csv.printout.file);
  output_hasten(&csv.printout.output);
  predict_pass(table->data, table->model, options, (struct margin_sink){.take = print_piece, .context = &csv},
               metrics, error);
  relay_finish(&csv.relay, error);
  printout_end(&csv.printout, error);
  free_room(&csv);
  return comm_agree(comm, error);
}
