#include "io/lexicon.h"

#include <string.h>
#define XXH_INLINE_ALL
#include <xxhash.h>

/* By hand, as words are short. */
static bool is_word(const char *word, const char *text, size_t length) {
  size_t same = 0;
  while (same < length && word[same] && word[same] == text[same]) same++;
  return same == length && !word[same];
}

static int32_t *span_slot(const struct lexicon *lexicon, const char *text, size_t length) {
  uint64_t mask = (uint64_t)lexicon->slot_count - 1;
  uint64_t slot = XXH3_64bits(text, length) & mask;
  while (lexicon->slots[slot] && !is_word(lexicon->words[lexicon->slots[slot] - 1], text, length))
    slot = (slot + 1) & mask;
  return &lexicon->slots[slot];
}

static int32_t *slot_of(const struct lexicon *lexicon, const char *word) {
  return span_slot(lexicon, word, strlen(word));
}

int32_t lexicon_find_span(const struct lexicon *lexicon, const char *text, size_t length) {
  return lexicon->count ? *span_slot(lexicon, text, length) - 1 : NO_WORD;
}

int32_t lexicon_find(const struct lexicon *lexicon, const char *word) {
  return lexicon_find_span(lexicon, word, strlen(word));
}

static bool grow(struct lexicon *lexicon, lockstep_error *error) {
  int64_t slot_count = lexicon->slot_count ? 4 * lexicon->slot_count : 64;
  char **words = pool_array(&lexicon->pool, char *, slot_count / 2, error);
  int32_t *slots = pool_array(&lexicon->pool, int32_t, slot_count, error);
  if (!words || !slots) return false;
  for (int32_t number = 0; number < lexicon->count; number++) words[number] = lexicon->words[number];
  lexicon->words = words;
  lexicon->slots = slots;
  lexicon->slot_count = slot_count;
  for (int32_t number = 0; number < lexicon->count; number++) *slot_of(lexicon, words[number]) = number + 1;
  return true;
}

int32_t lexicon_add(struct lexicon *lexicon, const char *word, lockstep_error *error) {
  if (lexicon->count == lexicon->slot_count / 2 && !grow(lexicon, error)) return NO_WORD;
  int32_t *slot = slot_of(lexicon, word);
  if (*slot) return *slot - 1;
  lexicon->words[lexicon->count] = pool_text(&lexicon->pool, word, error);
  if (!lexicon->words[lexicon->count]) return NO_WORD;
  *slot = ++lexicon->count;
  return *slot - 1;
}
