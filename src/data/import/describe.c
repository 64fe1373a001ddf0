#include "data/import/describe.h"

#include "base/note.h"
#include "data/import/encoder.h"

static bool set_indicators_apart(struct encoder *encoder, lockstep_error *error) {
  const struct expansion *expansion = &encoder->draft->expansion;
  if (!expansion->indicator_count || expansion->indicator_count == expansion->columns) return true;
  uint8_t *is_indicator = pool_array(&encoder->draft->pool, uint8_t, expansion->columns, error);
  if (!is_indicator) return false;
  memset(is_indicator, true, (size_t)expansion->columns);
  for (const struct spread *spread = expansion->spreads; spread < expansion->spreads + expansion->count;
       spread++)
    if (!spread->words) is_indicator[spread->start] = false;
  encoder->source.is_indicator = is_indicator;
  encoder->source.indicator_count = expansion->indicator_count;
  return true;
}

static bool lay_out_fields(struct encoder *encoder, lockstep_error *error) {
  struct draft *draft = encoder->draft;
  struct plan *plan = &draft->plan;
  struct row_source *source = &encoder->source;
  if (!draft->sparse && !expansion_open(&draft->expansion, plan, draft->number_slots, error)) return false;
  source->columns = draft->expansion.columns;
  if (draft->like && source->columns != draft->like->columns)
    return refuse(error, "the files give %d columns, but the model has %d", source->columns,
                  draft->like->columns);
  source->names = draft->like ? draft->like->names : expansion_names(&draft->expansion, plan, error);
  /* HDF5 counts the rows of a virtual dataset's blocks in 32 bits. */
  source->sparse = source->narrow_indices =
      expansion_is_sparse(plan) || (draft->expansion.indicator_count && draft->rows > UINT32_MAX);
  return encoder_open(encoder, plan->count, error) &&
         (source->sparse || set_indicators_apart(encoder, error));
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
  if (used > encoder->source.columns)
    note(draft->options, "indices reach %d, but the model's end at %d; entries beyond are ignored",
         draft->greatest_index, encoder->source.columns - 1 + encoder->base);
  if (encoder->source.columns < 1) return refuse(error, "no row has an INDEX:VALUE entry");
  return encoder_open(encoder, draft->longest, error);
}

/* Of sparse rows; 0 where only encoding them can tell. */
static int64_t count_entries(const struct draft *draft) {
  const struct plan *plan = &draft->plan;
  if (draft->sparse) return draft_is_verbatim(draft) ? draft->entries : 0;
  if (plan->hash || plan->divide != 1 || draft_has_late_words(draft)) return 0;
  int64_t entries = draft->nonzeros;
  for (const struct field *field = plan->features; field < plan->features + plan->count; field++) {
    if (!field->levels && plan->missing == LOCKSTEP_MISSING_MEAN && field->mean != 0)
      entries += draft->missing[field->slot];
  }
  return entries;
}

/* Values that are stored as they were drafted need no wider type than the draft did. */
static void choose_storage(struct encoder *encoder) {
  struct draft *draft = encoder->draft;
  struct row_source *source = &encoder->source;
  enum element full = element_of(source->precision);
  bool verbatim = draft_is_verbatim(draft);
  bool expands = source->sparse && !draft->sparse;
  bool exact = (verbatim || (draft->plan.divide == 1 && draft->plan.missing != LOCKSTEP_MISSING_MEAN)) &&
               !(expands && draft->plan.hash && draft->plan.count > UINT8_MAX); /* where hashes add up */
  source->stored = exact && draft->element < full ? draft->element : full;
  encoder->verbatim = verbatim && !expands && source->stored == draft->element;
  source->tape = expands ? nullptr : draft_keeper(draft);
  source->tape_has_indices = source->tape == &draft->tapes[TRACK_CODES];
  /* A string of its own length takes HDF5 32 bytes more, and far longer. */
  if (draft->longest_id * draft->rows <= draft->id_bytes + 32 * draft->rows)
    source->id_bytes = draft->longest_id;
  if (source->sparse) source->entries = count_entries(draft);
  if (source->sparse || draft->expansion.indicator_count < source->columns) return;
  /* The indicators are the whole matrix. */
  source->stored = ELEMENT_U8;
  source->tape = nullptr;
}

bool draft_describe(struct draft *draft, struct row_source *source, lockstep_error *error) {
  struct encoder *encoder = pool_array(&draft->pool, struct encoder, 1, error);
  if (!encoder) return false;
  const bool *present = draft->present;
  const struct levels *classes = present[ROLE_LABEL] ? draft->plan.roles[ROLE_LABEL].levels : nullptr;
  lockstep_precision natural = draft->wide ? LOCKSTEP_F64 : LOCKSTEP_F32;
  encoder->draft = draft;
  encoder->source =
      (struct row_source){.rows = draft->rows,
                          .precision = draft->options->precision ? draft->options->precision : natural,
                          .labelled = present[ROLE_LABEL],
                          .weighted = present[ROLE_WEIGHT],
                          .offset = present[ROLE_OFFSET] || present[ROLE_EXPOSURE],
                          /* Where rows were dropped, only their numbers can match predictions to the file. */
                          .identified = present[ROLE_ID] || (draft->like && draft->dropped + draft->emptied),
                          .label_count = classes ? classes->words.count : 0,
                          .label_names = classes ? classes->words.words : nullptr,
                          .loss = present[ROLE_EXPOSURE] ? LOCKSTEP_POISSON : LOCKSTEP_LOSS_AUTO,
                          .read = encoder_read,
                          .context = encoder};
  if (!(draft->plan.format == FORMAT_LIBSVM ? lay_out_libsvm : lay_out_fields)(encoder, error)) return false;
  choose_storage(encoder);
  *source = encoder->source;
  source->recipe = plan_to_recipe(&draft->plan, present, error);
  return source->recipe;
}
