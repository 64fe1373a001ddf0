/* Reading the files' headers, each on one rank, and checking that they make one data set. */
#include "base/note.h"
#include "base/numbers.h"
#include "data/columns.h"
#include "data/datasets.h"
#include "data/files.h"
#include "data/recipe.h"
#include "data/share.h"

#include <string.h>

/* What the rank that read a header tells the others. */
struct report {
  struct source_shape shape;
  int32_t shared; /* columns that it has in common with the reference */
  bool identical;
};

/* The reference is the model, or else the first file. */
struct survey {
  struct shard *shard;
  struct files *files;
  struct comm *comm;
  const lockstep_options *options;
  bool applying;
  const char *reference; /* its name */
  struct demands demands;
  struct pool pool;
  float *lacking; /* [columns]: how many files lack each */
  const struct report *reports;
};

static bool share_reference(struct survey *survey, lockstep_error *error) {
  struct schema *schema = &survey->shard->schema;
  struct comm *comm = survey->comm;
  struct source *source =
      comm->rank == 0 ? files_source(survey->files, survey->files->parts, true, error) : nullptr;
  struct source_shape shape = source ? source_shape(source) : (struct source_shape){};
  char **names = shape.named ? source_names(source, false, &survey->pool, error) : nullptr;
  char *recipe = source ? pool_text(&survey->pool, source_recipe(source), error) : nullptr;
  int32_t count = 0;
  char **recipes = share_words(comm, &schema->pool, &recipe, recipe != nullptr, &count, error);
  if (!recipes) return false;
  schema->recipe = count ? recipes[0] : nullptr;
  comm_broadcast(comm, 0, &shape, sizeof shape);
  schema->columns = shape.columns;
  if (shape.named)
    schema->names = share_words(comm, &schema->pool, names, names ? shape.columns : 0, &count, error);
  survey->demands = (struct demands){shape.offset, shape.genes || datasets_demands(schema->recipe).genes};
  return !failed(error);
}

/* Genes may be absent, and so may a level of a category, "name=level", whose indicator is then zero. */
static bool note_lacking(struct survey *survey, const struct part *part, const struct column_match *match,
                         struct pool *pool, lockstep_error *error) {
  const struct schema *schema = &survey->shard->schema;
  bool genes = survey->demands.genes || part->shape.genes;
  bool *present = pool_array(pool, bool, schema->columns, error);
  if (!present) return false;
  for (int32_t i = 0; i < part->shape.columns; i++)
    if (match->map[i] >= 0) present[match->map[i]] = true;
  for (int32_t i = 0; i < schema->columns; i++) {
    if (present[i]) continue;
    survey->lacking[i]++;
    if (!genes && !(survey->applying && strchr(schema->names[i], '=')))
      return refuse(error, "%s has no column \"%s\", which %s has", part->name, schema->names[i],
                    survey->reference);
  }
  if (!genes && !survey->applying && match->shared < part->shape.columns)
    return refuse(error, "%s has %d columns that %s lacks: convert the tables together", part->name,
                  part->shape.columns - match->shared, survey->reference);
  return !genes || 2 * (int64_t)match->shared >= schema->columns ||
         refuse(error, "%s has only %d of the %d columns of %s, by name. An overlap under half is too low",
                part->name, match->shared, schema->columns, survey->reference);
}

static bool read_header(struct survey *survey, struct part *part, struct report *report,
                        lockstep_error *error) {
  const struct schema *schema = &survey->shard->schema;
  struct source *source = files_source(survey->files, part, true, error);
  if (!source) return false;
  if (!survey->files->temporary &&
      !recipe_agrees(schema->recipe, source_recipe(source), !survey->applying, part->name, error))
    return false;
  report->shape = part->shape = source_shape(source);
  report->shared = (int32_t)least(part->shape.columns, schema->columns);
  report->identical = true;
  if (!schema->names || !part->shape.named || (!survey->applying && part == survey->files->parts))
    return true;
  struct pool pool = {};
  struct column_match match;
  if (columns_match(source, schema->names, schema->columns, &pool, &match, error)) {
    report->shared = match.shared;
    report->identical = match.identical;
    if (match.doubtful)
      (void)refuse(error,
                   "%s and %s have their columns in different orders, and both have several named \"%s\", "
                   "which could be swapped. "
                   "Make the names unique before reordering, as AnnData's var_names_make_unique does",
                   part->name, survey->reference, match.doubtful);
    else if (!match.identical)
      (void)note_lacking(survey, part, &match, &pool, error);
  }
  pool_free(&pool);
  return !failed(error);
}

/* Ranks take the headers in runs, so that most of the files that a rank will read are ones that it opened. */
static bool read_headers(struct survey *survey, lockstep_error *error) {
  struct files *files = survey->files;
  const struct schema *schema = &survey->shard->schema;
  struct comm *comm = survey->comm;
  int64_t first = divide_up((int64_t)files->count * comm->rank, comm->size);
  int64_t count = divide_up((int64_t)files->count * (comm->rank + 1), comm->size) - first;
  struct report *mine = pool_array(&survey->pool, struct report, count, error);
  survey->lacking = pool_array(&survey->pool, float, schema->names ? schema->columns : 0, error);
  for (int64_t i = 0; i < count && !failed(error); i++)
    (void)read_header(survey, &files->parts[first + i], &mine[i], error);
  int64_t bytes = count * (int64_t)sizeof *mine;
  survey->reports = share_bytes(comm, &survey->pool, mine, bytes, &bytes, error);
  return survey->reports != nullptr;
}

/* Without a model, the data set has the columns that all of its files have. */
static bool keep_common_columns(struct survey *survey, lockstep_error *error) {
  struct schema *schema = &survey->shard->schema;
  struct files *files = survey->files;
  bool differ = false;
  for (int i = 0; i < files->count; i++) differ |= !survey->reports[i].identical;
  if (!differ) return true;
  comm_sum_floats(survey->comm, survey->lacking, schema->columns);
  int32_t all = schema->columns;
  int32_t common = 0;
  for (int32_t i = 0; i < all; i++) {
    if (survey->lacking[i] > 0) continue;
    if (!survey->applying) schema->names[common] = schema->names[i];
    common++;
  }
  if (!survey->applying) schema->columns = common;
  for (int i = 0; i < files->count; i++)
    files->parts[i].by_name =
        survey->reports[i].shape.named && (!survey->reports[i].identical || schema->columns < all);
  if (!survey->applying && 2 * (int64_t)common < all)
    return refuse(
        error, "only %d of the %d columns of %s are in every file, by name. An overlap under half is too low",
        common, all, survey->reference);
  const char *others = survey->applying ? "; the others count as zero" : "; the others are left out";
  if (survey->comm->rank == 0)
    note(survey->options, "columns matched by name: %d of the %d in %s overlap with %s%s", common, all,
         survey->reference, files->count > 1 ? "every file" : files->parts[0].name,
         common < all ? others : "");
  return true;
}

static bool check_width(const struct survey *survey, const struct part *part, lockstep_error *error) {
  int32_t columns = survey->shard->schema.columns;
  if (part->by_name || part->shape.columns == columns) return true;
  /* A sparse file's width is often just the last column that it uses. */
  if (!survey->applying || !part->shape.sparse || survey->demands.genes || part->shape.genes)
    return refuse(error, "%s has %d columns, but %s has %d", part->name, part->shape.columns,
                  survey->reference, columns);
  if (survey->comm->rank == 0)
    note(survey->options, "%s has %d columns and the model has %d: the difference counts as zero", part->name,
         part->shape.columns, columns);
  return true;
}

static bool check_alike(const struct part *part, const struct part *model, lockstep_error *error) {
  const struct source_shape *a = &part->shape;
  const struct source_shape *b = &model->shape;
  const struct {
    bool own, other;
    const char *what;
  } traits[] = {{a->labelled, b->labelled, "labels"},
                {a->text_labels, b->text_labels, "text for labels"},
                {a->weighted, b->weighted, "weights"},
                {a->offset, b->offset, "offsets"}};
  for (int i = 0; i < COUNT_OF(traits); i++)
    if (traits[i].own != traits[i].other)
      return refuse(error, "%s has %s, and %s does not", (traits[i].own ? part : model)->name, traits[i].what,
                    (traits[i].own ? model : part)->name);
  return true;
}

static bool describe(struct survey *survey, lockstep_error *error) {
  struct shard *shard = survey->shard;
  struct files *files = survey->files;
  const struct part *first = nullptr;
  shard->precision = LOCKSTEP_F32;
  shard->identified = true;
  for (int i = 0; i < files->count; i++) {
    struct part *part = &files->parts[i];
    part->shape = survey->reports[i].shape;
    part->first_row = shard->total_rows;
    part->first_value = shard->total_values;
    if (!check_width(survey, part, error)) return false;
    if (part->shape.rows == 0) continue; /* whose types mean nothing */
    if (!first) first = part;
    if (!check_alike(part, first, error)) return false;
    shard->total_rows += part->shape.rows;
    shard->total_values += part->shape.values;
    if (shard->total_values + shard->total_rows > (int64_t)1 << 56)
      return refuse(error, "the files claim more than 2^56 values, which is the limit");
    shard->sparse |= part->shape.sparse;
    shard->identified &= part->shape.identified;
    files->labels.categorical |= part->shape.categorical;
    if (part->shape.precision == LOCKSTEP_F64 && survey->options->precision != LOCKSTEP_F32)
      shard->precision = LOCKSTEP_F64;
  }
  if (!first) return refuse(error, "%s has no rows", files->labels.name);
  if (!shard->sparse) shard->total_values = shard->total_rows * shard->schema.columns;
  shard->labelled = first->shape.labelled;
  shard->weighted = first->shape.weighted;
  shard->offset = first->shape.offset;
  files->labels.text = first->shape.text_labels;
  if (shard->schema.loss == LOCKSTEP_LOSS_AUTO) shard->schema.loss = first->shape.loss;
  return !survey->applying || shard->offset || !survey->demands.offset ||
         refuse(error,
                "the model was fitted with an offset, and %s has none: name it with --offset or --exposure",
                first->name);
}

bool files_survey(struct shard *shard, struct comm *comm, const lockstep_options *options,
                  const struct schema *like, lockstep_error *error) {
  struct survey survey = {.shard = shard,
                          .files = shard->files,
                          .comm = comm,
                          .options = options,
                          .applying = like != nullptr,
                          .reference = like ? "the model" : shard->files->parts[0].name,
                          .demands = datasets_demands(shard->schema.recipe)};
  if ((like || share_reference(&survey, error)) && read_headers(&survey, error) &&
      keep_common_columns(&survey, error) && describe(&survey, error) && !like) {
    survey.demands.offset = shard->offset;
    (void)datasets_remember(&shard->schema, &shard->files->choice, survey.demands, error);
  }
  pool_free(&survey.pool);
  return comm_agree(comm, error);
}
