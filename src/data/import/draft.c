#include "data/import/draft.h"

#include "base/note.h"
#include "base/numbers.h"

#include <math.h>
#include <string.h>

enum { MOST_REPORTED_COLUMNS = 20 };

/* Counted as in draft->row. */
static const struct field *field_at(const struct draft *draft, int32_t index) {
  return index < ROLE_COUNT ? &draft->plan.roles[index] : &draft->plan.features[index - ROLE_COUNT];
}

static struct excerpt name_at_index(const struct draft *draft, int32_t index) {
  const char *name = field_at(draft, index)->name;
  return text_excerpt(name ? name : role_names[index]);
}

bool draft_bind(struct draft *draft, const struct heading *heading, lockstep_error *error) {
  if (!plan_bind(&draft->plan, heading, draft->options, draft->like, error) || draft->row)
    return !failed(error);
  int32_t count = draft->plan.count;
  draft->row = pool_array(&draft->pool, double, ROLE_COUNT + count, error);

  draft->sums = pool_array(&draft->pool, double, count, error);
  draft->missing = pool_array(&draft->pool, int64_t, ROLE_COUNT + count, error);
  return !failed(error);
}

bool draft_expect(struct draft *draft, const bool present[ROLE_COUNT], const char *path,
                  lockstep_error *error) {
  static const char *const WORDS[ROLE_COUNT] = {"labels", "weights", "offsets", "exposures", "identifiers"};
  for (enum role role = 0; role < ROLE_COUNT; role++) {
    if (draft->rows + draft->dropped && draft->present[role] != present[role])
      return refuse(error, "%s has %s%s, unlike the rows before", path, present[role] ? "" : "no ",
                    WORDS[role]);
    if (draft->plan.needed[role] && !present[role])
      return refuse(error, "the model needs %s, and %s has none; give --%s", WORDS[role], path,
                    role_names[role]);
    draft->present[role] = present[role];
  }
  return true;
}

bool draft_admits_gaps(struct draft *draft, const struct place *place, lockstep_error *error) {
  lockstep_missing policy = draft->plan.missing;
  for (int32_t index = 0; index < ROLE_COUNT + draft->plan.count; index++) {
    if (!isnan(draft->row[index])) continue;
    draft->missing[index]++;
    if (policy == LOCKSTEP_MISSING_DROP || (policy != LOCKSTEP_MISSING_ERROR && index >= ROLE_COUNT))
      continue;
    return refuse(error, AT_PLACE ", column \"%s\": the value is missing. Give --missing drop%s",
                  PLACE_OF(*place), name_at_index(draft, index).text,
                  index < ROLE_COUNT ? " to leave such rows out" : ", mean or zero, or --drop the column");
  }
  if (policy != LOCKSTEP_MISSING_DROP) return true;
  draft->dropped++;
  if (!isnan(draft->row[ROLE_LABEL])) {
    draft->dropped_label_sum += draft->row[ROLE_LABEL];
    draft->dropped_labels++;
  }
  return false;
}

static uint64_t bits_of(double value) {
  uint64_t bits = 0;
  memcpy(&bits, &value, sizeof bits);
  return bits;
}

bool values_narrow(const double *restrict values, int64_t count, void *restrict narrow,
                   enum element element) {
  uint64_t changed = 0;
  /* A whole number below 2^51, added to this, lands in the low bits of the sum. */
  static const double SHIFT = 0x1.8p52;
  for (int64_t index = 0; element == ELEMENT_U8 && index < count; index++) {
    uint64_t shifted = bits_of(values[index] + SHIFT);
    ((uint8_t *)narrow)[index] = (uint8_t)shifted;
    changed |=
        (shifted ^ bits_of(SHIFT)) >> 8 | (bits_of(values[index] + SHIFT - SHIFT) ^ bits_of(values[index]));
  }
  for (int64_t index = 0; element == ELEMENT_F32 && index < count; index++) {
    ((float *)narrow)[index] = (float)values[index];
    changed |= bits_of((float)values[index]) ^ bits_of(values[index]);
  }
  return !changed;
}

bool draft_is_verbatim(const struct draft *draft) {
  const struct plan *plan = &draft->plan;
  bool verbatim = plan->format != FORMAT_LIBSVM && plan->divide == 1;
  for (int32_t index = 0; verbatim && index < plan->count; index++)
    verbatim = !plan->features[index].levels && (draft->dropped || !draft->missing[ROLE_COUNT + index]);
  return verbatim;
}

/* Copies the values so far to a tape of the next wider type. */
static bool widen(struct draft *draft, lockstep_error *error) {
  enum { AT_ONCE = 1024 };
  struct tape narrow = draft->values;
  enum element before = draft->element;
  int64_t total = narrow.position / (int64_t)element_bytes(before);
  draft->element = before == ELEMENT_U8 ? ELEMENT_F32 : ELEMENT_F64;
  if (!total) return true;
  if (tape_open(&draft->values, narrow.beside, error)) tape_rewind(&narrow, error);
  draft->values.lasting = narrow.lasting;
  float old[AT_ONCE];
  double wide[AT_ONCE];
  for (int64_t done = 0; done < total && !failed(error); done += AT_ONCE) {
    int64_t count = least(AT_ONCE, total - done);
    if (!tape_read(&narrow, old, (size_t)count * element_bytes(before), error)) break;
    elements_convert(old, before, count, wide, draft->element, 1);
    tape_write(&draft->values, wide, (size_t)count * element_bytes(draft->element), error);
  }
  tape_close(&narrow);
  return !failed(error);
}

/* The disk should not write what encoding will change. */
static bool may_be_kept(const struct draft *draft) {
  return draft_is_verbatim(draft) &&
         (draft->options->precision != LOCKSTEP_F32 || draft->element != ELEMENT_F64);
}

bool draft_write(struct draft *draft, struct draft_head head, const double *values, lockstep_error *error) {
  if (head.count > draft->packed_count) {
    draft->packed_count = 2 * head.count;
    draft->packed = pool_array(&draft->pool, float, draft->packed_count, error);
    if (!draft->packed) return false;
  }
  draft->longest = (int32_t)greatest(draft->longest, head.count);
  while (!values_narrow(values, head.count, draft->packed, draft->element))
    if (!widen(draft, error)) return false;
  if (draft->values.lasting && draft->rows % 64 == 1) draft->values.lasting = may_be_kept(draft);
  return tape_write(&draft->heads, &head, sizeof head, error) &&
         tape_write(&draft->values, draft->element == ELEMENT_F64 ? (const void *)values : draft->packed,
                    (size_t)head.count * element_bytes(draft->element), error);
}

bool draft_add(struct draft *draft, const struct place *place, const char *id, lockstep_error *error) {
  const double *row = draft->row;
  if (row[ROLE_WEIGHT] < 0)
    return refuse(error, AT_PLACE ", column \"%s\": the weight %g is negative", PLACE_OF(*place),
                  name_at_index(draft, ROLE_WEIGHT).text, row[ROLE_WEIGHT]);
  if (draft->present[ROLE_EXPOSURE] && row[ROLE_EXPOSURE] <= 0)
    return refuse(error, AT_PLACE ", column \"%s\": the exposure %g is not positive", PLACE_OF(*place),
                  name_at_index(draft, ROLE_EXPOSURE).text, row[ROLE_EXPOSURE]);
  int32_t count = draft->plan.count;
  size_t id_bytes = id ? strlen(id) + 1 : 0;
  if (id_bytes > LONGEST_ID)
    return refuse(error, AT_PLACE ": the identifier is longer than the limit of %d bytes", PLACE_OF(*place),
                  LONGEST_ID - 1);
  struct draft_head head = {.label = row[ROLE_LABEL],
                            .weight = row[ROLE_WEIGHT],
                            .offset = row[ROLE_OFFSET] +
                                      (draft->present[ROLE_EXPOSURE] ? log(row[ROLE_EXPOSURE]) : 0),
                            .number = ++draft->rows + draft->dropped,
                            .count = count,
                            .id_bytes = (int32_t)id_bytes};
  draft->label_sum += head.label;

  const double *values = row + ROLE_COUNT;
  double *restrict sums = draft->sums;
  for (int32_t index = 0; index < count; index++)
    sums[index] += values[index] == values[index] ? values[index] : 0;
  return draft_write(draft, head, values, error) && tape_write(&draft->heads, id, id_bytes, error);
}

static bool report_gaps(const struct draft *draft, lockstep_error *error) {
  int64_t total = draft->rows + draft->dropped;
  int32_t worst = 0;
  for (int32_t index = 0, reported = 0; index < ROLE_COUNT + draft->plan.count; index++) {
    if (draft->missing[index] > draft->missing[worst]) worst = index;
    if (!draft->missing[index] || reported++ >= MOST_REPORTED_COLUMNS) continue;
    bool mean = draft->plan.missing == LOCKSTEP_MISSING_MEAN;
    note(draft->options, "column \"%s\" has no value in %" PRId64 " of %" PRId64 " rows; %s",
         name_at_index(draft, index).text, draft->missing[index], total,
         draft->dropped                   ? "they are dropped"
         : field_at(draft, index)->levels ? "they get no indicator"
         : mean                           ? "they get its mean"
                                          : "they get zero");
  }
  if (!draft->dropped) return true;
  char means[100] = "";
  if (draft->present[ROLE_LABEL] && !draft->plan.roles[ROLE_LABEL].levels && draft->rows)
    (void)snprintf(means, sizeof means, "; the label's mean goes from %.6g to %.6g",
                   (draft->label_sum + draft->dropped_label_sum) /
                       (double)(draft->rows + draft->dropped_labels),
                   draft->label_sum / (double)draft->rows);
  if (draft->dropped > draft->rows)
    return refuse(error,
                  "--missing drop would lose %" PRId64 " of %" PRId64
                  " rows, mostly through column \"%s\"%s. "
                  "Leave that column out with --drop, or give --missing mean or zero",
                  draft->dropped, total, name_at_index(draft, worst).text, means);
  note(draft->options, "dropped %" PRId64 " of %" PRId64 " rows%s", draft->dropped, total, means);
  return true;
}

static bool finish_feature(struct draft *draft, int32_t index, lockstep_error *error) {
  struct field *field = &draft->plan.features[index];
  const struct levels *levels = field->levels;
  if (levels && levels->unseen)
    note(draft->options,
         "column \"%s\" has a level that the model never saw, such as \"%s\", in %" PRId64 " of %" PRId64
         " rows; they get no indicator",
         text_excerpt(field->name).text, levels->first_unseen.text, levels->unseen, draft->rows);
  if (levels) return levels_check(levels, draft->rows, error);
  if (draft->plan.means) field->mean = draft->plan.means[index] * draft->plan.divide;
  if (draft->plan.learned || draft->plan.means) return true;
  int64_t filled = draft->rows - (draft->dropped ? 0 : draft->missing[ROLE_COUNT + index]);
  field->mean = filled ? draft->sums[index] / (double)filled : 0;
  if (draft->plan.missing != LOCKSTEP_MISSING_MEAN || filled == draft->rows) return true;
  if (draft->like)
    return refuse(
        error,
        "column \"%s\" has missing values, and the model knows no mean for it; give --missing drop or zero",
        text_excerpt(field->name).text);
  return (filled && isfinite(field->mean)) ||
         refuse(error, "column \"%s\" has no mean to fill in; leave it out with --drop",
                text_excerpt(field->name).text);
}

bool draft_finish(struct draft *draft, lockstep_error *error) {
  if (!draft->missing) return true; /* LIBSVM has no fields */
  if (!report_gaps(draft, error)) return false;
  const struct levels *classes = draft->plan.roles[ROLE_LABEL].levels;
  if (classes && !levels_check(classes, draft->rows, error)) return false;
  for (int32_t index = 0; index < draft->plan.count; index++)
    if (!finish_feature(draft, index, error)) return false;
  return true;
}
