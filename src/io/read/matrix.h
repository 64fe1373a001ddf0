/* The features of a file, in any layout, read as dense or CSR rows. */
#ifndef IO_READ_MATRIX_H
#define IO_READ_MATRIX_H

#include "io/read/column.h"
#include "io/source.h"

enum layout {
  LAYOUT_DENSE,
  LAYOUT_BLOCKS, /* numbers in `data`, and indicators apart, as data_file.h says */
  LAYOUT_TABLE,  /* one array for each column */
  LAYOUT_CSR,
  LAYOUT_CSC
};

struct matrix {
  const char *file, *name; /* borrowed, for messages */
  enum layout layout;
  int64_t rows, columns, values;
  lockstep_precision precision; /* that holds the values exactly */
  struct array data, indices, pointers, indicators;
  uint8_t *is_indicator; /* [columns], with blocks */
  struct column *table;  /* [columns] */
  int64_t *row_starts;   /* [rows + 1] of a CSC matrix, once they have been counted */
  struct pool pool;
};

/* `name` is a dataset, a sparse group, or a comma-separated list of columns. */
bool matrix_open(struct matrix *matrix, struct h5_file *file, const char *name, lockstep_error *error);
void matrix_close(struct matrix *matrix);

/* See source_values_before and source_read_rows. */
bool matrix_values_before(struct matrix *matrix, int64_t row, int threads, int64_t *values,
                          lockstep_error *error);
bool matrix_read(struct matrix *matrix, int64_t first, int64_t count, struct row_space *space, int threads,
                 lockstep_error *error);

#endif
