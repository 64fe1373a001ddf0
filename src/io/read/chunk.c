/* HDF5 2.0 gave this call another argument. Ask for the form that every version has. */
#define H5Dread_chunk_vers 1

#include "io/read/chunk.h"

#include <inttypes.h>
#include <libdeflate.h>
#include <lzf.h>

constexpr int FILTER_LZF = 32000;
constexpr int LZF_GREATEST_RATIO = 90;

/* HDF5's filter interface. h5py's third parameter is the size of a chunk. */
static size_t undo_lzf(unsigned flags, size_t parameter_count, const unsigned *parameters, size_t bytes,
                       size_t *capacity, void **buffer) {
  if (!(flags & H5Z_FLAG_REVERSE)) return 0;
  /* For variable-length strings that size is too small, so allow for the best that LZF can do. */
  size_t room = LZF_GREATEST_RATIO * bytes;
  if (parameter_count > 2 && parameters[2] > 0 && 4 * (size_t)parameters[2] < room)
    room = 4 * (size_t)parameters[2];
  if (room > UINT32_MAX) room = UINT32_MAX;
  void *plain = H5allocate_memory(room, false);
  size_t size = plain ? lzf_decompress(*buffer, (unsigned)bytes, plain, (unsigned)room) : 0;
  H5free_memory(size ? *buffer : plain);
  if (size == 0) return 0;
  *buffer = plain;
  *capacity = room;
  return size;
}

void chunk_register_lzf() {
  static const H5Z_class2_t filter = {
      .version = H5Z_CLASS_T_VERS, .id = FILTER_LZF, .decoder_present = 1, .name = "lzf", .filter = undo_lzf};
  if (H5Zfilter_avail(FILTER_LZF) <= 0) H5Zregister(&filter); /* the caller may have one that also writes */
}

bool chunk_pipeline(struct array *array, hid_t creation) {
  unsigned options = 0;
  if (H5Pget_chunk_opts(creation, &options) < 0 || options != 0) return false;
  int count = H5Pget_nfilters(creation);
  for (int i = 0; i < count; i++) {
    H5Z_filter_t filter =
        H5Pget_filter2(creation, (unsigned)i, nullptr, nullptr, nullptr, 0, nullptr, nullptr);
    if (i == 0 && filter == H5Z_FILTER_SHUFFLE)
      array->shuffled = true;
    else if (i == count - 1 && (filter == H5Z_FILTER_DEFLATE || filter == FILTER_LZF))
      array->compression = filter;
    else
      return false;
  }
  return true;
}

/* The shuffle filter stores every element's first byte, then every second byte, and so on. */
static inline void gather_bytes(const char *restrict from, char *restrict to, size_t count, size_t size) {
  for (size_t i = 0; i < count; i++)
    for (size_t byte = 0; byte < size; byte++) to[i * size + byte] = from[byte * count + i];
}

static void unshuffle(const char *from, char *to, size_t count, size_t size) {
  if (size == 2)
    gather_bytes(from, to, count, 2);
  else if (size == 4)
    gather_bytes(from, to, count, 4);
  else
    gather_bytes(from, to, count, 8);
}

static bool prepare(struct chunk_reader *reader, size_t bytes, lockstep_error *error) {
  if (reader->inflater) return true;
  reader->capacity = bytes + bytes / 8 + 1024; /* compression can also expand */
  for (int i = 0; i < 2; i++) reader->buffers[i] = pool_take(&reader->pool, 1, reader->capacity, error);
  if (failed(error)) return false;
  reader->inflater = libdeflate_alloc_decompressor();
  return reader->inflater || fail(error, "out of memory");
}

/* The stored size, or 0. Bit i of *skipped is set if filter i was not applied to this chunk. */
static size_t fetch(struct chunk_reader *reader, const struct array *array, const int64_t *origin,
                    uint32_t *skipped) {
  hsize_t place[ARRAY_RANK];
  hsize_t size = 0;
  for (int i = 0; i < array->rank; i++) place[i] = (hsize_t)origin[i];
#pragma omp critical(lockstep_hdf5)
  {
    H5Eset_auto2(H5E_DEFAULT, nullptr, nullptr);
    if (H5Dget_chunk_storage_size(array->id, place, &size) < 0 || size > reader->capacity ||
        H5Dread_chunk(array->id, H5P_DEFAULT, place, skipped, reader->buffers[0]) < 0)
      size = 0;
  }
  return size;
}

static size_t decompress(struct chunk_reader *reader, H5Z_filter_t compression, size_t stored, size_t bytes) {
  if (compression == FILTER_LZF)
    return lzf_decompress(reader->buffers[0], (unsigned)stored, reader->buffers[1], (unsigned)bytes);
  enum libdeflate_result result = libdeflate_zlib_decompress(reader->inflater, reader->buffers[0], stored,
                                                             reader->buffers[1], bytes, nullptr);
  return result == LIBDEFLATE_SUCCESS ? bytes : 0;
}

void *chunk_read(struct chunk_reader *reader, const struct array *array, const int64_t *origin,
                 lockstep_error *error) {
  size_t count = 1;
  for (int i = 0; i < array->rank; i++) count *= (size_t)array->tile[i];
  size_t element = element_bytes(array->element);
  if (!prepare(reader, count * element, error)) return nullptr;
  uint32_t skipped = 0;
  size_t size = fetch(reader, array, origin, &skipped);
  int holder = 0;
  if (size && array->compression && !(skipped >> array->shuffled & 1)) {
    size = decompress(reader, array->compression, size, count * element);
    holder = 1;
  }
  if (size != count * element) {
    (void)refuse(error, "%s: %s is damaged: the chunk at index %" PRId64 " cannot be read", array->file,
                 array->name, origin[array->axis]);
    return nullptr;
  }
  if (array->shuffled && !(skipped & 1) && element > 1) {
    unshuffle(reader->buffers[holder], reader->buffers[!holder], count, element);
    holder = !holder;
  }
  if (array->swapped) elements_swap(reader->buffers[holder], array->element, (int64_t)count);
  return reader->buffers[holder];
}

void chunk_reader_free(struct chunk_reader *reader) {
  if (reader->inflater) libdeflate_free_decompressor(reader->inflater);
  pool_free(&reader->pool);
}
