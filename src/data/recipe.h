#ifndef DATA_RECIPE_H
#define DATA_RECIPE_H

#include "data/schema.h"

/* Local. Refuses a converted file whose columns mean something else than under the recipe that came first (a
 * model's, or another file's), where their names cannot show it. Files that train together must also have the
 * same levels. Either recipe may be null. */
bool recipe_agrees(const char *first, const char *recipe, bool training, const char *path,
                   lockstep_error *error);

/* What stands in for a missing value in each of a schema's columns. */
struct fills {
  lockstep_missing policy;
  const double *means; /* [columns], or null */
};

/* Local. What the recipe says, whichever reader wrote it. The pool owns the means. */
struct fills recipe_fills(const struct schema *schema, struct pool *pool, lockstep_error *error);

/* Local. Adds them to the recipe of an HDF5 matrix. */
bool recipe_put_fills(struct schema *schema, struct fills fills, lockstep_error *error);

#endif
