/* Finding objects in an HDF5 file, and reading their attributes. */
#ifndef IO_READ_OBJECT_H
#define IO_READ_OBJECT_H

#include "base/pool.h"
#include "io/h5.h"

/* A file open for reading. */
struct h5_file {
  hid_t id;
  const char *path; /* borrowed */
  const char *name; /* borrowed: what messages call it */
  bool thorough;    /* look for unwritten and missing parts, which one reader of a file does for all */
  struct pool pool; /* owns what describes its arrays */
};

/* Whether the file is HDF5, is named as if it were, or cannot be read at all, which opening it then explains.
 */
bool h5_file_claims(const char *path);

/* Needs `path` and `name` set. */
bool h5_file_open(struct h5_file *file, lockstep_error *error);
void h5_file_close(struct h5_file *file);

/* Whether a link of that name is there, even if it leads nowhere. */
bool object_exists(const struct h5_file *file, const char *name);

/* The caller closes it with H5Oclose. Negative on failure. */
hid_t object_open(const struct h5_file *file, const char *name, lockstep_error *error);

/* Sets the error if an external link along the path leads nowhere. */
void object_explain_link(const struct h5_file *file, const char *name, lockstep_error *error);

/* "group/member", owned by the file. Empty, with the error set, if memory runs out. */
const char *object_member(struct h5_file *file, const char *group, const char *member, lockstep_error *error);

/* The group that holds an object, likewise; "." for the root. */
const char *object_parent(struct h5_file *file, const char *name, lockstep_error *error);

/* A name as the file has it: AnnData's columns may be given without "obs/". Null if there is none. */
const char *object_find(struct h5_file *file, const char *name, lockstep_error *error);

bool attribute_exists(const struct h5_file *file, const char *object, const char *attribute);

/* False unless the attribute holds exactly `count` numbers. */
bool attribute_numbers(const struct h5_file *file, const char *object, const char *attribute, int count,
                       double *numbers);

/* Owned by the file. Empty unless the attribute holds one string. */
const char *attribute_text(struct h5_file *file, const char *object, const char *attribute,
                           lockstep_error *error);

#endif
