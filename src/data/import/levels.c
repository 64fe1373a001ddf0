#include "data/import/levels.h"

#include <stdlib.h>
#include <string.h>
#define XXH_INLINE_ALL
#include <xxhash.h>

constexpr int JUDGED_HASHED_LEVELS = 64;

/* So few amounts or distinct words are plausible categories: "36 months", "60 months". */
constexpr int FEW_LEVELS = 8;

static const char DIGITS[] = "0123456789";

static bool is_month(const char *text) {
  static const char MONTHS[] = "janfebmaraprmayjunjulaugsepoctnovdec";
  for (const char *month = MONTHS; *month; month += 3)
    if (!strncasecmp(text, month, 3)) return true;
  return false;
}

/* 2024-01-31, 31.1.24, 12:30, 31 Jan 2024, Jan 31, 2024 and whatever follows them. */
static bool is_date(const char *word) {
  if (is_month(word)) {
    const char *day = word + strcspn(word, " -");
    return *day && is_digit(day[1]);
  }
  size_t first = strspn(word, DIGITS);
  if (!first || first > 4 || !word[first]) return false;
  const char *middle = word + first + 1;
  size_t second = strspn(middle, DIGITS);
  if (word[first] == ':') return second == 2;
  if (!second) return strchr(" -", word[first]) && is_month(middle);
  return strchr("-/.", word[first]) && second <= 2 && middle[second] == word[first] &&
         is_digit(middle[second + 1]);
}

/* One number with signs, separators or a unit around it: $1,200, (3.5), 12 kg, 45%, 1 234,5. */
static bool is_amount(const char *word) {
  size_t prefix = strcspn(word, DIGITS);
  for (size_t index = 0; index < prefix; index++)
    if ((unsigned)((word[index] | ' ') - 'a') < 26) return false;
  const char *rest = word + prefix + strspn(word + prefix, "0123456789.,' \xE2\x80\xAF");
  return word[prefix] && !strpbrk(rest, DIGITS);
}

static enum word_kind kind_of(const char *word) {
  struct cell cell = cell_of(word);
  double value = 0;
  if (cell_number(cell, '.', &value) || cell_number(cell, ',', &value)) return WORD_NUMBER;
  return is_date(word) ? WORD_DATE : is_amount(word) ? WORD_AMOUNT : WORD_PLAIN;
}

static bool complain(const struct levels *levels, enum word_kind kind, const char *fault, const char *remedy,
                     lockstep_error *error) {
  const struct word_count *example = &levels->kinds[kind];
  struct excerpt name = text_excerpt(levels->column);
  return refuse(error,
                AT_PLACE
                ", column \"%s\": \"%s\" %s. %s; or --categorical '%s' takes each value as a level%s%s%s",
                PLACE_OF(example->place), name.text, text_excerpt(levels->words.words[example->first]).text,
                fault, remedy, name.text, levels->label ? "" : ", and --drop '",
                levels->label ? "" : name.text, levels->label ? "" : "' leaves the column out");
}

bool levels_check(const struct levels *levels, int64_t rows, lockstep_error *error) {
  if (levels->stated || levels->closed) return true;
  const struct word_count *kinds = levels->kinds;
  int32_t count = levels->words.count;
  int32_t numeric = kinds[WORD_NUMBER].count + kinds[WORD_AMOUNT].count;
  if (2 * kinds[WORD_DATE].count > count)
    return complain(levels, WORD_DATE, "is a date or a time", "Turn the column into numbers", error);
  if (2 * numeric > count && (kinds[WORD_NUMBER].count > 1 || count >= FEW_LEVELS || levels->fractions)) {
    enum word_kind odd = kinds[WORD_AMOUNT].count  ? WORD_AMOUNT
                         : kinds[WORD_PLAIN].count ? WORD_PLAIN
                                                   : WORD_NUMBER;
    return complain(levels, kinds[odd].count ? odd : WORD_DATE,
                    "is not a plain number, in a column of numbers",
                    "Save it without words, units, brackets or thousands separators", error);
  }
  if (levels->bits || ((count <= MOST_FOUND_LEVELS || levels->label) &&
                       (count < FEW_LEVELS || 2 * count <= rows + FEW_LEVELS)))
    return true;
  struct excerpt name = text_excerpt(levels->column);
  if (levels->label)
    return refuse(error,
                  "the label column \"%s\" has %d different values in %" PRId64 " rows, like identifiers. "
                  "--y names another column; --categorical '%s' takes them as classes",
                  name.text, count, rows, name.text);
  return refuse(error,
                "column \"%s\" of %s has %d different values in %" PRId64
                " rows, like identifiers or free text. Give "
                "--drop '%s' or --id '%s' to leave it out, --hash BITS to hash it, or --categorical '%s' for "
                "one indicator each",
                name.text, kinds[kind_of(levels->words.words[0])].place.path, count, rows, name.text,
                name.text, name.text);
}

static bool check_spelling(struct levels *levels, const char *word, const struct place *place,
                           lockstep_error *error) {
  char *key = spelling_key(word);
  if (!key) return fail(error, "out of memory");
  int32_t twin = lexicon_add(&levels->folded, key, error);
  free(key);
  if (twin == NO_WORD || twin == levels->words.count) return twin != NO_WORD;
  struct excerpt name = text_excerpt(levels->column);
  return refuse(error,
                AT_PLACE ", column \"%s\": \"%s\" looks like another spelling of \"%s\". Make them the same, "
                         "or keep them apart with --categorical '%s'",
                PLACE_OF(*place), name.text, text_excerpt(word).text,
                text_excerpt(levels->words.words[twin]).text, name.text);
}

static int32_t add(struct levels *levels, const char *word, const struct place *place,
                   lockstep_error *error) {
  if (!levels->stated && !levels->bits && !check_spelling(levels, word, place, error)) return NO_WORD;
  int32_t number = lexicon_add(&levels->words, word, error);
  enum word_kind kind = kind_of(word);
  if (!levels->kinds[kind].count) levels->kinds[kind] = (struct word_count){.first = number, .place = *place};
  levels->kinds[kind].count++;
  const char *mark = word + strcspn(word, ".,");
  levels->fractions |= kind != WORD_PLAIN && *mark && is_digit(mark[1]);
  if (number == MOST_FOUND_LEVELS && !levels->label) levels_check(levels, place->number, error);
  if (number == MOST_STATED_LEVELS)
    (void)refuse(error, "column \"%s\" has more than the limit of %d levels; --hash BITS takes any number",
                 text_excerpt(levels->column).text, MOST_STATED_LEVELS);
  return failed(error) ? NO_WORD : number;
}

/* The caller frees it. Programs write the code 7 as 7.0 once its column has an empty cell. */
static char *level_text(const struct levels *levels, struct cell cell) {
  char *word = cell_text(cell);
  if (!word) return nullptr;
  char *point = word + (*word == '-') + strspn(word + (*word == '-'), DIGITS);
  if (point > word && *point == '.' && !point[1 + strspn(point + 1, "0")]) *point = '\0';
  const char *level = spellings_find(&levels->spellings, word);
  if (!level) return word;
  free(word);
  return strdup(level);
}

void levels_open(struct levels *levels, const char *column, bool stated, bool label, int bits) {
  *levels = (struct levels){.column = column, .stated = stated, .label = label, .bits = bits};
  if (bits) levels->seed = XXH3_64bits(column, strlen(column));
}

bool levels_take_any(const struct levels *levels) {
  return levels->bits && levels->words.count >= JUDGED_HASHED_LEVELS;
}

/* A model keeps no list of hashed levels to respell by, and programs differ most on these two. */
int32_t levels_hash(const struct levels *levels, const char *text, size_t length) {
  const char *truth = length == 4 ? "true" : "false";
  if ((length == 4 || length == 5) && (*text | ' ') == *truth && !strncasecmp(text, truth, length))
    text = truth;
  return (int32_t)(XXH3_64bits_withSeed(text, length, levels->seed) >> (64 - levels->bits));
}

static int32_t known_code(const struct levels *levels, const char *word) {
  if (!levels->bits) return lexicon_find(&levels->words, word);
  if (!levels_take_any(levels) && lexicon_find(&levels->words, word) == NO_WORD) return NO_WORD;
  return levels_hash(levels, word, strlen(word));
}

int32_t levels_find(const struct levels *levels, struct cell cell) {
  /* Most cells are a known level, letter for letter. */
  bool literal = !levels->bits && !cell.escaped;
  int32_t code = literal ? lexicon_find_span(&levels->words, cell.text, (size_t)cell.length) : NO_WORD;
  if (code != NO_WORD || cell_missing(cell)) return code;
  char *word = level_text(levels, cell);
  code = word ? known_code(levels, word) : NO_WORD;
  free(word);
  return code;
}

int32_t levels_code(struct levels *levels, struct cell cell, const struct place *place,
                    lockstep_error *error) {
  int32_t code = levels_find(levels, cell);
  if (code != NO_WORD) return code;
  char *word = level_text(levels, cell);
  if (!word)
    (void)refuse(error, AT_PLACE NOT_UTF8, PLACE_OF(*place));
  else if (known_code(levels, word) != NO_WORD ||
           ((!levels->closed || levels->bits) && add(levels, word, place, error) != NO_WORD))
    code = known_code(levels, word);
  else if (!levels->unseen++)
    levels->first_unseen = text_excerpt(word);
  free(word);
  return code;
}

void levels_free(struct levels *levels) {
  if (!levels) return;
  pool_free(&levels->words.pool);
  pool_free(&levels->folded.pool);
  spellings_free(&levels->spellings);
}
