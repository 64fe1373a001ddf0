/* Shared by the two halves of the store: files and facts, and arrays. */
#ifndef IO_STORE_INTERNAL_H
#define IO_STORE_INTERNAL_H

#include "io/h5.h"
#include "io/store.h"

/* Passes on an HDF5 call's result, having recorded a negative one as a failure to read or write `name`. */
hid_t store_checked(struct store *store, const char *name, hid_t result);

#endif
