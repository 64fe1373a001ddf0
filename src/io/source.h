/* An HDF5 file seen as rows with labels, whatever program wrote it. Every function is local. */
#ifndef IO_SOURCE_H
#define IO_SOURCE_H

#include "base/rows.h"
#include "io/lexicon.h"

constexpr int COLUMN_LIMIT = 1 << 30;

enum role { ROLE_X, ROLE_Y, ROLE_WEIGHTS, ROLE_OFFSET, ROLE_EXPOSURE, ROLE_ID, ROLE_COUNT };

/* The command-line option that names each role, without its dashes. */
const char *role_name(enum role role);

/* Which datasets to read. Where both names are null, the layout's own convention decides. */
struct source_choice {
  const char *given[ROLE_COUNT];      /* must be there */
  const char *remembered[ROLE_COUNT]; /* from a model; only its features must be there */
  bool other_features; /* given, and not the remembered ones, so the rest may not belong to them */
  bool needs_labels;
};

/* Plain data, which ranks pass to each other. */
struct source_shape {
  int64_t rows, values;
  int64_t chunk_rows; /* reading fewer rows at once than this costs as much */
  int32_t columns;
  lockstep_precision precision; /* the narrower that holds every value */
  lockstep_loss loss;           /* if the file implies one */
  bool sparse, by_column, named, identified;
  bool direct; /* once some labels have been read, further rows take no call to HDF5 */
  bool genes;  /* the names are AnnData's or 10x's */
  bool labelled, text_labels, categorical, weighted, offset;
};

/* Where rows go. Dense rows fill `values` from its start; sparse rows continue from entry starts[0]. */
struct row_space {
  lockstep_precision precision;
  void *values;
  int64_t *starts;
  int32_t *indices;
  int64_t capacity; /* of sparse entries */
  bool checked;     /* the values have been read before, and were finite */
  bool doubtful;    /* set by reading, unless every value was seen to be finite */
  double *labels, *weights, *offsets;
};

struct source;

/* `name` stands for the file in messages. Both are borrowed until source_close. `thorough` also refuses a
 * file with unwritten or missing parts. Null on failure. */
struct source *source_open(const char *path, const char *name, const struct source_choice *choice,
                           bool thorough, lockstep_error *error);
/* Accepts null. */
void source_close(struct source *source);

struct source_shape source_shape(const struct source *source);

/* How `convert` made the file, as JSON, borrowed until source_close; or null. */
const char *source_recipe(const struct source *source);

/* [columns] names of a `named` source, owned by the pool. Genes may have a second set, symbols for
 * identifiers or the reverse; without one that is null, with no error. */
char **source_names(struct source *source, bool second, struct pool *pool, lockstep_error *error);

/* How many values the rows before this one store. */
bool source_values_before(struct source *source, int64_t row, int threads, int64_t *values,
                          lockstep_error *error);

/* The features, dense or sparse as the source is. Column indices and values are still to be checked. */
bool source_read_rows(struct source *source, int64_t first, int64_t count, struct row_space *space,
                      int threads, lockstep_error *error);

/* Whichever of labels, weights and offsets the space has room for; the defaults if the source has none.
 * Text labels become their numbers in `words`, always the same lexicon, and missing ones NaN. */
bool source_read_labels(struct source *source, int64_t first, int64_t count, const struct row_space *space,
                        struct lexicon *words, int threads, lockstep_error *error);

/* The rows' names, owned by the pool. Null on failure. */
char **source_read_ids(struct source *source, int64_t first, int64_t count, struct pool *pool,
                       lockstep_error *error);

/* Whether one thread may read sources while another uses HDF5. */
bool sources_allow_threads();

#endif
