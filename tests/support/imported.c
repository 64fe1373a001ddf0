#include "support/imported.h"

#include <stdio.h>
#include <stdlib.h>

static struct imported *results[1024];
static size_t result_count;

static void keep_note(const lockstep_event *event, void *context) {
  struct imported *imported = context;
  size_t used = strlen(imported->notes);
  (void)snprintf(imported->notes + used, sizeof imported->notes - used, "%s\n", event->note);
}

static void copy_row(struct imported *imported, const struct row_source *source,
                     const struct row_piece *piece, int64_t slot) {
  const row_block *block = &piece->rows;
  int64_t row = imported->rows++;
  int64_t place = source->sparse ? block->starts[slot] : slot * (source->columns - source->indicator_count);
  int64_t count = source->sparse ? block->starts[slot + 1] - place : source->columns;
  const uint8_t *indicator = piece->indicators + slot * source->indicator_count;
  for (int64_t entry = 0; entry < count; entry++) {
    int64_t column = source->sparse ? block->indices[place] : entry;
    assert_between(column, 0, source->columns - 1);
    double *value = &imported->values[row * source->columns + column];
    if (source->indicator_count && source->is_indicator[column])
      *value = *indicator++;
    else
      elements_convert((const char *)block->values + (size_t)place++ * element_bytes(source->stored),
                       source->stored, 1, value, ELEMENT_F64, 1);
  }
  imported->labels[row] = block->labels[slot];
  imported->weights[row] = block->weights[slot];
  imported->offsets[row] = block->offsets[slot];
  if (source->label_names)
    imported->words[row] =
        pool_text(&imported->pool, source->label_names[(int)block->labels[slot]], &imported->error);
  if (source->identified) imported->ids[row] = pool_text(&imported->pool, piece->ids[slot], &imported->error);
}

static void copy_source(struct imported *imported, const struct row_source *source) {
  struct pool *pool = &imported->pool;
  lockstep_error *error = &imported->error;
  imported->sparse = source->sparse;
  imported->labelled = source->labelled;
  imported->precision = source->precision;
  imported->schema = (struct schema){
      .columns = source->columns, .loss = source->loss, .recipe = pool_text(pool, source->recipe, error)};
  if (source->names) imported->schema.names = pool_array(pool, char *, source->columns, error);
  for (int32_t column = 0; source->names && column < source->columns; column++)
    imported->schema.names[column] = pool_text(pool, source->names[column], error);
  imported->values = pool_array(pool, double, source->rows * source->columns, error);
  imported->labels = pool_array(pool, double, source->rows, error);
  imported->weights = pool_array(pool, double, source->rows, error);
  imported->offsets = pool_array(pool, double, source->rows, error);
  imported->words = pool_array(pool, char *, source->rows, error);
  imported->ids = pool_array(pool, char *, source->rows, error);
  struct row_piece piece = {};
  while (imported->rows < source->rows &&
         source->read(source->context, imported->rows, source->rows - imported->rows, &piece, error))
    for (int64_t slot = 0; slot < piece.rows.count; slot++) copy_row(imported, source, &piece, slot);
}

struct imported *import_files(const char *const *paths, lockstep_options options,
                              const struct imported *like) {
  assert_true(result_count < sizeof results / sizeof(void *));
  struct imported *imported = results[result_count++] = calloc(1, sizeof *imported);
  options.on_event = keep_note;
  options.context = imported;
  int count = 0;
  while (paths[count]) count++;
  struct import *import = nullptr;
  struct row_source source;
  if (import_open(&import, paths, count, &options, like ? &like->schema : nullptr, "spool", false, &source,
                  &imported->error))
    copy_source(imported, &source);
  import_close(import);
  return imported;
}

struct imported *import_string(const char *text, lockstep_options options, const struct imported *like) {
  file_fill("input", text, strlen(text));
  return import_files((const char *[]){"input", nullptr}, options, like);
}

int imported_free(void **) {
  while (result_count) {
    pool_free(&results[--result_count]->pool);
    free(results[result_count]);
  }
  return 0;
}

void check_values(struct imported *imported, const double *values, size_t count, const char *file, int line) {
  check_error(&imported->error, LOCKSTEP_OK, "", file, line);
  check_close((double)(imported->rows * imported->schema.columns), (double)count, 0, file, line);
  for (size_t index = 0; index < count; index++)
    check_close(imported->values[index], values[index], 0, file, line);
}
