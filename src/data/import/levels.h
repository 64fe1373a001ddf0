/* The words of a categorical column, and the checks that keep a faulty column of numbers, dates or
 * identifiers from turning into indicators. */
#ifndef DATA_IMPORT_LEVELS_H
#define DATA_IMPORT_LEVELS_H

#include "data/import/spellings.h"
#include "io/text/cell.h"

#include <inttypes.h>

constexpr int MOST_FOUND_LEVELS = 1000;
constexpr int MOST_STATED_LEVELS = 1 << 20;
enum word_kind { WORD_PLAIN, WORD_NUMBER, WORD_AMOUNT, WORD_DATE, WORD_KINDS };

/* For messages. */
struct place {
  const char *path;
  const char *unit; /* "line" or "row" */
  int64_t number;
};
#define AT_PLACE "%s, %s %" PRId64
#define PLACE_OF(place) (place).path, (place).unit, (place).number

struct levels {
  const char *column;
  bool stated; /* by --categorical: any word is a level */
  bool label;
  bool closed;   /* the levels are a model's, and other words are only counted */
  int bits;      /* of a hash that stands in for the levels, or 0 */
  uint64_t seed; /* of that hash */
  struct lexicon words, folded;
  struct spellings spellings; /* of a model's levels or classes */
  bool fractions;             /* some number or amount among the words has one */
  int64_t unseen;
  struct excerpt first_unseen;
  struct word_count {
    int32_t count;
    int32_t first; /* its number in `words` */
    struct place place;
  } kinds[WORD_KINDS];
};

void levels_open(struct levels *levels, const char *column, bool stated, bool label, int bits);

/* Whether enough hashed levels have been judged that any word is one, whose code is its hash. */
bool levels_take_any(const struct levels *levels);
int32_t levels_hash(const struct levels *levels, const char *text, size_t length);

/* A known level's number in `words`, or its hash; else NO_WORD. Changes nothing, so threads may share it. */
int32_t levels_find(const struct levels *levels, struct cell cell);

/* The same, but takes in a new level. NO_WORD if the levels are closed to it, and after an error. */
int32_t levels_code(struct levels *levels, struct cell cell, const struct place *place,
                    lockstep_error *error);

/* Once all `rows` are read. */
bool levels_check(const struct levels *levels, int64_t rows, lockstep_error *error);

/* Accepts null. */
void levels_free(struct levels *levels);

#endif
