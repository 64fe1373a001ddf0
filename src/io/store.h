/* An HDF5 file of named facts (root attributes) and named arrays, in which every byte that is read has passed
 * a checksum. The same calls write the same bytes. Every function is local.
 *
 * Once the store's error holds a cause, calls do nothing and return false, zero or null. So make several and
 * test once, and always end with store_close. */
#ifndef IO_STORE_H
#define IO_STORE_H

#include "base/pool.h"
#include "io/output.h"

/* Recorded in the attributes lockstep_format and format_version. */
struct store_format {
  const char *kind;
  int64_t version;
  bool plain; /* arrays have no checksum, and are written at the speed of the disk */
};

/* A zeroed struct is a closed store. */
struct store {
  int64_t file;          /* HDF5's handle */
  const char *path;      /* borrowed */
  lockstep_error *error; /* borrowed */
  bool plain;
  struct output output; /* begun only for writing */
};

/* The file appears at `path`, whole, when it is closed without an error. */
bool store_create(struct store *store, const char *path, struct store_format format, bool replace,
                  lockstep_error *error);

/* Refuses a file of another kind or a newer version. */
bool store_open(struct store *store, const char *path, struct store_format format, lockstep_error *error);

/* False if anything has failed since the store was opened. */
bool store_close(struct store *store);

/* True if the file says that it is of this kind. */
bool store_is(const char *path, const char *kind);

/* ---- Facts. A word is a short text of ours; a user's text goes in an array. ---- */

void store_put_integer(struct store *store, const char *name, int64_t value);
void store_put_real(struct store *store, const char *name, double value);
void store_put_word(struct store *store, const char *name, const char *word);

struct store_word {
  char text[64];
};

int64_t store_integer(struct store *store, const char *name);
double store_real(struct store *store, const char *name);
struct store_word store_word(struct store *store, const char *name);

/* ---- Arrays. A slash in a name makes a group. ---- */

enum store_type { STORE_F64, STORE_F32, STORE_I64, STORE_I32, STORE_I8, STORE_TEXT };

struct store_shape {
  enum store_type type;
  int64_t rows;
  int64_t width;      /* 0 for a vector */
  int64_t text_bytes; /* of each element of STORE_TEXT: UTF-8, padded with zeros */
};

bool store_has(struct store *store, const char *name);
struct store_shape store_shape(struct store *store, const char *name);

/* Refuses an array of any other type or extent. */
bool store_expect(struct store *store, const char *name, struct store_shape shape);

/* Define an array and then write all of its rows, in slabs of any size. Values have the array's type. */
bool store_define(struct store *store, const char *name, struct store_shape shape);
bool store_write(struct store *store, const char *name, int64_t first_row, int64_t rows, const void *values);
bool store_read(struct store *store, const char *name, int64_t first_row, int64_t rows, void *values);

/* A whole array at once; store_get expects the shape. */
bool store_put(struct store *store, const char *name, struct store_shape shape, const void *values);
bool store_get(struct store *store, const char *name, struct store_shape shape, void *values);

/* Rows of a defined vector of text, from texts that fit it. */
bool store_write_texts(struct store *store, const char *name, int64_t first_row, int64_t rows,
                       char *const *texts);

/* A whole vector of text. The pool owns what store_texts returns. */
bool store_put_texts(struct store *store, const char *name, char *const *texts, int64_t count);
char **store_texts(struct store *store, const char *name, int64_t count, struct pool *pool);

/* Reads every array, to find damage. */
bool store_verify(struct store *store);

#endif
