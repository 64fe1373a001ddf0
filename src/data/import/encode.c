#include "data/import/encode.h"

#include "base/note.h"
#include "base/numbers.h"
#include "io/element.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

enum {
  BLOCK_VALUES = 100000,
  BLOCK_ROWS = 1 << 13,
  ID_BYTES = KILOBYTE * KILOBYTE,
  DENSE_SPREAD = 4 /* columns for each feature, past which rows are stored sparse */
};

/* How one feature becomes columns. */
struct expansion {
  int32_t start;  /* its first column */
  int32_t *ranks; /* the field's */
  bool words;
};

struct encoder {
  struct draft *draft;
  struct row_source source;
  struct expansion *expansions; /* [plan.count] */
  bool words;                   /* some feature has them */
  int32_t base;                 /* of LIBSVM indices */
  int64_t longest;              /* values in an encoded row */
  double *drafted, *numbers;    /* [draft->longest] */
  double *wide;                 /* [longest]: a row before it is narrowed */
  double *fills;                /* [plan.count]: for missing numbers */
  int32_t *hashes;              /* [plan.count] */
  /* A block. */
  void *stored;
  double *labels, *weights, *offsets;
  int32_t *indices;
  int64_t *starts;
  char **ids;
  char *id_text;
};

static int compare_hashes(const void *first, const void *second) {
  return *(const int32_t *)first - *(const int32_t *)second;
}

/* Of a few, each goes to the place that a count of the smaller ones gives, with no branch to mispredict. */
static void sort_hashes(int32_t *hashes, int32_t count) {
  enum { FEW = 256 };
  if (count > FEW) {
    qsort(hashes, (size_t)count, sizeof *hashes, compare_hashes);
    return;
  }
  int32_t given[FEW + 8];
  int32_t padded = (count + 7) & ~7;
  for (int32_t index = 0; index < padded; index++) given[index] = index < count ? hashes[index] : INT32_MAX;
  memset(hashes, -1, (size_t)count * sizeof *hashes);
  for (int32_t index = 0; index < count; index++) {
    int32_t place = 0;
    for (int32_t other = 0; other < padded; other++) place += given[other] < given[index];
    while (hashes[place] >= 0) place++;
    hashes[place] = given[index];
  }
}

static void finish_numbers(const struct encoder *encoder, int32_t count, double *restrict numbers) {
  const double *restrict drafted = encoder->drafted;
  const double *restrict fills = encoder->fills;
  for (int32_t index = 0; fills && index < count; index++) {
    double fill = fills[index];
    numbers[index] = drafted[index] == drafted[index] ? drafted[index] : fill;
  }
  if (!fills) memcpy(numbers, drafted, (size_t)count * sizeof *numbers);
  double divisor = encoder->draft->plan.divide;
  for (int32_t index = 0; divisor != 1 && index < count; index++) numbers[index] /= divisor;
}

/* Each of the three returns the number of values that it wrote. A code is NaN or negative for no level. */
static int64_t encode_dense(const struct encoder *encoder, double *values) {
  int32_t count = encoder->draft->plan.count;
  finish_numbers(encoder, count, encoder->words ? encoder->numbers : values);
  if (!encoder->words) return count;
  memset(values, 0, (size_t)encoder->source.columns * sizeof *values);
  for (int32_t feature = 0; feature < count; feature++) {
    const struct expansion *expansion = &encoder->expansions[feature];
    double code = encoder->drafted[feature];
    if (!expansion->words)
      values[expansion->start] = encoder->numbers[feature];
    else if (code >= 0)
      values[expansion->start + expansion->ranks[(int32_t)code]] = 1;
  }
  return encoder->source.columns;
}

static int64_t encode_sparse(const struct encoder *encoder, double *values, int32_t *indices) {
  int64_t count = 0;
  int32_t hashed = 0;
  finish_numbers(encoder, encoder->draft->plan.count, encoder->numbers);
  for (int32_t feature = 0; feature < encoder->draft->plan.count; feature++) {
    const struct expansion *expansion = &encoder->expansions[feature];
    double code = encoder->drafted[feature];
    if (!expansion->words) {
      indices[count] = expansion->start;
      values[count] = encoder->numbers[feature];
      count += values[count] != 0;
    } else if (code >= 0 && expansion->ranks) {
      indices[count] = expansion->start + expansion->ranks[(int32_t)code];
      values[count++] = 1;
    } else if (code >= 0) {
      encoder->hashes[hashed++] = expansion->start + (int32_t)code;
    }
  }
  /* Levels that collide add up. */
  sort_hashes(encoder->hashes, hashed);
  for (int32_t index = 0; index < hashed; index++) {
    if (!index || encoder->hashes[index] != encoder->hashes[index - 1]) {
      indices[count] = encoder->hashes[index];
      values[count++] = 0;
    }
    values[count - 1]++;
  }
  return count;
}

static int64_t encode_libsvm(const struct encoder *encoder, int32_t count, double *values, int32_t *indices) {
  while (count && indices[count - 1] - encoder->base >= encoder->source.columns) count--;
  for (int32_t entry = 0; entry < count; entry++) indices[entry] -= encoder->base;
  finish_numbers(encoder, count, values);
  return count;
}

static bool read_values(struct encoder *encoder, int32_t count, lockstep_error *error) {
  struct draft *draft = encoder->draft;
  size_t bytes = (size_t)count * element_bytes(draft->element);
  if (draft->element == ELEMENT_F64) return tape_read(&draft->values, encoder->drafted, bytes, error);
  if (!tape_read(&draft->values, draft->packed, bytes, error)) return false;
  elements_convert(draft->packed, draft->element, count, encoder->drafted, ELEMENT_F64, 1);
  return true;
}

/* Puts a row's values in the block from `start` on. Returns their count, or -1. */
static int64_t encode_values(struct encoder *encoder, const struct draft_head *head, int64_t start,
                             lockstep_error *error) {
  struct draft *draft = encoder->draft;
  enum element stored = encoder->source.stored;
  void *place = (char *)encoder->stored + (size_t)start * element_bytes(stored);
  if (encoder->source.matrix)
    return tape_read(&draft->values, place, (size_t)head->count * element_bytes(stored), error) ? head->count
                                                                                                : -1;

  double *values = stored == ELEMENT_F64 ? place : encoder->wide;
  int32_t *indices = encoder->indices + start;
  bool libsvm = draft->plan.format == FORMAT_LIBSVM;
  if (!read_values(encoder, head->count, error) ||
      (libsvm && !tape_read(&draft->heads, indices, (size_t)head->count * sizeof *indices, error)))
    return -1;
  int64_t count = libsvm                   ? encode_libsvm(encoder, head->count, values, indices)
                  : encoder->source.sparse ? encode_sparse(encoder, values, indices)
                                           : encode_dense(encoder, values);
  if (stored != ELEMENT_F64) values_narrow(values, count, place, stored);
  return count;
}

/* Advances `id` past the row's. */
static bool encode_row(struct encoder *encoder, int64_t slot, bool bare, char **id, lockstep_error *error) {
  struct tape *tape = &encoder->draft->heads;
  struct draft_head head;
  if (!tape_read(tape, &head, sizeof head, error)) return false;
  encoder->starts[slot + 1] =
      encoder->starts[slot] + (bare ? 0 : encode_values(encoder, &head, encoder->starts[slot], error));
  if (failed(error)) return false;
  encoder->labels[slot] = head.label;
  encoder->weights[slot] = head.weight;
  encoder->offsets[slot] = head.offset;
  if (!encoder->source.identified) return true;
  encoder->ids[slot] = *id;
  *id += head.id_bytes ? head.id_bytes : 1 + snprintf(*id, LONGEST_ID, "%" PRId64, head.number);
  return tape_read(tape, encoder->ids[slot], (size_t)head.id_bytes, error);
}

static bool read_block(void *context, int64_t first, int64_t limit, struct row_piece *piece,
                       lockstep_error *error) {
  struct encoder *encoder = context;
  const struct row_source *source = &encoder->source;
  if (!first && !(tape_rewind(&encoder->draft->heads, error) && tape_rewind(&encoder->draft->values, error)))
    return false;
  int64_t count = 0;
  for (char *id = encoder->id_text; count < least(limit, BLOCK_ROWS) &&
                                    encoder->starts[count] < BLOCK_VALUES && id - encoder->id_text < ID_BYTES;
       count++)
    if (!encode_row(encoder, count, piece->bare, &id, error)) return false;
  piece->ids = encoder->ids;
  piece->rows = (row_block){.count = count,
                            .columns = source->columns,
                            .precision = source->precision,
                            .values = encoder->stored,
                            .starts = source->sparse ? encoder->starts : NULL,
                            .indices = encoder->indices,
                            .labels = encoder->labels,
                            .weights = encoder->weights,
                            .offsets = encoder->offsets};
  return elements_finite(piece->rows.values, source->stored, encoder->starts[count]) ||
         refuse(error, "a value in rows %" PRId64 " to %" PRId64 " is too large for %s", first + 1,
                first + count,
                source->stored == ELEMENT_F32 ? "float32; give --precision f64" : "float64 after --divide");
}

static int compare_levels(const void *first, const void *second, void *words) {
  return strcmp(((char **)words)[*(const int32_t *)first], ((char **)words)[*(const int32_t *)second]);
}

/* Sorted levels make the columns independent of the order of the rows. */
static int32_t *rank_levels(struct pool *pool, const struct lexicon *levels, lockstep_error *error) {
  int32_t *order = pool_array(pool, int32_t, levels->count, error);
  int32_t *ranks = pool_array(pool, int32_t, levels->count, error);
  if (failed(error)) return NULL;
  for (int32_t level = 0; level < levels->count; level++) order[level] = level;
  qsort_r(order, (size_t)levels->count, sizeof *order, compare_levels, (void *)levels->words);
  for (int32_t rank = 0; rank < levels->count; rank++) ranks[order[rank]] = rank;
  return ranks;
}

static void name_columns(struct encoder *encoder, lockstep_error *error) {
  struct draft *draft = encoder->draft;
  char **names = pool_array(&draft->pool, char *, encoder->source.columns, error);
  for (int32_t feature = 0; feature < draft->plan.count && !failed(error); feature++) {
    const struct field *field = &draft->plan.features[feature];
    const struct expansion *expansion = &encoder->expansions[feature];
    if (!field->levels) names[expansion->start] = (char *)field->name;
    for (int32_t level = 0; expansion->ranks && field->levels && level < field->levels->words.count;
         level++) {
      const char *word = field->levels->words.words[level];
      size_t size = strlen(field->name) + strlen(word) + 2;
      char *name = names[expansion->start + expansion->ranks[level]] =
          pool_take(&draft->pool, 1, size, error);
      if (name) (void)snprintf(name, size, "%s=%s", field->name, word);
    }
  }
  encoder->source.names = names;
}

/* If so, the first one's number gives the others'. */
static bool features_adjoin(const struct plan *plan) {
  for (int32_t feature = 1; feature < plan->count; feature++)
    if (plan->features[feature].home != plan->features[0].home + feature) return false;
  return true;
}

/* Features keep their order, and hashed columns come last. */
static bool lay_out_fields(struct encoder *encoder, lockstep_error *error) {
  struct draft *draft = encoder->draft;
  struct plan *plan = &draft->plan;
  encoder->expansions = pool_array(&draft->pool, struct expansion, plan->count, error);
  encoder->fills = pool_array(&draft->pool, double, plan->count, error);
  int64_t columns = 0;
  for (int32_t feature = 0; feature < plan->count && !failed(error); feature++) {
    struct field *field = &plan->features[feature];
    struct expansion *expansion = &encoder->expansions[feature];
    *expansion = (struct expansion){.start = (int32_t)columns, .words = field->levels};
    encoder->fills[feature] = plan->missing == LOCKSTEP_MISSING_MEAN ? field->mean : 0;
    encoder->words |= expansion->words;
    if (field->levels && !plan->hash)
      expansion->ranks = field->ranks = rank_levels(&draft->pool, &field->levels->words, error);
    columns += !field->levels ? 1 : plan->hash ? 0 : field->levels->words.count;
  }
  if (failed(error)) return false;
  if (!encoder->words) plan->hash = 0;
  for (int32_t feature = 0; plan->hash && feature < plan->count; feature++)
    if (encoder->expansions[feature].words) encoder->expansions[feature].start = (int32_t)columns;
  if (plan->hash) columns += (int64_t)1 << plan->hash;
  if (columns > INT32_MAX || !columns)
    return refuse(error, "the levels make %" PRId64 " columns; the limit is 1 to %d", columns, INT32_MAX);
  encoder->source.columns = (int32_t)columns;
  encoder->source.sparse = plan->hash || columns > (int64_t)DENSE_SPREAD * plan->count;
  encoder->longest = encoder->source.sparse ? plan->count : columns;
  if (draft->like)
    encoder->source.names = draft->like->names;
  else if (!plan->hash && (plan->named || encoder->words || !features_adjoin(plan)))
    name_columns(encoder, error);
  if (draft->like && columns != draft->like->columns)
    return refuse(error, "the files give %" PRId64 " columns, but the model has %d", columns,
                  draft->like->columns);
  return !failed(error);
}

static bool lay_out_libsvm(struct encoder *encoder, lockstep_error *error) {
  struct draft *draft = encoder->draft;
  struct plan *plan = &draft->plan;
  if (!plan->index_base && draft->like && draft->least_index)
    note(draft->options, "indices are taken to count from 1; --index-base 0 says otherwise");
  if (!plan->index_base) plan->index_base = draft->least_index ? LOCKSTEP_BASE_1 : LOCKSTEP_BASE_0;
  encoder->base = plan->index_base == LOCKSTEP_BASE_1;
  int32_t used = draft->greatest_index + 1 - encoder->base;
  encoder->source.columns = draft->like ? draft->like->columns : used;
  encoder->source.sparse = true;
  encoder->longest = draft->longest;
  if (used > encoder->source.columns)
    note(draft->options, "indices reach %d, but the model's end at %d; entries beyond are ignored",
         draft->greatest_index, encoder->source.columns - 1 + encoder->base);
  return encoder->source.columns > 0 || refuse(error, "no row has an INDEX:VALUE entry");
}

static bool make_room(struct encoder *encoder, lockstep_error *error) {
  struct pool *pool = &encoder->draft->pool;
  int64_t rows = least(BLOCK_ROWS, encoder->source.rows);
  int64_t capacity = least(BLOCK_VALUES, rows * encoder->longest) + encoder->longest + 1;
  encoder->drafted = pool_array(pool, double, encoder->draft->longest, error);
  encoder->numbers = pool_array(pool, double, encoder->draft->longest, error);
  encoder->hashes = pool_array(pool, int32_t, encoder->draft->plan.count, error);
  encoder->wide = pool_array(pool, double, encoder->longest + 1, error);
  encoder->stored = pool_array(pool, double, capacity, error);
  encoder->indices = pool_array(pool, int32_t, capacity, error);
  encoder->starts = pool_array(pool, int64_t, rows + 1, error);
  encoder->labels = pool_array(pool, double, rows, error);
  encoder->weights = pool_array(pool, double, rows, error);
  encoder->offsets = pool_array(pool, double, rows, error);
  encoder->ids = pool_array(pool, char *, rows, error);
  encoder->id_text = pool_array(pool, char, encoder->source.identified ? ID_BYTES + LONGEST_ID : 0, error);
  return !failed(error);
}

/* Values that are stored as they were drafted need no wider type than the draft did. */
static enum element narrowest(const struct encoder *encoder) {
  const struct draft *draft = encoder->draft;
  enum element full = element_of(encoder->source.precision);
  bool unchanged =
      draft_is_verbatim(draft) ||
      (draft->plan.divide == 1 && draft->plan.missing != LOCKSTEP_MISSING_MEAN && !draft->plan.hash);
  return unchanged && draft->element < full ? draft->element : full;
}

bool encode_draft(struct draft *draft, struct row_source *source, lockstep_error *error) {
  struct encoder *encoder = pool_array(&draft->pool, struct encoder, 1, error);
  if (!encoder) return false;
  const bool *present = draft->present;
  const struct levels *classes = present[ROLE_LABEL] ? draft->plan.roles[ROLE_LABEL].levels : NULL;
  lockstep_precision natural = draft->wide ? LOCKSTEP_F64 : LOCKSTEP_F32;
  encoder->draft = draft;
  encoder->source =
      (struct row_source){.rows = draft->rows,
                          .precision = draft->options->precision ? draft->options->precision : natural,
                          .labelled = present[ROLE_LABEL],
                          .weighted = present[ROLE_WEIGHT],
                          .offset = present[ROLE_OFFSET] || present[ROLE_EXPOSURE],
                          /* Where rows were dropped, only their numbers can match predictions to the file. */
                          .identified = present[ROLE_ID] || (draft->like && draft->dropped),
                          .label_count = classes ? classes->words.count : 0,
                          .label_names = classes ? classes->words.words : NULL,
                          .loss = present[ROLE_EXPOSURE] ? LOCKSTEP_POISSON : LOCKSTEP_LOSS_AUTO,
                          .read = read_block,
                          .context = encoder};
  if (!(draft->plan.format == FORMAT_LIBSVM ? lay_out_libsvm : lay_out_fields)(encoder, error) ||
      !make_room(encoder, error))
    return false;
  encoder->source.stored = narrowest(encoder);
  if (draft_is_verbatim(draft) && encoder->source.stored == draft->element)
    encoder->source.matrix = &draft->values;
  *source = encoder->source;
  source->recipe = plan_to_recipe(&draft->plan, present, error);
  return source->recipe;
}
