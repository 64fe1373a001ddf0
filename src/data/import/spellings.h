/* A model's levels under the other spellings that new files give them, such as R's TRUE for pandas's True. A
 * zeroed struct knows none. */
#ifndef DATA_IMPORT_SPELLINGS_H
#define DATA_IMPORT_SPELLINGS_H

#include "io/lexicon.h"

struct spellings {
  struct lexicon folded;
  char *const *words; /* [folded.count], borrowed; null if every spelling is a level of its own */
  bool truths;        /* they are true and false */
};

/* What two spellings of a level have in common: "Male" beside "male" is more likely a slip than a level, but
 * "a" beside "A" is not. The caller frees it. */
char *spelling_key(const char *word);

/* Learns nothing from levels that keep two spellings apart, or that are as many as codes are. */
bool spellings_learn(struct spellings *spellings, char *const *words, int32_t count, lockstep_error *error);

/* The level that the word spells, or null. Changes nothing, so threads may share it. */
const char *spellings_find(const struct spellings *spellings, const char *word);

void spellings_free(struct spellings *spellings);

#endif
