/* Rows that are read and checked but not yet encoded, on tapes. The readers of each format add to it. */
#ifndef DATA_IMPORT_DRAFT_H
#define DATA_IMPORT_DRAFT_H

#include "data/import/expansion.h"
#include "io/element.h"
#include "io/tape.h"

constexpr int LONGEST_ID = 4096;

/* Each tape holds one thing for row after row, so that it can become an array of the data file as it is. */
enum track {
  TRACK_LABELS, /* a double, if the rows have one; as are the next two */
  TRACK_WEIGHTS,
  TRACK_OFFSETS,
  TRACK_IDS,      /* an int32_t length, and as many bytes */
  TRACK_ORDINALS, /* an int64_t, where predictions may have to name their rows */
  TRACK_COUNTS,   /* of a sparse row's entries, as an int32_t */
  TRACK_VALUES,   /* a row's numbers, or a sparse row's values, as `element` */
  TRACK_CODES,    /* a row's levels or NO_WORD, or a sparse row's indices, as int32_t */
  TRACK_COUNT
};

struct draft {
  struct pool pool;
  const lockstep_options *options;
  const struct schema *like; /* or null */
  struct plan plan;
  const char *beside;
  bool lasting; /* the rows go to one file, which will be synced */
  struct tape tapes[TRACK_COUNT];

  bool present[ROLE_COUNT];
  bool wide;            /* some file is text or has a type that needs doubles */
  bool sparse;          /* the tapes hold sparse rows */
  bool unfilled;        /* some value on them is NaN */
  enum element element; /* ELEMENT_U8, _U16, _F32 or _F64: the narrowest that holds every value so far */
  int64_t rows, dropped, entries;
  int64_t emptied;  /* rows of empty cells that stand before a row that was kept */
  int64_t nonzeros; /* numbers other than 0 and levels, if the rows have levels and are not sparse */
  int32_t longest;  /* the most values in a row */
  int32_t longest_id;
  int64_t id_bytes; /* of all */
  int32_t least_index, greatest_index;
  struct expansion expansion; /* once the columns are known: for hashed rows, from the start */

  /* The row being read, by slot: the roles, the features that began as numbers, and those that began as
   * words. NaN is missing, and a word is its code. */
  double *row;
  int32_t number_slots, word_slots;
  struct field **fields; /* [slot] */
  int64_t *missing;      /* [slot]: cells */
  double *sums;          /* [number_slots] over the rows that are kept */
  int32_t *codes;        /* [word_slots] */
  /* [gathered_rows][plan.count + 1]: what some rows put on the last two tracks. */
  int32_t gathered_rows;
  double *values;
  int32_t *indices;
  void *packed; /* [packed_count] floats */
  int32_t packed_count;
  double label_sum, dropped_label_sum;
  int64_t dropped_labels;
};

static inline double *draft_row(const struct draft *draft, int64_t index) {
  return draft->row + index * (ROLE_COUNT + draft->plan.count);
}

/* Binds the plan to the next file, and makes room for its rows. */
bool draft_bind(struct draft *draft, const struct heading *heading, lockstep_error *error);

/* Notes which roles the rows have, which must be the same in every file. */
bool draft_expect(struct draft *draft, const bool present[ROLE_COUNT], const char *path,
                  lockstep_error *error);

/* For a row with a NaN: whether to keep it. False with the error set if the user has to choose. */
bool draft_admits_gaps(struct draft *draft, const struct place *place, lockstep_error *error);

/* Adds `count` rows that lie one after another from draft->row on, and from `place` on in the file. `id` is
 * zeroed, or for a single row text that needs no cleaning. */
bool draft_add(struct draft *draft, int32_t count, const struct place *place, struct cell id,
               lockstep_error *error);

/* After the last file: checks the columns, completes the plan and reports. */
bool draft_finish(struct draft *draft, lockstep_error *error);

/* In tracks.c. These two write the rows of draft_add, and the entries of a sparse row. */
bool draft_write(struct draft *draft, int32_t count, struct cell id, lockstep_error *error);
bool draft_write_sparse(struct draft *draft, const double *values, const int32_t *indices, int32_t count,
                        lockstep_error *error);

/* A column that starts empty has a slot among the numbers, whatever it turns out to hold. */
bool draft_has_late_words(const struct draft *draft);

/* Whether the values on the tape are final, with nothing left to fill or divide. */
bool draft_is_verbatim(const struct draft *draft);

/* The tape that can become an array of the data file as things stand, or null. */
struct tape *draft_keeper(struct draft *draft);

/* The readers, each in a file of its own. Arrays take `count` paths, as labels come in files of their own;
 * the first is open in `input`. */
bool read_table(struct draft *draft, struct lines *lines, lockstep_error *error);
bool read_libsvm(struct draft *draft, struct lines *lines, lockstep_error *error);
bool read_hdf5(struct draft *draft, const char *path, lockstep_error *error);
bool read_arrays(struct draft *draft, struct inflow *input, const char *const *paths, int count,
                 lockstep_error *error);

#endif
