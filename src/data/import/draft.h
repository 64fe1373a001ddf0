/* Rows that are read and checked but not yet encoded, in a temporary file. The readers of each format add to
 * it. */
#ifndef DATA_IMPORT_DRAFT_H
#define DATA_IMPORT_DRAFT_H

#include "data/import/plan.h"
#include "io/element.h"
#include "io/tape.h"

enum { LONGEST_ID = 4096 };

/* Each row in the tape of heads is this, `count` indices for LIBSVM, and then its id. */
struct draft_head {
  double label, weight, offset;
  int64_t number;   /* among all rows, dropped ones too, from 1 */
  int32_t count;    /* of its values */
  int32_t id_bytes; /* with the NUL; 0 for no id */
};

struct draft {
  struct pool pool;
  const lockstep_options *options;
  const struct schema *like; /* or NULL */
  struct plan plan;
  struct tape heads;
  struct tape values; /* of one type and end to end, so that a table of numbers is already its matrix */

  bool present[ROLE_COUNT];
  bool wide;            /* some file is text or has a type that needs doubles */
  enum element element; /* ELEMENT_U8, _F32 or _F64: the narrowest that holds every value so far */
  int64_t rows, dropped;
  int32_t longest; /* the greatest count */
  int32_t least_index, greatest_index;

  /* The row being read: the roles, and then the plan's features. NaN is missing, and a word is its code. */
  double *row;
  void *packed; /* [longest] floats */
  int32_t packed_count;
  double *sums;     /* [plan.count] over the rows that are kept */
  int64_t *missing; /* [ROLE_COUNT + plan.count] cells */
  double label_sum, dropped_label_sum;
  int64_t dropped_labels;
};

/* Binds the plan to the next file, and makes room for its rows. */
bool draft_bind(struct draft *draft, const struct heading *heading, lockstep_error *error);

/* Notes which roles the rows have, which must be the same in every file. */
bool draft_expect(struct draft *draft, const bool present[ROLE_COUNT], const char *path,
                  lockstep_error *error);

/* For a row with a NaN: whether to keep it. False with the error set if the user has to choose. */
bool draft_admits_gaps(struct draft *draft, const struct place *place, lockstep_error *error);

/* Whether the values so far are as they will be stored, but for their type. */
bool draft_is_verbatim(const struct draft *draft);

/* Writes a row's head and values, as narrow as all so far allow. */
bool draft_write(struct draft *draft, struct draft_head head, const double *values, lockstep_error *error);

/* Adds draft->row. `id` may be NULL. */
bool draft_add(struct draft *draft, const struct place *place, const char *id, lockstep_error *error);

/* After the last file: checks the columns, completes the plan and reports. */
bool draft_finish(struct draft *draft, lockstep_error *error);

/* To bytes or floats. False if that changed a value. */
bool values_narrow(const double *values, int64_t count, void *narrow, enum element element);

/* The readers, each in a file of its own. Arrays take `count` paths, as labels come in files of their own;
 * the first is open in `input`. */
bool read_table(struct draft *draft, struct lines *lines, lockstep_error *error);
bool read_libsvm(struct draft *draft, struct lines *lines, lockstep_error *error);
bool read_hdf5(struct draft *draft, const char *path, lockstep_error *error);
bool read_arrays(struct draft *draft, struct inflow *input, const char *const *paths, int count,
                 lockstep_error *error);

#endif
