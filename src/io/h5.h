/* What every use of HDF5 needs. */
#ifndef IO_H5_H
#define IO_H5_H

#include "base/error.h"
#include "io/element.h"

#include <hdf5.h>

/* Stops HDF5 printing this thread's errors, and gives a file access list that the caller closes. It takes no
 * locks: many cluster file systems refuse them, and no file is ever changed in place. */
hid_t h5_access();

/* The root cause of this thread's last HDF5 failure. Ask before the next HDF5 call, which forgets it. */
struct h5_cause {
  char text[200];
};
struct h5_cause h5_cause();

/* Closes a file being written, whose objects are all closed. Reports a failure under the name `path`. */
bool h5_close_written(hid_t file, const char *path, lockstep_error *error);

/* The one that HDF5 holds for an open file, or -1. */
int h5_descriptor(hid_t file);

/* Turns off HDF5's clean-up at exit. Must come before MPI_Init and any other use of HDF5. */
void h5_prepare();

/* In memory; F16 is held as a float. */
hid_t element_type(enum element element);

/* UTF-8 that is padded with zeros to so many bytes, or for 0 of any length. The caller closes it. */
hid_t h5_text_type(int64_t bytes);

#endif
