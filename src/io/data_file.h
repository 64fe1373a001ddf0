/* Writes Lockstep's own HDF5 data files, which docs/formats.md describes. */
#ifndef IO_DATA_FILE_H
#define IO_DATA_FILE_H

#include "base/error.h"
#include "base/rows.h"
#include "io/element.h"
#include "io/tape.h"

constexpr int DATA_FILE_VERSION = 1;

/* Where dense rows keep their indicators apart, as bytes, /X is a virtual dataset that joins the two blocks.
 * It has the attribute BLOCKS_MARK. */
#define BLOCKS_MARK "lockstep_blocks"
#define BLOCK_OF_NUMBERS "blocks/numbers"
#define BLOCK_OF_INDICATORS "blocks/indicators"
#define BLOCK_OF_COLUMN "blocks/is_indicator"

/* Where the run of columns of one kind that starts at `column` ends. */
static inline int32_t run_end(const uint8_t *is_indicator, int32_t column, int32_t columns) {
  int32_t end = column + 1;
  while (end < columns && is_indicator[end] == is_indicator[column]) end++;
  return end;
}

/* Consecutive rows, borrowed until the next read. Here a label is the user's number, or an index into the
 * source's label_names, and a sparse block's starts[0] need not be 0. */
struct row_piece {
  row_block rows;            /* dense values are [rows.count][columns - indicator_count] */
  const uint8_t *indicators; /* [rows.count][indicator_count] */
  char *const *ids;          /* [rows.count], if the source is identified */
  bool bare;                 /* the caller's word that it does not need what the source's tape holds */
};

/* Rows that can be written. Every pointer is borrowed. */
struct row_source {
  int64_t rows;
  int64_t entries; /* of all sparse rows, or 0 if they have to be counted */
  int32_t columns;
  lockstep_precision precision; /* to compute in */
  enum element stored; /* of the values in each piece and in the file: narrower, where that loses nothing */
  bool narrow_indices; /* in the file, where the columns are few */
  int32_t indicator_count;     /* dense columns that are kept apart; fewer than all */
  const uint8_t *is_indicator; /* [columns], if there are any */
  int32_t id_bytes;            /* to pad every identifier to; 0 if each keeps its own length */
  bool sparse, labelled, weighted, offset, identified;
  char *const *names; /* [columns], or null */
  int32_t label_count;
  char *const *label_names; /* [label_count], or null when the labels are numbers */
  const char *recipe;       /* JSON, or null */
  lockstep_loss loss;       /* the one that the rows call for, or LOCKSTEP_LOSS_AUTO */

  /* Gives from 1 to `limit` rows. Where one process writes every part, `first` is 0 or follows the last
   * read. */
  bool (*read)(void *context, int64_t first, int64_t limit, struct row_piece *piece, lockstep_error *error);
  /* Sparse sources: the non-zeros in `count` rows. Null: count by reading. */
  int64_t (*nonzeros)(void *context, int64_t first, int64_t count);
  void *context;
  struct tape *tape;     /* one that holds just the stored values, or null */
  bool tape_has_indices; /* in their place */
};

/* One file's share of a source. */
struct data_part {
  const char *path; /* created or emptied */
  const char *name; /* for messages */
  int64_t first, rows, nonzeros;
  bool lasting; /* it will be synced, so the disk should start while rows still come */
};

/* Fills in the non-zeros of parts that follow one another, so that the arrays can be contiguous. */
bool data_file_measure(const struct row_source *source, struct data_part *parts, int count,
                       lockstep_error *error);

bool data_file_write(const struct row_source *source, const struct data_part *part, lockstep_error *error);

#endif
