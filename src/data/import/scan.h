/* Threads read a table's ordinary lines ahead: those that are a whole row of numbers, known levels and gaps.
 * They change nothing, and leave every other line to the one thread that takes the rows in order. So the
 * result, and the first error, do not depend on the number of threads. */
#ifndef DATA_IMPORT_SCAN_H
#define DATA_IMPORT_SCAN_H

#include "data/import/plan.h"
#include "io/text/numeral.h"

constexpr int SCAN_PIECES = 64;
constexpr int MOST_SCANNERS = 16;

struct scan_column {
  struct field *field;
  int32_t slot; /* in a row of the draft */
  /* Copies of the field's, for the inner loop. */
  int32_t place;
  enum content content;
  const struct levels *hashed; /* if any word is a level */
};

struct scanned_row {
  const char *start, *end;
  struct cell id;
  bool gaps;
};

/* A cell of up to 31 bytes whose level is known. */
struct remembered {
  halves head, tail; /* the text is at their end, and its length in the first byte */
  double code;
  int32_t slot;
};

/* One thread's. */
struct scanner {
  struct record record;
  int32_t *ends;            /* of the cells of one piece, after a -1 */
  struct numeral *numerals; /* of one line, as are the next */
  struct long_numeral *long_numerals;
  struct remembered *memory;
};

struct scan_room {
  struct scanned_row *rows;
  double *values; /* [rows][slots] */
};

struct scan_piece {
  const char *start, *end;
  bool whole; /* every line is one of the rows */
  int32_t count;
  struct scan_room room; /* which pieces may exchange */
};

struct scan {
  const struct dialect *dialect;
  int threads, deserved;   /* at most, and for the pieces at hand */
  int32_t slots, capacity; /* values in a row; rows in a piece */
  int32_t most_cells;      /* in a piece */
  int64_t piece_bytes;     /* the most in a piece at hand */
  /* The caller fills these in. */
  int32_t count;
  struct scan_column *columns; /* [count], at most `slots` */
  int32_t id_place;            /* or NOWHERE */

  int32_t numeric;
  struct scan_column *sorted; /* [count]: the `numeric` columns, and then the others */
  struct scan_piece pieces[SCAN_PIECES];
  struct scanner scanners[MOST_SCANNERS]; /* [threads] */
};

/* `bytes` is about the most text that one call will be given. */
bool scan_open(struct scan *scan, const struct dialect *dialect, int32_t width, int32_t slots, int64_t bytes,
               int threads, struct pool *pool, lockstep_error *error);

/* Gives the pieces up to a megabyte or so of the whole lines in [text, end). */
void scan_divide(struct scan *scan, const char *text, const char *end);

void scan_piece(const struct scan *scan, int thread, struct scan_piece *piece);

#endif
