/* What the columns and labels mean. A model keeps the schema of its training data and applies it to new
 * files. Every rank holds the same one. */
#ifndef DATA_SCHEMA_H
#define DATA_SCHEMA_H

#include "base/pool.h"

struct schema {
  struct pool pool; /* owns everything below */
  lockstep_loss loss;
  int32_t columns;
  char **names;         /* [columns], or null when columns are known by position */
  int32_t class_count;  /* 0 unless the loss classifies */
  double *class_values; /* [class_count] ascending, or null when the labels are text */
  char **class_names;   /* [class_count] in byte order, or null when the labels are numbers */
  char *recipe; /* JSON: how files became rows (chosen datasets, levels, imputed values, index base) */
};

/* Margins per row. */
static inline int32_t schema_outputs(const struct schema *schema) {
  return schema->loss == LOCKSTEP_SOFTMAX ? schema->class_count : 1;
}

/* A deep copy into a zeroed schema. */
bool schema_copy(struct schema *to, const struct schema *from, lockstep_error *error);

/* As many columns, with the same names in the same order if both have names. */
bool same_columns(const struct schema *one, const struct schema *other);
bool same_classes(const struct schema *one, const struct schema *other);

#endif
