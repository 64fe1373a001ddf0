/* A schema's recipe remembers, under "datasets", which of a file's datasets were chosen. All are local. */
#ifndef DATA_DATASETS_H
#define DATA_DATASETS_H

#include "data/schema.h"
#include "io/source.h"

/* What else a model needs of new files. */
struct demands {
  bool offset; /* it was fitted with offsets */
  bool genes;  /* its columns are genes, of which a file may lack some */
};

/* The names in the options, and those that the recipe remembers. The pool owns them. The recipe may be null.
 */
bool datasets_choose(struct source_choice *choice, const lockstep_options *options, const char *recipe,
                     struct pool *pool, lockstep_error *error);

struct demands datasets_demands(const char *recipe);

/* Replaces schema->recipe. */
bool datasets_remember(struct schema *schema, const struct source_choice *choice, struct demands demands,
                       lockstep_error *error);

#endif
