/* .npy and IDX files. A file of features is read side by side with those of its labels, weights and so on. */
#include "data/import/draft.h"
#include "io/element.h"
#include "io/text/tensor.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

/* A zeroed struct is closed. */
struct array_file {
  struct inflow input;
  struct tensor tensor;
  double *values; /* [tensor.width] */
};

struct reader {
  struct draft *draft;
  struct array_file *features;
  struct array_file *companions[ROLE_COUNT]; /* null for a role that has no file */
  struct place place;
  lockstep_error *error;
};

static void close_file(struct array_file *file) {
  tensor_close(&file->tensor);
  inflow_close(&file->input);
  *file = (struct array_file){};
}

/* With a null path, the input is open already. */
static bool open_file(struct array_file *file, const char *path, const struct draft *draft,
                      lockstep_error *error) {
  if (path && !inflow_open(&file->input, path, error)) return false;
  if (!tensor_recognise(&file->input))
    return refuse(error, "%s is not a .npy or IDX file, unlike the one before it", file->input.name);
  if (!tensor_open(&file->tensor, &file->input, draft->beside, error)) return false;
  file->values = pool_array(&file->input.pool, double, file->tensor.width, error);
  return file->values;
}

static bool decode_one_hot(const struct reader *reader, const struct array_file *file, double *label) {
  int ones = 0;
  for (int32_t column = 0; column < file->tensor.width; column++) {
    if (file->values[column] == 0) continue;
    ones += file->values[column] == 1 ? 1 : 2;
    *label = column;
  }
  return ones == 1 || refuse(reader->error, "%s, row %" PRId64 ": labels with %d columns must be one-hot",
                             file->input.name, reader->place.number, file->tensor.width);
}

/* Text is left in `words`, for once the row is known to stay. */
static bool read_roles(struct reader *reader, struct cell words[ROLE_COUNT]) {
  double *row = reader->draft->row;
  for (enum role role = 0; role < ROLE_COUNT; role++) {
    struct array_file *file = reader->companions[role];
    const struct field *field = &reader->draft->plan.roles[role];
    row[role] = !file && reader->draft->present[role] ? reader->features->values[field->place] : 0;
    if (file && file->tensor.text) {
      const char *text = tensor_text(&file->tensor, reader->error);
      if (!text) return false;
      words[role] = cell_of(text);
      if (role == ROLE_LABEL && !*text) row[role] = NAN;
    } else if (file) {
      if (!tensor_numbers(&file->tensor, file->values, reader->error)) return false;
      row[role] = file->values[0];
      if (file->tensor.width > 1 && !decode_one_hot(reader, file, &row[role])) return false;
    }
  }
  return true;
}

static bool admits_row(struct reader *reader) {
  struct draft *draft = reader->draft;
  int32_t count = ROLE_COUNT + draft->plan.count;
  if (elements_finite(draft->row, ELEMENT_F64, count)) return true;
  for (int32_t index = 0; index < count; index++)
    if (isinf(draft->row[index]))
      return refuse(reader->error, AT_PLACE ", column \"%s\": the value is infinite", PLACE_OF(reader->place),
                    index < ROLE_COUNT ? role_names[index] : draft->plan.features[index - ROLE_COUNT].name);
  return draft_admits_gaps(draft, &reader->place, reader->error);
}

static bool read_row(struct reader *reader) {
  struct draft *draft = reader->draft;
  struct array_file *features = reader->features;
  struct cell words[ROLE_COUNT] = {};
  if (!tensor_numbers(&features->tensor, features->values, reader->error) || !read_roles(reader, words))
    return false;
  for (int32_t index = 0; index < draft->plan.count; index++)
    draft->row[ROLE_COUNT + index] = features->values[draft->plan.features[index].place];
  if (!admits_row(reader)) return !failed(reader->error);
  if (words[ROLE_LABEL].text)
    draft->row[ROLE_LABEL] =
        levels_code(draft->plan.roles[ROLE_LABEL].levels, words[ROLE_LABEL], &reader->place, reader->error);
  char number[32];
  char *id = words[ROLE_ID].text ? cell_text(words[ROLE_ID]) : nullptr;
  if (words[ROLE_ID].text && !id)
    return refuse(reader->error, AT_PLACE ": the identifier is not UTF-8", PLACE_OF(reader->place));
  bool numbered = draft->present[ROLE_ID] && !id;
  if (numbered && fabs(draft->row[ROLE_ID]) >= 0x1p53)
    return refuse(reader->error, AT_PLACE ": identifiers from 2^53 on must be saved as text",
                  PLACE_OF(reader->place));
  if (numbered) (void)snprintf(number, sizeof number, "%.17g", draft->row[ROLE_ID]);
  if (!failed(reader->error))
    draft_add(draft, 1, &reader->place, cell_of(numbered ? number : id), reader->error);
  free(id);
  return !failed(reader->error);
}

static bool check_companion(struct reader *reader, enum role role) {
  const struct array_file *file = reader->companions[role];
  const struct tensor *tensor = &file->tensor;
  struct plan *plan = &reader->draft->plan;
  if (tensor->rows != reader->features->tensor.rows)
    return refuse(reader->error, "%s has %" PRId64 " rows, but %s has %" PRId64, file->input.name,
                  tensor->rows, reader->place.path, reader->features->tensor.rows);
  if (role != ROLE_LABEL)
    return (tensor->width == 1 && (!tensor->text || role == ROLE_ID)) ||
           refuse(reader->error, "%s must have one number a row for --%s", file->input.name,
                  role_names[role]);
  struct field *label = &plan->roles[ROLE_LABEL];
  if (reader->draft->rows && tensor->text != (label->levels != nullptr))
    return refuse(reader->error, "%s and the labels before it must all be text or all be numbers",
                  file->input.name);
  if (!tensor->text || label->levels) return true;
  if (!field_take_words(label, plan, true, reader->error)) return false;
  label->levels->column = role_names[ROLE_LABEL];
  return true;
}

static bool read_group(struct reader *reader) {
  struct draft *draft = reader->draft;
  const struct tensor *tensor = &reader->features->tensor;
  reader->place = (struct place){reader->features->input.name, "row", 0};
  if (tensor->text)
    return refuse(reader->error, "%s holds text; give the file of features first", reader->place.path);
  if (!draft_bind(draft, &(struct heading){.path = reader->place.path, .width = tensor->width},
                  reader->error))
    return false;
  draft->wide |= !tensor->narrow;
  bool present[ROLE_COUNT];
  for (enum role role = 0; role < ROLE_COUNT; role++) {
    const struct field *field = &draft->plan.roles[role];
    present[role] = reader->companions[role] || (field->name && field->place != NOWHERE);
    if (reader->companions[role] && !check_companion(reader, role)) return false;
  }
  if (!draft_expect(draft, present, reader->place.path, reader->error)) return false;
  while (reader->place.number++ < tensor->rows)
    if (!read_row(reader)) return false;
  return true;
}

static bool is_column(const char *text) {
  if (!strncmp(text, "column", strlen("column"))) text += strlen("column");
  return !text[strspn(text, "0123456789")];
}

/* An option that names a file is taken out of `options`, so that the rest name columns. The files are the
 * training data's, and say nothing of its validation data. */
static void open_stated(struct reader *reader, lockstep_options *options,
                        struct array_file files[ROLE_COUNT]) {
  const char **stated[ROLE_COUNT] = {&options->y, &options->weights, &options->offset, &options->exposure,
                                     &options->id};
  for (enum role role = 0; role < ROLE_COUNT && !failed(reader->error); role++) {
    const char *path = *stated[role];
    if (!path || is_column(path)) continue;
    *stated[role] = nullptr;
    if (reader->draft->like && options->validation) continue;
    reader->companions[role] = &files[role];
    open_file(&files[role], path, reader->draft, reader->error);
  }
}

/* Labels have their features' rows, in one column or one-hot. */
static bool is_labels(const struct tensor *next, const struct tensor *features) {
  return next->width == 1 || (next->width != features->width && next->rows == features->rows);
}

bool read_arrays(struct draft *draft, struct inflow *input, const char *const *paths, int count,
                 lockstep_error *error) {
  if (draft->options->categorical || draft->options->hash)
    return refuse(error, "%s is an array; --categorical and --hash apply to tables", input->name);
  const lockstep_options *given = draft->options;
  lockstep_options options = *given;
  draft->options = &options;
  struct array_file stated[ROLE_COUNT] = {};
  struct array_file pair[2] = {{.input = *input}};
  *input = (struct inflow){};
  struct reader reader = {.draft = draft, .features = &pair[0], .error = error};
  if (open_file(&pair[0], nullptr, draft, error)) open_stated(&reader, &options, stated);
  for (enum role role = 0; role < ROLE_COUNT; role++)
    if (reader.companions[role] && count > 2 - (role == ROLE_LABEL))
      (void)refuse(error, "--%s names a file, so there can be only one file of features", role_names[role]);

  for (int next = 1; !failed(error) && reader.features;) {
    struct array_file *other = &pair[reader.features == pair];
    const char *path = next < count ? paths[next++] : nullptr;
    if (path && !open_file(other, path, draft, error)) break;
    bool labels = other->values && !given->y && is_labels(&other->tensor, &reader.features->tensor);
    if (!stated[ROLE_LABEL].values) reader.companions[ROLE_LABEL] = labels ? other : nullptr;
    read_group(&reader);
    close_file(reader.features);
    if (labels) close_file(other);
    if (labels && next < count && !failed(error)) open_file(other, paths[next++], draft, error);
    reader.features = other->values ? other : nullptr;
  }
  for (enum role role = 0; role < ROLE_COUNT; role++) close_file(&stated[role]);
  close_file(&pair[0]);
  close_file(&pair[1]);
  draft->options = given;
  return !failed(error);
}
