/* Finding objects in an HDF5 file, and reading their attributes. */
#ifndef IO_READ_OBJECT_H
#define IO_READ_OBJECT_H

#include "base/pool.h"
#include "io/h5.h"

/* A file open for reading. */
struct input {
  hid_t id;
  const char *path; /* borrowed */
  const char *name; /* borrowed: what messages call it */
  bool thorough;    /* look for unwritten and missing parts, which one reader of a file does for all */
  struct pool pool; /* owns what describes its arrays */
};

/* Needs `path` and `name` set. */
bool input_open(struct input *input, lockstep_error *error);
void input_close(struct input *input);

/* Whether a link of that name is there, even if it leads nowhere. */
bool object_exists(const struct input *input, const char *name);

/* The caller closes it with H5Oclose. Negative on failure. */
hid_t object_open(const struct input *input, const char *name, lockstep_error *error);

/* Sets the error if an external link along the path leads nowhere. */
void object_explain_link(const struct input *input, const char *name, lockstep_error *error);

/* "group/member", owned by the input. Empty, with the error set, if memory runs out. */
const char *object_member(struct input *input, const char *group, const char *member, lockstep_error *error);

/* The group that holds an object, likewise; "." for the root. */
const char *object_parent(struct input *input, const char *name, lockstep_error *error);

bool attribute_exists(const struct input *input, const char *object, const char *attribute);

/* False unless the attribute holds exactly `count` numbers. */
bool attribute_numbers(const struct input *input, const char *object, const char *attribute, int count,
                       double *numbers);

/* Owned by the input. Empty unless the attribute holds one string. */
const char *attribute_text(struct input *input, const char *object, const char *attribute,
                           lockstep_error *error);

#endif
