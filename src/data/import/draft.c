#include "data/import/draft.h"

#include "base/note.h"

#include <math.h>
#include <string.h>

constexpr int MOST_REPORTED_COLUMNS = 20;

static struct excerpt name_in_slot(const struct draft *draft, int32_t slot) {
  const char *name = draft->fields[slot]->name;
  return text_excerpt(name ? name : role_names[slot]);
}

/* Whether each row's columns and values are known as soon as it is read, although it has words. */
static bool expands_at_once(const struct draft *draft) {
  const struct plan *plan = &draft->plan;
  bool settled =
      plan->hash && draft->word_slots && plan->divide == 1 && plan->missing != LOCKSTEP_MISSING_MEAN;
  for (int32_t index = 0; index < plan->count; index++)
    settled &= plan->features[index].content != CONTENT_NONE;
  return settled;
}

static void learn_spellings(struct plan *plan, const struct schema *like, lockstep_error *error) {
  struct levels *classes = plan->roles[ROLE_LABEL].levels;
  if (classes && like->class_names)
    spellings_learn(&classes->spellings, like->class_names, like->class_count, error);
  for (int32_t index = 0; index < plan->count; index++) {
    struct levels *levels = plan->features[index].levels;
    if (levels && !levels->bits)
      spellings_learn(&levels->spellings, levels->words.words, levels->words.count, error);
  }
}

bool draft_bind(struct draft *draft, const struct heading *heading, lockstep_error *error) {
  struct plan *plan = &draft->plan;
  if (!plan_bind(plan, heading, draft->options, draft->like, error) || draft->row) return !failed(error);
  if (draft->like) learn_spellings(plan, draft->like, error);
  for (int32_t index = 0; index < plan->count; index++)
    draft->word_slots += plan->features[index].levels != nullptr;
  draft->number_slots = plan->count - draft->word_slots;
  draft->row = pool_array(&draft->pool, double, ROLE_COUNT + plan->count, error);
  draft->fields = pool_array(&draft->pool, struct field *, ROLE_COUNT + plan->count, error);
  draft->missing = pool_array(&draft->pool, int64_t, ROLE_COUNT + plan->count, error);
  draft->sums = pool_array(&draft->pool, double, draft->number_slots, error);
  draft->codes = pool_array(&draft->pool, int32_t, draft->word_slots, error);
  draft->gathered_rows = KILOBYTE / (plan->count + 1) + 1;
  int64_t gathered = (int64_t)draft->gathered_rows * (plan->count + 1);
  draft->values = pool_array(&draft->pool, double, gathered, error);
  draft->indices = pool_array(&draft->pool, int32_t, gathered, error);
  if (failed(error)) return false;
  for (enum role role = 0; role < ROLE_COUNT; role++) draft->fields[role] = &plan->roles[role];
  int32_t next[] = {ROLE_COUNT, ROLE_COUNT + draft->number_slots};
  for (struct field *field = plan->features; field < plan->features + plan->count; field++) {
    field->slot = next[field->levels != nullptr]++;
    draft->fields[field->slot] = field;
  }
  draft->sparse = expands_at_once(draft);
  return !draft->sparse || expansion_open(&draft->expansion, plan, draft->number_slots, error);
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
  double *row = draft->row;
  for (int32_t slot = 0, slots = ROLE_COUNT + draft->plan.count; slot < slots; slot++) {
    if (!isnan(row[slot])) continue;
    draft->missing[slot]++;
    if (policy == LOCKSTEP_MISSING_DROP) continue;
    if (policy == LOCKSTEP_MISSING_ERROR || slot < ROLE_COUNT)
      return refuse(error, AT_PLACE ", column \"%s\": the value is missing%s. Give --missing drop%s",
                    PLACE_OF(*place), name_in_slot(draft, slot).text,
                    draft->fields[slot]->levels ? " (as NA, null and ? are; respell a level that looks so)"
                                                : "",
                    slot < ROLE_COUNT ? " to leave such rows out" : ", mean or zero, or --drop the column");
    if (policy == LOCKSTEP_MISSING_ZERO && draft->fields[slot]->content == CONTENT_NUMBERS)
      row[slot] = 0;
    else
      draft->unfilled |= slot < ROLE_COUNT + draft->number_slots;
  }
  if (policy != LOCKSTEP_MISSING_DROP) return true;
  draft->dropped++;
  if (!isnan(draft->row[ROLE_LABEL])) {
    draft->dropped_label_sum += draft->row[ROLE_LABEL];
    draft->dropped_labels++;
  }
  return false;
}

static bool check_roles(const struct draft *draft, int32_t index, struct place place, lockstep_error *error) {
  const double *row = draft_row(draft, index);
  place.number += index;
  if (row[ROLE_WEIGHT] < 0)
    return refuse(error, AT_PLACE ", column \"%s\": the weight %g is negative", PLACE_OF(place),
                  name_in_slot(draft, ROLE_WEIGHT).text, row[ROLE_WEIGHT]);
  if (draft->present[ROLE_EXPOSURE] && row[ROLE_EXPOSURE] <= 0)
    return refuse(error, AT_PLACE ", column \"%s\": the exposure %g is not positive", PLACE_OF(place),
                  name_in_slot(draft, ROLE_EXPOSURE).text, row[ROLE_EXPOSURE]);
  return true;
}

bool draft_add(struct draft *draft, int32_t count, const struct place *place, struct cell id,
               lockstep_error *error) {
  bool bounded = draft->present[ROLE_WEIGHT] || draft->present[ROLE_EXPOSURE];
  for (int32_t index = 0; bounded && index < count; index++)
    if (!check_roles(draft, index, *place, error)) return false;
  if (id.length >= LONGEST_ID)
    return refuse(error, AT_PLACE ": the identifier is longer than the limit of %d bytes", PLACE_OF(*place),
                  LONGEST_ID - 1);
  draft->rows += count;
  double *restrict sums = draft->sums;
  double label_sum = draft->label_sum;
  for (int32_t index = 0; index < count; index++) {
    const double *row = draft_row(draft, index);
    const double *numbers = row + ROLE_COUNT;
    label_sum += row[ROLE_LABEL];
    for (int32_t slot = 0, slots = draft->number_slots; slot < slots; slot++)
      sums[slot] += isnan(numbers[slot]) ? 0 : numbers[slot];
  }
  draft->label_sum = label_sum;
  return draft_write(draft, count, id, error);
}

static bool report_gaps(const struct draft *draft, lockstep_error *error) {
  if (draft->like && draft->emptied)
    note(draft->options, "left out %" PRId64 " row%s in which every cell is empty", draft->emptied,
         draft->emptied == 1 ? "" : "s");
  int64_t total = draft->rows + draft->dropped;
  int32_t worst = 0;
  for (int32_t index = 0, reported = 0; index < ROLE_COUNT + draft->plan.count; index++) {
    int32_t slot = index < ROLE_COUNT ? index : draft->plan.features[index - ROLE_COUNT].slot;
    if (draft->missing[slot] > draft->missing[worst]) worst = slot;
    if (!draft->missing[slot] || reported++ >= MOST_REPORTED_COLUMNS) continue;
    bool mean = draft->plan.missing == LOCKSTEP_MISSING_MEAN;
    note(draft->options, "column \"%s\" has no value in %" PRId64 " of %" PRId64 " rows; %s",
         name_in_slot(draft, slot).text, draft->missing[slot], total,
         draft->dropped                ? "they are dropped"
         : draft->fields[slot]->levels ? "they get no indicator"
         : mean                        ? "they get its mean"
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
                  draft->dropped, total, name_in_slot(draft, worst).text, means);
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
  int64_t filled = draft->rows - (draft->dropped ? 0 : draft->missing[field->slot]);
  field->mean = filled ? draft->sums[field->slot - ROLE_COUNT] / (double)filled : 0;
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
