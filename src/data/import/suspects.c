#include "data/import/suspects.h"

#include "base/numbers.h"

#include <math.h>

/* Years, ages and the steps of an experiment go up by one too, but seldom for long, or from 0 or 1 in a first
 * column. */
constexpr int LEAST_JUDGED_ROWS = 10;
constexpr int LEAST_COUNTED_IN_FRONT = 50;
constexpr int LEAST_COUNTED = 200;

enum charge { CHARGE_NONE, CHARGE_DATES, CHARGE_IDENTIFIERS };

struct suspect {
  const struct field *field;
  enum charge charge; /* by its name */
  bool counts;        /* so far, each value is `start` and its row's place in the file */
  double start, least, greatest;
};

static bool ends_with_word(const char *name, const char *word) {
  size_t length = strlen(name);
  if (length < strlen(word) || strcasecmp(name + length - strlen(word), word) != 0) return false;
  const char *start = name + length - strlen(word);
  return start == name || strchr("_ .-", start[-1]) || (*start < 'a' && start[-1] >= 'a');
}

static bool names_rows(const char *name) {
  static const char *const NAMES[] = {"index", "idx", "row", "rowid", "rownames",  "row.names",
                                      "no",    "no.", "nr",  "#",     "Unnamed: 0"};
  for (int index = 0; index < COUNT_OF(NAMES); index++)
    if (!strcasecmp(name, NAMES[index])) return true;
  return ends_with_word(name, "id");
}

bool suspects_list(struct suspects *suspects, const struct draft *draft, struct pool *pool,
                   lockstep_error *error) {
  const struct plan *plan = &draft->plan;
  *suspects = (struct suspects){.list = pool_array(pool, struct suspect, plan->count, error),
                                .first_row = draft->rows,
                                .first_number = draft->rows + draft->dropped};
  for (int32_t index = 0; suspects->list && index < plan->count && !draft->like; index++) {
    const struct field *field = &plan->features[index];
    if (field->picked || field->content != CONTENT_NUMBERS) continue;
    enum charge charge = ends_with_word(field->name, "date") ? CHARGE_DATES
                         : names_rows(field->name)           ? CHARGE_IDENTIFIERS
                                                             : CHARGE_NONE;
    /* A lone feature that counts is meant. */
    suspects->list[suspects->count++] =
        (struct suspect){field, charge, .counts = plan->count > 1, .least = INFINITY, .greatest = -INFINITY};
  }
  return suspects->list;
}

/* Nearly all are cleared by their second row. */
void suspects_watch(struct suspects *suspects, const struct draft *draft) {
  double place = (double)(draft->rows + draft->dropped - suspects->first_number);
  struct suspect *kept = suspects->list;
  for (struct suspect *suspect = kept; suspect < suspects->list + suspects->count; suspect++) {
    double value = draft->row[suspect->field->slot];
    if (draft->rows == suspects->first_row) suspect->start = value - place;
    suspect->counts &= value == suspect->start + place;
    if (value == 0 && draft->plan.missing == LOCKSTEP_MISSING_ZERO) value = NAN; /* it may have been a gap */
    suspect->least = fmin(suspect->least, value);
    suspect->greatest = fmax(suspect->greatest, value);
    if ((suspect->counts || suspect->charge) && !(value > floor(value))) *kept++ = *suspect;
  }
  suspects->count = (int32_t)(kept - suspects->list);
}

/* What it looks like, or null. */
static const char *verdict(const struct suspect *suspect, int64_t rows) {
  if (rows < LEAST_JUDGED_ROWS) return nullptr;
  if (suspect->charge == CHARGE_DATES && suspect->least >= 19000101 && suspect->greatest <= 21001231)
    return "dates";
  if (suspect->charge == CHARGE_IDENTIFIERS && 2 * (suspect->greatest - suspect->least) >= (double)rows)
    return "identifiers";
  bool in_front = suspect->field->place == 0 && (suspect->start == 0 || suspect->start == 1);
  return suspect->counts && rows >= (in_front ? LEAST_COUNTED_IN_FRONT : LEAST_COUNTED)
             ? "a count of the rows"
             : nullptr;
}

bool suspects_judge(const struct suspects *suspects, const struct draft *draft, const char *path,
                    lockstep_error *error) {
  for (const struct suspect *suspect = suspects->list; suspect < suspects->list + suspects->count;
       suspect++) {
    const char *likeness = verdict(suspect, draft->rows - suspects->first_row);
    struct excerpt name = text_excerpt(suspect->field->name);
    if (likeness)
      return refuse(
          error,
          "column \"%s\" of %s looks like %s. Give --drop '%s' or --id '%s' to leave it out, --categorical "
          "'%s' for one indicator each, or name it in --x to use it as a number",
          name.text, path, likeness, name.text, name.text, name.text);
  }
  return true;
}
