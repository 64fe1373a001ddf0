/* Finds a file's columns by what users call them. */
#ifndef DATA_IMPORT_FINDER_H
#define DATA_IMPORT_FINDER_H

#include "data/import/plan.h"

struct finder {
  const struct heading *heading;
  struct lexicon exact, folded;
  int32_t *exact_places, *folded_places; /* by word */
};

/* Call finder_close even if this fails. */
bool finder_open(struct finder *finder, const struct heading *heading, lockstep_error *error);
void finder_close(struct finder *finder);

/* The column of this name, or else of one that differs as text_folded allows. NOWHERE if there is none, and
 * with the error set if there are two. */
int32_t finder_name(const struct finder *finder, const char *name, lockstep_error *error);

/* The column that an option gives by name or by number, counted from 1. NOWHERE only with the error set. */
int32_t finder_column(const struct finder *finder, const char *option, const char *text,
                      lockstep_error *error);

/* A comma-separated list of those and of ranges such as 2-5. places[width] receives each column once, in the
 * order given. Returns their count. */
int32_t finder_list(const struct finder *finder, const char *option, const char *list, int32_t *places,
                    lockstep_error *error);

/* Refuses the file for lacking a column, and lists those that it has. */
bool finder_lacks(const struct finder *finder, const char *name, const char *purpose, lockstep_error *error);

#endif
