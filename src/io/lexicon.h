/* Numbers distinct words in the order in which they are first seen. A zeroed struct is empty. */
#ifndef IO_LEXICON_H
#define IO_LEXICON_H

#include "base/pool.h"

constexpr int NO_WORD = -1;

struct lexicon {
  struct pool pool; /* owns everything below */
  int32_t count;
  char **words;   /* [count] */
  int32_t *slots; /* [slot_count]: a word's number + 1, or 0 */
  int64_t slot_count;
};

/* The word's number, or NO_WORD. */
int32_t lexicon_find(const struct lexicon *lexicon, const char *word);
int32_t lexicon_find_span(const struct lexicon *lexicon, const char *text, size_t length);

/* The same, but adds a copy of a new word. NO_WORD only on failure. */
int32_t lexicon_add(struct lexicon *lexicon, const char *word, lockstep_error *error);

#endif
