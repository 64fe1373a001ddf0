/* An HDF5 dataset seen as rows of equal width. One dimension counts the rows, and the others are flattened.
 */
#ifndef IO_READ_ARRAY_H
#define IO_READ_ARRAY_H

#include "io/element.h"
#include "io/read/object.h"

constexpr int ARRAY_RANK = 8;

/* HDF5 reads on one thread and through zlib, so the common storage is read around it. */
enum route {
  BY_LIBRARY,
  BY_OFFSET, /* contiguous: pread */
  BY_CHUNK   /* raw chunks, which threads decompress */
};

/* A zeroed struct is an absent array. */
struct array {
  hid_t id;
  const char *file, *name; /* borrowed, for messages */
  int rank, axis;          /* the dimension that counts rows: the first or the last */
  int64_t dims[ARRAY_RANK];
  int64_t rows, width;
  bool text;
  enum element element; /* if it is not text */
  bool has_fill;        /* NetCDF's mark of a missing value, which reads as NaN */
  double fill;

  enum route route;
  bool chunked;
  int64_t tile[ARRAY_RANK]; /* the shape that is read at once: a chunk's, if there are chunks */
  bool swapped;             /* the stored bytes are in the other order */
  int descriptor;           /* borrowed */
  int64_t offset;
  bool shuffled;
  H5Z_filter_t compression;
};

/* Refuses whatever would not read as what it means. MATLAB's arrays are turned back. */
bool array_open(struct array *array, struct h5_file *file, const char *name, lockstep_error *error);
void array_close(struct array *array);

/* Whether reading it takes no call to HDF5. */
static inline bool array_is_direct(const struct array *array) {
  return array->id == 0 || array->route == BY_OFFSET;
}

/* Takes a single row of a two-dimensional array as that many rows of one. */
void array_as_vector(struct array *array);

/* The shape as its writer saw it, such as "50 x 64 x 3". */
struct shape_text {
  char text[ARRAY_RANK * 24];
};
struct shape_text array_shape(const struct array *array);

/* Where numbers go. */
struct target {
  void *values;
  enum element element; /* see elements_convert */
  int64_t stride;       /* between the rows of an array of width 1; 0 when rows lie end to end */
  int threads;
  bool checked;  /* the values are known to be finite */
  bool doubtful; /* set by reading, unless every value was seen to be finite */
};

bool array_read(const struct array *array, int64_t first, int64_t count, struct target *target,
                lockstep_error *error);

/* The same on one thread, to rows that lie end to end. */
static inline bool array_read_as(const struct array *array, int64_t first, int64_t count,
                                 enum element element, void *values, lockstep_error *error) {
  return array_read(array, first, count, &(struct target){values, element, .threads = 1}, error);
}

/* Rows of an array of width 1 as text, numbers too. The pool owns them; null on failure. */
char **array_read_text(const struct array *array, int64_t first, int64_t count, struct pool *pool,
                       lockstep_error *error);

/* The part of an array from `start` that has the shape `extent`, through HDF5, as the given memory type. */
bool array_read_box(const struct array *array, const int64_t *start, const int64_t *extent, hid_t type,
                    void *values, lockstep_error *error);

#endif
