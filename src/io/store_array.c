#include "base/numbers.h"
#include "io/store_internal.h"

#include <stdio.h>
#include <string.h>

/* A chunk stays in the processor's cache while the filters pass over it. */
constexpr int CHUNK_BYTES = 256 << 10;
constexpr int SLAB_BYTES = 4 << 20;

/* The caller closes it. Text has a fixed length, as any other lies in a heap with no checksum. */
static hid_t entry_type(struct store_shape shape) {
  const hid_t numbers[] = {H5T_NATIVE_DOUBLE, H5T_NATIVE_FLOAT, H5T_NATIVE_INT64, H5T_NATIVE_INT32,
                           H5T_NATIVE_INT8};
  return shape.type == STORE_TEXT ? h5_text_type(shape.text_bytes) : H5Tcopy(numbers[shape.type]);
}

static int64_t entry_bytes(struct store_shape shape) {
  const int64_t bytes[] = {8, 4, 8, 4, 1, shape.text_bytes};
  return bytes[shape.type];
}

static int64_t rows_within(struct store_shape shape, int64_t bytes) {
  return greatest(bytes / entry_bytes(shape) / greatest(shape.width, 1), 1);
}

/* Edge chunks take their full size on disk, so cut `count` evenly. */
static hsize_t even_piece(int64_t count, int64_t most) {
  return (hsize_t)divide_up(count, divide_up(count, greatest(most, 1)));
}

/* HDF5 would stamp the time on any group that it made itself. */
static void make_groups(struct store *store, const char *name) {
  hid_t creation = H5Pcreate(H5P_GROUP_CREATE);
  H5Pset_obj_track_times(creation, false);
  for (const char *slash = strchr(name, '/'); slash && !failed(store->error);
       slash = strchr(slash + 1, '/')) {
    char path[PATH_MAX];
    (void)snprintf(path, sizeof path, "%.*s", (int)(slash - name), name);
    if (!store_has(store, path))
      H5Gclose(store_checked(store, name, H5Gcreate2(store->file, path, H5P_DEFAULT, creation, H5P_DEFAULT)));
  }
  H5Pclose(creation);
}

bool store_define(struct store *store, const char *name, struct store_shape shape) {
  make_groups(store, name);
  if (failed(store->error)) return false;
  int rank = shape.width ? 2 : 1;
  bool far_padded = shape.text_bytes > 64;
  hid_t creation = H5Pcreate(H5P_DATASET_CREATE);
  H5Pset_obj_track_times(creation, false);
  if (shape.rows > 0 && (!store->plain || far_padded)) {
    hsize_t chunk[] = {even_piece(shape.rows, rows_within(shape, CHUNK_BYTES)),
                       even_piece(greatest(shape.width, 1), CHUNK_BYTES / entry_bytes(shape))};
    H5Pset_chunk(creation, rank, chunk);
    /* A chunk that a failing disk has zeroed passes Fletcher's checksum, but is no zlib stream. Level 0 only
     * frames the bytes; text that is padded far is worth compressing. */
    H5Pset_deflate(creation, far_padded);
    H5Pset_fletcher32(creation);
  }
  hid_t type = entry_type(shape);
  hid_t space = H5Screate_simple(rank, (hsize_t[]){(hsize_t)shape.rows, (hsize_t)shape.width}, nullptr);
  hid_t array = store_checked(store, name,
                              H5Dcreate2(store->file, name, type, space, H5P_DEFAULT, creation, H5P_DEFAULT));
  if (array >= 0) store_checked(store, name, H5Dclose(array));
  H5Sclose(space);
  H5Tclose(type);
  H5Pclose(creation);
  return !failed(store->error);
}

bool store_has(struct store *store, const char *name) {
  return !failed(store->error) && store_checked(store, name, H5Lexists(store->file, name, H5P_DEFAULT)) > 0;
}

/* Negative on failure. */
static hid_t open_array(struct store *store, const char *name, struct store_shape *shape) {
  *shape = (struct store_shape){};
  if (failed(store->error)) return H5I_INVALID_HID;
  hid_t array = store_checked(store, name, H5Dopen2(store->file, name, H5P_DEFAULT));
  if (array < 0) return array;
  hid_t type = H5Dget_type(array);
  hid_t space = H5Dget_space(array);
  hsize_t extent[H5S_MAX_RANK] = {};
  int rank = H5Sget_simple_extent_dims(space, extent, nullptr);
  size_t bytes = H5Tget_size(type);
  *shape = (struct store_shape){.rows = (int64_t)extent[0], .width = (int64_t)extent[1]};
  if (H5Tget_class(type) == H5T_STRING) {
    shape->type = STORE_TEXT;
    shape->text_bytes = (int64_t)bytes;
  } else if (H5Tget_class(type) == H5T_INTEGER) {
    shape->type = bytes == 1 ? STORE_I8 : bytes == 4 ? STORE_I32 : STORE_I64;
  } else {
    shape->type = bytes == 4 ? STORE_F32 : STORE_F64;
  }
  H5Sclose(space);
  H5Tclose(type);
  if (rank == 1 || (rank == 2 && shape->width > 0)) return array;
  H5Dclose(array);
  (void)refuse(store->error, "%s is damaged: %s is neither a vector nor a matrix", store->path, name);
  return H5I_INVALID_HID;
}

struct store_shape store_shape(struct store *store, const char *name) {
  struct store_shape shape;
  hid_t array = open_array(store, name, &shape);
  if (array >= 0) H5Dclose(array);
  return shape;
}

bool store_expect(struct store *store, const char *name, struct store_shape shape) {
  struct store_shape found = store_shape(store, name);
  if (found.type != shape.type || found.rows != shape.rows || found.width != shape.width)
    return refuse(store->error, "%s: %s has the wrong type or size", store->path, name);
  return !failed(store->error);
}

/* Writes from `source` if it is set, and else reads into `target`. */
static bool transfer(struct store *store, const char *name, int64_t first_row, int64_t rows,
                     const void *source, void *target) {
  if (rows == 0) return !failed(store->error);
  struct store_shape shape;
  hid_t array = open_array(store, name, &shape);
  if (array < 0) return false;
  hsize_t count[] = {(hsize_t)rows, (hsize_t)shape.width};
  hid_t type = entry_type(shape);
  hid_t memory = H5Screate_simple(shape.width ? 2 : 1, count, nullptr);
  hid_t slab = H5Dget_space(array);
  H5Sselect_hyperslab(slab, H5S_SELECT_SET, (hsize_t[]){(hsize_t)first_row, 0}, nullptr, count, nullptr);
  store_checked(store, name,
                source ? H5Dwrite(array, type, memory, slab, H5P_DEFAULT, source)
                       : H5Dread(array, type, memory, slab, H5P_DEFAULT, target));
  H5Sclose(slab);
  H5Sclose(memory);
  H5Tclose(type);
  store_checked(store, name, H5Dclose(array));
  return !failed(store->error);
}

bool store_write(struct store *store, const char *name, int64_t first_row, int64_t rows, const void *values) {
  return transfer(store, name, first_row, rows, values, nullptr);
}

bool store_read(struct store *store, const char *name, int64_t first_row, int64_t rows, void *values) {
  return transfer(store, name, first_row, rows, nullptr, values);
}

bool store_put(struct store *store, const char *name, struct store_shape shape, const void *values) {
  return store_define(store, name, shape) && store_write(store, name, 0, shape.rows, values);
}

bool store_get(struct store *store, const char *name, struct store_shape shape, void *values) {
  return store_expect(store, name, shape) && store_read(store, name, 0, shape.rows, values);
}

/* ---- Arrays that pass through a buffer, a slab at a time ---- */

struct buffer {
  struct pool pool;
  char *bytes; /* [rows][row_bytes] */
  int64_t rows, row_bytes;
};

static struct buffer buffer_for(struct store *store, const char *name) {
  struct store_shape shape = store_shape(store, name);
  struct buffer buffer = {.rows = least(shape.rows, rows_within(shape, SLAB_BYTES)),
                          .row_bytes = greatest(shape.width, 1) * entry_bytes(shape)};
  buffer.bytes = pool_take(&buffer.pool, buffer.rows, (size_t)buffer.row_bytes, store->error);
  return buffer;
}

bool store_write_texts(struct store *store, const char *name, int64_t first_row, int64_t rows,
                       char *const *texts) {
  struct buffer buffer = buffer_for(store, name);
  for (int64_t done = 0; done < rows && !failed(store->error); done += buffer.rows) {
    int64_t count = least(buffer.rows, rows - done);
    for (int64_t row = 0; row < count; row++)
      (void)stpncpy(buffer.bytes + row * buffer.row_bytes, texts[done + row], (size_t)buffer.row_bytes);
    store_write(store, name, first_row + done, count, buffer.bytes);
  }
  pool_free(&buffer.pool);
  return !failed(store->error);
}

bool store_put_texts(struct store *store, const char *name, char *const *texts, int64_t count) {
  struct store_shape shape = {.type = STORE_TEXT, .rows = count, .text_bytes = 1};
  for (int64_t row = 0; row < count; row++)
    shape.text_bytes = greatest(shape.text_bytes, (int64_t)strlen(texts[row]));
  return store_define(store, name, shape) && store_write_texts(store, name, 0, count, texts);
}

/* Copies padded texts into one allocation, each ended by a zero. */
static void unpad(const struct buffer *buffer, int64_t rows, char **texts, struct pool *pool,
                  lockstep_error *error) {
  size_t most = (size_t)buffer->row_bytes;
  size_t total = 0;
  for (int64_t row = 0; row < rows; row++)
    total += strnlen(buffer->bytes + row * buffer->row_bytes, most) + 1;
  char *next = pool_take(pool, 1, total, error);
  for (int64_t row = 0; next && row < rows; row++) {
    const char *padded = buffer->bytes + row * buffer->row_bytes;
    size_t length = strnlen(padded, most);
    texts[row] = memcpy(next, padded, length);
    next += length + 1;
  }
}

char **store_texts(struct store *store, const char *name, int64_t count, struct pool *pool) {
  if (!store_expect(store, name, (struct store_shape){.type = STORE_TEXT, .rows = count})) return nullptr;
  char **texts = pool_array(pool, char *, count, store->error);
  struct buffer buffer = buffer_for(store, name);
  for (int64_t done = 0; done < count && !failed(store->error); done += buffer.rows) {
    int64_t rows = least(buffer.rows, count - done);
    if (store_read(store, name, done, rows, buffer.bytes))
      unpad(&buffer, rows, texts + done, pool, store->error);
  }
  pool_free(&buffer.pool);
  return failed(store->error) ? nullptr : texts;
}

static herr_t verify_link(hid_t root, const char *name, const H5L_info_t *, void *context) {
  struct store *store = context;
  hid_t object = store_checked(store, name, H5Oopen(root, name, H5P_DEFAULT));
  if (object < 0) return 1;
  if (H5Iget_type(object) == H5I_DATASET) {
    int64_t rows = store_shape(store, name).rows;
    struct buffer buffer = buffer_for(store, name);
    for (int64_t done = 0; done < rows && !failed(store->error); done += buffer.rows)
      store_read(store, name, done, least(buffer.rows, rows - done), buffer.bytes);
    pool_free(&buffer.pool);
  }
  H5Oclose(object);
  return failed(store->error);
}

bool store_verify(struct store *store) {
  if (failed(store->error)) return false;
  store_checked(store, "its list of arrays",
                H5Lvisit(store->file, H5_INDEX_NAME, H5_ITER_NATIVE, verify_link, store));
  return !failed(store->error);
}
