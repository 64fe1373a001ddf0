/* Matching a file's columns to a list of names. */
#ifndef DATA_COLUMNS_H
#define DATA_COLUMNS_H

#include "io/source.h"

struct column_match {
  int32_t *map;         /* [the source's columns]: the place of each among the names, or -1 */
  int32_t shared;       /* how many have a place */
  const char *doubtful; /* one of the names that both sides repeat, if their orders differ; else null */
  bool identical;       /* the same names in the same order */
};

/* Local. Uses whichever of the source's sets of names shares more. A name that occurs several times is
 * matched occurrence by occurrence, which is doubtful among reordered columns. The pool owns the map. */
bool columns_match(struct source *source, char *const *names, int32_t count, struct pool *pool,
                   struct column_match *match, lockstep_error *error);

#endif
