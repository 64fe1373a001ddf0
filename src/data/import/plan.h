/* What each column of the user's files is for. The recipe is the plan as JSON. */
#ifndef DATA_IMPORT_PLAN_H
#define DATA_IMPORT_PLAN_H

#include "data/import/levels.h"
#include "data/schema.h"
#include "io/text/dialect.h"

enum format { FORMAT_TABLE, FORMAT_ARRAY, FORMAT_LIBSVM };
enum role { ROLE_LABEL, ROLE_WEIGHT, ROLE_OFFSET, ROLE_EXPOSURE, ROLE_ID, ROLE_COUNT };
constexpr int NOWHERE = -1;

/* As options and in recipes. */
extern const char *const role_names[ROLE_COUNT];

/* A column of the input. */
struct field {
  const char *name;      /* null for a role that no column has */
  int32_t home;          /* its position in the first file of the training data */
  int32_t place;         /* its position in the file being read, or NOWHERE */
  int32_t slot;          /* a feature's position in a row of the draft */
  enum content content;  /* CONTENT_NONE until a value shows it */
  bool picked;           /* the user named it */
  struct levels *levels; /* for CONTENT_WORDS */
  int32_t *ranks;        /* [levels]: each one's place in byte order, once all are known; null for a hash */
  double mean;           /* for CONTENT_NUMBERS, before --divide */
};

struct plan {
  struct pool pool;
  enum format format;
  bool learned;  /* from a model: its columns, levels and means stand */
  bool bound;    /* to at least one file */
  bool named;    /* the columns have names of the user's */
  int32_t width; /* of the first file */
  struct field roles[ROLE_COUNT];
  bool needed[ROLE_COUNT]; /* a model's predictions depend on it */
  int32_t count;
  struct field *features; /* [count]; null until they are chosen, and for LIBSVM */
  int hash;
  lockstep_missing missing;
  const double *means; /* [count], of a model that was trained on an HDF5 matrix; or null */
  double divide;
  lockstep_index_base index_base;
  const char *encoding; /* of the training text, or null */
};

/* The columns of one file. */
struct heading {
  const char *path;
  int32_t width;
  char *const *names;           /* [width], or null */
  const enum content *contents; /* [width], or null for an array */
};

const char *role_option(const lockstep_options *options, enum role role);

/* Sets each field's place. The first file also chooses the fields, unless a recipe has. */
bool plan_bind(struct plan *plan, const struct heading *heading, const lockstep_options *options,
               const struct schema *like, lockstep_error *error);

/* Makes it a field of words. */
bool field_take_words(struct field *field, struct plan *plan, bool stated, lockstep_error *error);

void plan_free(struct plan *plan);

/* In recipe.c. A recipe that another reader wrote leaves the plan as it is. */
bool plan_from_recipe(struct plan *plan, const char *recipe, lockstep_error *error);
/* The last part of the path of the HDF5 dataset that gave a model its labels. The pool owns it. */
const char *recipe_label_name(const char *recipe, struct pool *pool, lockstep_error *error);
const char *plan_to_recipe(struct plan *plan, const bool present[ROLE_COUNT], lockstep_error *error);

#endif
