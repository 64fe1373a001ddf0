/* Files that are not HDF5: LIBSVM, tables, .npy and IDX. Every function is local.
 *
 * The files are read once, into a draft on disk. Only then are the width, the levels, the means and the index
 * base known, and a second step encodes the draft. So memory is bounded and standard input can be read. Where
 * encoding would not change it, the draft's largest tape itself becomes an array of the data file. */
#ifndef DATA_IMPORT_H
#define DATA_IMPORT_H

#include "data/schema.h"
#include "io/data_file.h"

struct import;

/* Whether data that begins with this file is imported rather than read in place: any format but HDF5, and an
 * HDF5 table of columns when those, the options or the model call for encoding. */
bool import_wanted(const char *path, const lockstep_options *options, const struct schema *like);

/* Reads the files, and describes their encoded rows in `source` until import_close. With a schema in `like`
 * (else null), its recipe and columns apply. Temporary files go in the folder of the path `beside`.
 * `lasting` says that the rows will go to one file there, which will be synced. Call import_close even if
 * this fails. */
bool import_open(struct import **import, const char *const *paths, int count, const lockstep_options *options,
                 const struct schema *like, const char *beside, bool lasting, struct row_source *source,
                 lockstep_error *error);
void import_close(struct import *import);

/* The same, into one data file at `spool`. */
bool import_text(const char *const *paths, int count, const lockstep_options *options,
                 const struct schema *like, bool needs_labels, const char *spool, lockstep_error *error);

#endif
