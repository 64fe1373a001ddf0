/* Putting a draft's rows on its tapes. */
#include "base/numbers.h"
#include "data/import/draft.h"

#include <math.h>

constexpr int REVIEW_ENTRIES = 16 * KILOBYTE;

bool draft_has_late_words(const struct draft *draft) {
  for (int32_t slot = ROLE_COUNT; slot < ROLE_COUNT + draft->number_slots; slot++)
    if (draft->fields[slot]->levels) return true;
  return false;
}

bool draft_is_verbatim(const struct draft *draft) {
  /* A model may cut LIBSVM rows short. Other sparse rows are expanded from final values. */
  if (draft->plan.format == FORMAT_LIBSVM) return draft->plan.divide == 1 && !draft->like;
  return draft->sparse || (draft->plan.divide == 1 && !draft->unfilled && !draft_has_late_words(draft));
}

struct tape *draft_keeper(struct draft *draft) {
  const struct plan *plan = &draft->plan;
  bool expanded = draft->sparse && plan->format != FORMAT_LIBSVM;
  if (expanded && plan->hash && draft->element != ELEMENT_F64) return &draft->tapes[TRACK_CODES];
  bool rounded = draft->options->precision == LOCKSTEP_F32 && draft->element == ELEMENT_F64;
  bool final = draft->sparse || !expansion_is_sparse(plan);
  return final && !rounded && draft_is_verbatim(draft) ? &draft->tapes[TRACK_VALUES] : nullptr;
}

/* The disk starts on the tape that will be kept, and on nothing that encoding will change. */
static void mark_keeper(struct draft *draft) {
  const struct tape *keeper = draft->lasting ? draft_keeper(draft) : nullptr;
  for (struct tape *tape = draft->tapes; tape < draft->tapes + TRACK_COUNT; tape++)
    tape->lasting = tape == keeper;
}

/* Copies the values so far to a tape of the next wider type. */
static bool widen(struct draft *draft, lockstep_error *error) {
  constexpr int AT_ONCE = 1024;
  struct tape *values = &draft->tapes[TRACK_VALUES];
  struct tape narrow = *values;
  enum element before = draft->element;
  draft->element = before == ELEMENT_U8 ? ELEMENT_U16 : before == ELEMENT_U16 ? ELEMENT_F32 : ELEMENT_F64;
  if (!draft->entries) return true;
  if (tape_open(values, draft->beside, error)) tape_rewind(&narrow, error);
  float old[AT_ONCE];
  double wide[AT_ONCE];
  for (int64_t done = 0; done < draft->entries && !failed(error); done += AT_ONCE) {
    int64_t count = least(AT_ONCE, draft->entries - done);
    if (!tape_read(&narrow, old, (size_t)count * element_bytes(before), error)) break;
    elements_convert(old, before, count, wide, ELEMENT_F64, 1);
    elements_narrow(wide, count, old, draft->element);
    tape_write(values, draft->element == ELEMENT_F64 ? (void *)wide : old,
               (size_t)count * element_bytes(draft->element), error);
  }
  tape_close(&narrow);
  return !failed(error);
}

/* As narrow as all so far allow. */
static bool write_values(struct draft *draft, const double *values, int32_t count, lockstep_error *error) {
  if (!count) return true;
  if (count > draft->packed_count) {
    draft->packed_count = 2 * count;
    draft->packed = pool_array(&draft->pool, float, draft->packed_count, error);
    if (!draft->packed) return false;
  }
  while (draft->element != ELEMENT_F64 && !elements_narrow(values, count, draft->packed, draft->element))
    if (!widen(draft, error)) return false;
  if ((draft->entries + count) / REVIEW_ENTRIES > draft->entries / REVIEW_ENTRIES) mark_keeper(draft);
  draft->entries += count;
  return tape_write(&draft->tapes[TRACK_VALUES],
                    draft->element == ELEMENT_F64 ? (const void *)values : draft->packed,
                    (size_t)count * element_bytes(draft->element), error);
}

static bool write_codes(struct draft *draft, const int32_t *codes, int32_t count, lockstep_error *error) {
  return !count || tape_write(&draft->tapes[TRACK_CODES], codes, (size_t)count * sizeof *codes, error);
}

bool draft_write_sparse(struct draft *draft, const double *values, const int32_t *indices, int32_t count,
                        lockstep_error *error) {
  draft->longest = (int32_t)greatest(draft->longest, count);
  return tape_write(&draft->tapes[TRACK_COUNTS], &count, sizeof count, error) &&
         write_values(draft, values, count, error) && write_codes(draft, indices, count, error);
}

static int32_t count_nonzeros(const double *numbers, int32_t number_count, const int32_t *codes,
                              int32_t code_count) {
  int32_t count = 0;
  for (int32_t slot = 0; slot < number_count; slot++) count += fabs(numbers[slot]) > 0;
  for (int32_t slot = 0; slot < code_count; slot++) count += codes[slot] != NO_WORD;
  return count;
}

static void take_codes(const struct draft *draft, const double *row, int32_t *restrict codes) {
  const double *words = row + ROLE_COUNT + draft->number_slots;
  for (int32_t slot = 0, count = draft->word_slots; slot < count; slot++)
    codes[slot] = (int32_t)(words[slot] > NO_WORD ? words[slot] : NO_WORD);
}

/* These two take at most draft->gathered_rows. */
static bool write_expanded(struct draft *draft, int32_t first, int32_t count, lockstep_error *error) {
  int32_t entries = 0;
  for (int32_t index = first; index < first + count; index++) {
    const double *row = draft_row(draft, index);
    take_codes(draft, row, draft->codes);
    int32_t length = expand_sparse(&draft->expansion, row + ROLE_COUNT, draft->codes, draft->values + entries,
                                   draft->indices + entries);
    tape_write(&draft->tapes[TRACK_COUNTS], &length, sizeof length, error);
    entries += length;
  }
  return write_values(draft, draft->values, entries, error) &&
         write_codes(draft, draft->indices, entries, error);
}

static bool write_fields(struct draft *draft, int32_t first, int32_t count, lockstep_error *error) {
  int32_t numbers = draft->number_slots;
  int32_t words = draft->word_slots;
  const double *values = count == 1 ? draft_row(draft, first) + ROLE_COUNT : draft->values;
  for (int64_t index = 0; index < count; index++) {
    const double *row = draft_row(draft, first + index);
    if (count > 1) memcpy(draft->values + index * numbers, row + ROLE_COUNT, (size_t)numbers * sizeof *row);
    take_codes(draft, row, draft->indices + index * words);
  }
  if (words) draft->nonzeros += count_nonzeros(values, count * numbers, draft->indices, count * words);
  return write_values(draft, values, count * numbers, error) &&
         write_codes(draft, draft->indices, count * words, error);
}

static void write_roles(struct draft *draft, int32_t count, lockstep_error *error) {
  const bool *present = draft->present;
  struct tape *tapes = draft->tapes;
  for (int32_t index = 0; present[ROLE_LABEL] && index < count; index++)
    tape_write(&tapes[TRACK_LABELS], draft_row(draft, index) + ROLE_LABEL, sizeof(double), error);
  for (int32_t index = 0; present[ROLE_WEIGHT] && index < count; index++)
    tape_write(&tapes[TRACK_WEIGHTS], draft_row(draft, index) + ROLE_WEIGHT, sizeof(double), error);
  for (int32_t index = 0; (present[ROLE_OFFSET] || present[ROLE_EXPOSURE]) && index < count; index++) {
    const double *row = draft_row(draft, index);
    double offset = row[ROLE_OFFSET] + (present[ROLE_EXPOSURE] ? log(row[ROLE_EXPOSURE]) : 0);
    tape_write(&tapes[TRACK_OFFSETS], &offset, sizeof offset, error);
  }
}

bool draft_write(struct draft *draft, int32_t count, struct cell id, lockstep_error *error) {
  struct tape *tapes = draft->tapes;
  write_roles(draft, count, error);
  if (id.text) {
    draft->longest_id = (int32_t)greatest(draft->longest_id, id.length);
    draft->id_bytes += id.length;
    tape_write(&tapes[TRACK_IDS], &id.length, sizeof id.length, error);
    tape_write(&tapes[TRACK_IDS], id.text, (size_t)id.length, error);
  }
  int64_t last = draft->rows + draft->dropped + draft->emptied;
  for (int32_t later = count - 1; !id.text && draft->like && later >= 0; later--)
    tape_write(&tapes[TRACK_ORDINALS], &(int64_t){last - later}, sizeof last, error);
  for (int32_t first = 0; first < count && !failed(error); first += draft->gathered_rows)
    (draft->sparse ? write_expanded
                   : write_fields)(draft, first, (int32_t)least(draft->gathered_rows, count - first), error);
  return !failed(error);
}
