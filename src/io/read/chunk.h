/* Decompressing chunks outside HDF5, so that threads can do it side by side. */
#ifndef IO_READ_CHUNK_H
#define IO_READ_CHUNK_H

#include "io/read/array.h"

/* Lets HDF5 read h5py's LZF compression, for which it has no filter of its own. */
void chunk_register_lzf();

/* Notes the array's filters, and says whether a chunk_reader can undo them. */
bool chunk_pipeline(struct array *array, hid_t creation);

/* One thread's buffers. A zeroed struct is ready. */
struct chunk_reader {
  struct pool pool;
  char *buffers[2];
  size_t capacity;
  struct libdeflate_decompressor *inflater;
};

/* The elements of the chunk at `origin`, borrowed until the next call. Null on failure. */
void *chunk_read(struct chunk_reader *reader, const struct array *array, const int64_t *origin,
                 lockstep_error *error);

void chunk_reader_free(struct chunk_reader *reader);

#endif
