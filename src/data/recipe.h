#ifndef DATA_RECIPE_H
#define DATA_RECIPE_H

#include "base/error.h"

/* Local. Refuses a converted file whose columns mean something else than under the recipe that came first (a
 * model's, or another file's), where their names cannot show it. Files that train together must also have the
 * same levels. Either recipe may be NULL. */
bool recipe_agrees(const char *first, const char *recipe, bool training, const char *path,
                   lockstep_error *error);

#endif
