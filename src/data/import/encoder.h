/* Reads a finished draft's tapes as blocks of encoded rows. */
#ifndef DATA_IMPORT_ENCODER_H
#define DATA_IMPORT_ENCODER_H

#include "data/import/draft.h"
#include "io/data_file.h"

/* The arrays live in the draft's pool. */
struct encoder {
  struct draft *draft;
  struct row_source source;
  bool verbatim; /* the tape holds the values that are stored */
  int32_t base;  /* of LIBSVM indices */
  int32_t block_rows;
  double *fills, *divisors; /* [draft->number_slots] */
  /* A block. */
  void *packed; /* values as on the tape, and then as they are stored */
  double *numbers;
  int32_t *codes;
  double *values; /* the same two, unless they are expanded to sparse rows */
  int32_t *indices;
  uint8_t *indicators;
  double *roles[TRACK_IDS];
  int64_t *starts;
  char **ids;
  char *id_text;
};

/* Once the source's shape is known. A row has at most `width` values and codes on the tapes. */
bool encoder_open(struct encoder *encoder, int64_t width, lockstep_error *error);

/* A row_source's `read`. */
bool encoder_read(void *context, int64_t first, int64_t limit, struct row_piece *piece,
                  lockstep_error *error);

#endif
