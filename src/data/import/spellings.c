#include "data/import/spellings.h"

#include "io/text/cell.h"

#include <stdlib.h>
#include <string.h>

constexpr int MOST_LEVELS = 1 << 14;

char *spelling_key(const char *word) {
  char *folded = strlen(word) > 2 ? text_folded(word) : nullptr;
  return folded ? folded : strdup(word);
}

bool spellings_learn(struct spellings *spellings, char *const *words, int32_t count, lockstep_error *error) {
  struct lexicon *folded = &spellings->folded;
  for (int32_t level = 0; count <= MOST_LEVELS && level < count && !failed(error); level++) {
    char *key = spelling_key(words[level]);
    if (!key) return fail(error, "out of memory");
    (void)lexicon_add(folded, key, error);
    free(key);
  }
  spellings->words = folded->count == count ? words : nullptr;
  spellings->truths =
      count == 2 && lexicon_find(folded, "true") != NO_WORD && lexicon_find(folded, "false") != NO_WORD;
  return !failed(error);
}

const char *spellings_find(const struct spellings *spellings, const char *word) {
  if (!spellings->words) return nullptr;
  if (spellings->truths && strlen(word) == 1 && strchr("1Tt0Ff", *word))
    word = strchr("1Tt", *word) ? "true" : "false";
  char *key = spelling_key(word);
  int32_t level = key ? lexicon_find(&spellings->folded, key) : NO_WORD;
  free(key);
  return level == NO_WORD ? nullptr : spellings->words[level];
}

void spellings_free(struct spellings *spellings) { pool_free(&spellings->folded.pool); }
