/* NumPy's .npy files and MNIST's IDX files, as rows: the first dimension counts them and the rest are
 * flattened in C order. */
#ifndef IO_TEXT_TENSOR_H
#define IO_TEXT_TENSOR_H

#include "io/tape.h"
#include "io/text/inflow.h"

constexpr int MOST_DIMENSIONS = 32;
constexpr int MOST_TENSOR_COLUMNS = 4 * KILOBYTE * KILOBYTE;

/* A zeroed struct is closed. */
struct tensor {
  struct inflow *input;
  int64_t rows;
  int32_t width;
  bool text;   /* one string a row */
  bool narrow; /* a float holds every value of the type */

  char kind;    /* NumPy's letter: f, i, u, b, U or S */
  int32_t size; /* bytes an element */
  bool swapped; /* the other byte order than this machine's */
  bool fortran; /* stored column by column, and so read through a tape */
  int dimensions;
  int64_t shape[MOST_DIMENSIONS];
  struct tape tape;
  int64_t row, block_rows; /* the next row, which is row % block_rows of the block */
  char *block, *strip;
  char *string;
};

bool tensor_recognise(const struct inflow *input);

/* `beside` says where a temporary file may go. Call tensor_close even if this fails. */
bool tensor_open(struct tensor *tensor, struct inflow *input, const char *beside, lockstep_error *error);
void tensor_close(struct tensor *tensor);

/* The next row, as `width` numbers or as UTF-8 text that lasts until the next call. */
bool tensor_numbers(struct tensor *tensor, double *values, lockstep_error *error);
const char *tensor_text(struct tensor *tensor, lockstep_error *error);

#endif
