/* How a plan's features become columns. They keep their order, and hashed columns come last. */
#ifndef DATA_IMPORT_EXPANSION_H
#define DATA_IMPORT_EXPANSION_H

#include "data/import/plan.h"

struct spread {
  int32_t start; /* the feature's first column */
  int32_t slot;  /* among a row's codes if it is `coded`, and else among its numbers */
  bool words, coded;
  const int32_t *ranks; /* the field's */
};

/* The arrays live in the plan's pool. */
struct expansion {
  int32_t count, columns;
  struct spread *spreads;  /* [count] */
  int32_t indicator_count; /* of the columns */
  int32_t *hashes;         /* room for a row's */
};

/* Whether rows are stored sparse, with the levels so far. */
bool expansion_is_sparse(const struct plan *plan);

/* Once the levels are known. A row is `number_slots` numbers, and codes. */
bool expansion_open(struct expansion *expansion, struct plan *plan, int32_t number_slots,
                    lockstep_error *error);

/* [columns] names, or null where columns are hashed or their numbers say as much. */
char **expansion_names(const struct expansion *expansion, struct plan *plan, lockstep_error *error);

/* The level of a feature of words in a row, or NO_WORD. */
static inline int32_t spread_code(const struct spread *spread, const double *numbers, const int32_t *codes) {
  return spread->coded ? codes[spread->slot] : (int32_t)numbers[spread->slot];
}

/* Returns the count of the entries, for which there is room for one more than the features. */
int32_t expand_sparse(const struct expansion *expansion, const double *numbers, const int32_t *codes,
                      double *values, int32_t *indices);

#endif
