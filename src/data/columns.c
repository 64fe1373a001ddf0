#include "data/columns.h"

#include <string.h>

static bool match_names(char *const *own, int32_t own_count, char *const *names, int32_t count,
                        struct pool *pool, struct column_match *match, lockstep_error *error) {
  *match = (struct column_match){.map = pool_array(pool, int32_t, own_count, error),
                                 .identical = own_count == count};
  if (!match->map) return false;
  for (int32_t i = 0; match->identical && i < count; i++) {
    match->identical = strcmp(own[i], names[i]) == 0;
    match->map[i] = i;
  }
  if (match->identical) {
    match->shared = count;
    return true;
  }
  /* For each distinct name, a chain of its unclaimed places, each stored as place + 1. */
  struct lexicon lexicon = {};
  int32_t *heads = pool_array(&lexicon.pool, int32_t, count, error);
  int32_t *links = pool_array(&lexicon.pool, int32_t, count, error);
  for (int32_t place = count - 1; place >= 0 && !failed(error); place--) {
    int32_t word = lexicon_add(&lexicon, names[place], error);
    if (word == NO_WORD) break;
    links[place] = heads[word];
    heads[word] = place + 1;
  }
  bool *claimed = pool_array(&lexicon.pool, bool, count, error);
  bool reordered = false;
  for (int32_t i = 0, last = -1; i < own_count && !failed(error); i++) {
    int32_t word = lexicon_find(&lexicon, own[i]);
    match->map[i] = word == NO_WORD ? -1 : heads[word] - 1;
    if (match->map[i] < 0) continue;
    heads[word] = links[match->map[i]];
    match->shared++;
    if (claimed[word]) match->doubtful = names[match->map[i]];
    claimed[word] = true;
    reordered |= match->map[i] < last;
    last = match->map[i];
  }
  if (!reordered) match->doubtful = nullptr;
  pool_free(&lexicon.pool);
  return !failed(error);
}

bool columns_match(struct source *source, char *const *names, int32_t count, struct pool *pool,
                   struct column_match *match, lockstep_error *error) {
  struct pool scratch = {};
  int32_t own_count = source_shape(source).columns;
  char **own = source_names(source, false, &scratch, error);
  if (own && match_names(own, own_count, names, count, pool, match, error) && match->shared < count) {
    struct column_match second;
    own = source_names(source, true, &scratch, error);
    if (own && match_names(own, own_count, names, count, pool, &second, error) &&
        second.shared > match->shared)
      *match = second;
  }
  pool_free(&scratch);
  return !failed(error);
}
