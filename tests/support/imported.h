/* Files read by the text, .npy and IDX readers, as a plain dense matrix. */
#ifndef SUPPORT_IMPORTED_H
#define SUPPORT_IMPORTED_H

#include "data/import.h"
#include "support/files.h"

struct imported {
  struct pool pool;
  lockstep_error error;
  char notes[4096];
  struct schema schema; /* what a model trained on it would remember */
  bool sparse, labelled;
  lockstep_precision precision;
  int64_t rows;
  double *values; /* [rows][schema.columns] */
  double *labels, *weights, *offsets;
  char **words, **ids; /* [rows]; words are text labels */
};

/* `paths` ends with null; `like` may be null. Each result lasts until imported_free. */
struct imported *import_files(const char *const *paths, lockstep_options options,
                              const struct imported *like);

/* The same for a file that holds this text. */
struct imported *import_string(const char *text, lockstep_options options, const struct imported *like);

/* A cmocka teardown. */
int imported_free(void **unused);

#define OPTIONS(...) ((lockstep_options){__VA_ARGS__})
#define NO_OPTIONS ((lockstep_options){})

/* It was read without an error, and has exactly these values, row after row. */
#define assert_values(imported, ...)                                                                         \
  check_values(imported, (double[]){__VA_ARGS__}, sizeof((double[]){__VA_ARGS__}) / sizeof(double),          \
               __FILE__, __LINE__)
void check_values(struct imported *imported, const double *values, size_t count, const char *file, int line);

#define assert_refused(imported, text) assert_error(&(imported)->error, LOCKSTEP_INVALID, text)
#define assert_noted(imported, text) assert_non_null(strstr((imported)->notes, text))

#endif
