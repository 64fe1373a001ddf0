/* Writes HDF5 files as other programs do, and compares what Lockstep reads with what was written. */
#ifndef SUPPORT_FIXTURE_H
#define SUPPORT_FIXTURE_H

#include "data/open.h"
#include "support/test.h"

#include <hdf5.h>

hid_t fixture_create(const char *path);

/* How a dataset is stored. Zero is contiguous float64. */
struct storage {
  hid_t type;
  hsize_t dims[4], chunk[4]; /* each ends at its first 0, except that dims[0] may be 0 */
  bool gzip, shuffle, checksum;
};

/* Creates any groups on the way. With null values the dataset is left unwritten. */
void put_numbers(hid_t file, const char *name, const double *values, struct storage storage);

/* Strings of variable length, or padded to `width` bytes. */
void put_words(hid_t file, const char *name, const char *const *words, hsize_t count, size_t width);
void put_text_attribute(hid_t file, const char *object, const char *name, const char *text);
void put_number_attribute(hid_t file, const char *object, const char *name, const double *values,
                          hsize_t count);

/* What a data set should hold. */
struct truth {
  int64_t rows;
  int32_t columns;
  double *values;           /* [rows][columns] */
  double *labels, *weights; /* [rows]; null to leave them unchecked */
};

/* Whole numbers below 100, of which about `density` are not zero, and labels 0 and 1 in turn. */
struct truth truth_draw(struct pool *pool, uint64_t seed, int64_t rows, int32_t columns, double density);
struct truth truth_slice(struct truth truth, int64_t first, int64_t count);

/* An AnnData sparse group, whose three arrays are gzipped in chunks of `chunk` entries unless that is 0. */
enum compressed_axis { AS_CSR, AS_CSC };
void put_sparse(hid_t file, const char *name, struct truth truth, enum compressed_axis axis, hsize_t chunk);

/* A whole file with /X and /y. */
enum matrix_form { FORM_DENSE, FORM_GZIP, FORM_CSR, FORM_CSR_GZIP, FORM_CSC, FORM_COUNT };
void truth_write(const char *path, struct truth truth, enum matrix_form form);

/* Reads every block of this rank, and compares each row with the truth's row of the same global number. */
void assert_shard_holds(struct shard *shard, struct truth truth);

/* Opens one file in this process, to train or under a schema. The first must succeed; the second must be
 * refused with a message that holds `cause`. */
lockstep_data *open_alone(const char *path, lockstep_options options, const struct schema *like);
#define assert_refused(path, options, like, cause)                                                           \
  check_refused(path, options, like, cause, __FILE__, __LINE__)
void check_refused(const char *path, lockstep_options options, const struct schema *like, const char *cause,
                   const char *file, int line);

/* The same, compared with the truth and freed. */
void assert_file_holds(const char *path, lockstep_options options, const struct schema *like,
                       struct truth truth);

#endif
