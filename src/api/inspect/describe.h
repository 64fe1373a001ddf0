/* What `inspect` says about each kind of file. */
#ifndef API_INSPECT_DESCRIBE_H
#define API_INSPECT_DESCRIBE_H

#include "api/inspect/report.h"
#include "data/shard.h"
#include "io/store.h"
#include "objective/model.h"

#define PATH_FORMAT ((struct store_format){.kind = "path", .version = 1})

/* Local. */
void describe_model(struct report *report, const lockstep_model *model, lockstep_error *error);
void describe_checkpoint(struct report *report, const char *path, lockstep_error *error);
void describe_path(struct report *report, const char *path, lockstep_error *error);
void print_coefficients(FILE *file, const lockstep_model *model, lockstep_error *error);

/* Collective. Only rank 0 writes. */
void describe_data(struct report *report, lockstep_data *data, lockstep_error *error);

/* The columns' names, or else their numbers as the user's files count them. */
struct list column_list(const struct schema *schema, const char *key);

static inline struct list class_list(const struct schema *schema, const char *key) {
  return (struct list){key, schema->class_names, schema->class_values, .stride = 1};
}

#endif
