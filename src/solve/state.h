/* Everything that must survive from one move of a method to the next is declared here by name. A checkpoint
 * saves the list and restores it on any number of ranks, so a method needs no code of its own for that. */
#ifndef SOLVE_STATE_H
#define SOLVE_STATE_H

#include "base/pool.h"

enum state_type { STATE_F64, STATE_F32, STATE_I64, STATE_I32 };

enum state_spread {
  STATE_REPLICATED, /* the same on every rank */
  STATE_BY_ROW,     /* `width` elements for each of the shard's rows, in the shard's numbering */
  STATE_BY_RANGE    /* this rank holds elements first .. first + count of `total`; ranges are in rank order */
};

struct state_entry {
  struct state_entry *next;
  const char *name; /* unique, such as "lbfgs/step3"; a slash nests the parts of a method */
  enum state_type type;
  enum state_spread spread;
  void *values;  /* borrowed */
  int64_t count; /* elements on this rank */
  int64_t width, first, total;
  /* If set, the entry is saved and restored only while *live is non-zero, which keeps the arrays of a phase
   * that is not running out of the file. *live is replicated state, declared before this entry. */
  const int64_t *live;
};

/* A zeroed struct is an empty list. The names and global sizes depend only on the data and the options. */
struct state {
  struct pool pool;
  struct state_entry *first, *last;
};

/* Adds a copy of the entry and of its name. */
void state_declare(struct state *state, struct state_entry entry, lockstep_error *error);

/* Declares every entry of another list, as "prefix/name". */
void state_nest(struct state *outer, const char *prefix, const struct state *inner, lockstep_error *error);

/* Declare replicated numbers that the caller holds. */
void state_reals(struct state *state, const char *name, double *values, int64_t count, lockstep_error *error);
void state_integer(struct state *state, const char *name, int64_t *value, lockstep_error *error);

/* Allocates a zeroed replicated vector, owned by the list, and declares it. */
double *state_vector(struct state *state, const char *name, int64_t count, lockstep_error *error);

static inline size_t state_type_bytes(enum state_type type) {
  return type == STATE_F64 || type == STATE_I64 ? 8 : 4;
}

#endif
