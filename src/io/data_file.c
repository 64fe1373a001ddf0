#include "io/data_file.h"

#include "base/numbers.h"
#include "io/h5.h"

#include <math.h>

enum { VALUES, INDICES, STARTS, INDICATORS, LABELS, WEIGHTS, OFFSETS, IDS, ARRAY_COUNT };
constexpr int PAGE_BYTES = 4096;
constexpr int STARTS_AT_ONCE = 8192;
constexpr int CONVERSION_BYTES = 256 << 10; /* HDF5 clears as many for each write that changes the type */

/* After a failure every step does nothing, so a sequence of them needs one test at its end. */
struct writer {
  const char *name;
  lockstep_error *error;
  hid_t file, text, id_type, creation, transfer;
  hid_t arrays[ARRAY_COUNT]; /* 0 for those that the file lacks */
  bool taped;                /* the file takes the whole of the source's tape */
  int64_t gap, gap_bytes;    /* where the source's tape will go in place of an array; or 0 */
};

static hid_t checked(struct writer *writer, hid_t result) {
  if (result < 0) (void)fail(writer->error, "cannot write %s: %s", writer->name, h5_cause().text);
  return result;
}

/* With `count` 0, a scalar. */
static void put_attribute(struct writer *writer, hid_t object, const char *name, hid_t type, hsize_t count,
                          const void *values) {
  if (failed(writer->error)) return;
  hid_t space = count ? H5Screate_simple(1, &count, nullptr) : H5Screate(H5S_SCALAR);
  hid_t attribute = checked(writer, H5Acreate2(object, name, type, space, H5P_DEFAULT, H5P_DEFAULT));
  checked(writer, H5Awrite(attribute, type, values));
  H5Aclose(attribute);
  H5Sclose(space);
}

static void put_text(struct writer *writer, hid_t object, const char *name, const char *text) {
  if (text) put_attribute(writer, object, name, writer->text, 0, (const void *)&text);
}

/* With `width` 0, a vector. */
static hid_t create_array(struct writer *writer, const char *path, hid_t type, int64_t length,
                          int64_t width) {
  if (failed(writer->error)) return 0;
  hid_t space = H5Screate_simple(width ? 2 : 1, (hsize_t[]){(hsize_t)length, (hsize_t)width}, nullptr);
  hid_t array = checked(
      writer, H5Dcreate2(writer->file, path, type, space, H5P_DEFAULT, writer->creation, H5P_DEFAULT));
  H5Sclose(space);
  return array;
}

static void close_array(struct writer *writer, hid_t array) {
  if (array > 0) checked(writer, H5Dclose(array));
}

/* Entries, or whole rows, from `first` on. */
static void put_range(struct writer *writer, hid_t array, hid_t type, int64_t first, int64_t count,
                      const void *values) {
  if (!array || !count || failed(writer->error)) return;
  hid_t space = H5Dget_space(array);
  hsize_t shape[2] = {};
  int dimensions = H5Sget_simple_extent_dims(space, shape, nullptr);
  shape[0] = (hsize_t)count;
  hid_t memory = H5Screate_simple(dimensions, shape, nullptr);
  H5Sselect_hyperslab(space, H5S_SELECT_SET, (hsize_t[]){(hsize_t)first, 0}, nullptr, shape, nullptr);
  checked(writer, H5Dwrite(array, type, memory, space, writer->transfer, values));
  H5Sclose(memory);
  H5Sclose(space);
}

static void put_names(struct writer *writer, const char *path, char *const *names, int32_t count) {
  hid_t array = create_array(writer, path, writer->text, count, 0);
  put_range(writer, array, writer->text, 0, count, (const void *)names);
  close_array(writer, array);
}

/* A group as AnnData marks it; `kind` and `shape` may be null. */
static void put_group(struct writer *writer, const char *name, const char *kind, const int64_t *shape) {
  if (failed(writer->error)) return;
  hid_t creation = H5Pcreate(H5P_GROUP_CREATE);
  H5Pset_obj_track_times(creation, false);
  hid_t group = checked(writer, H5Gcreate2(writer->file, name, H5P_DEFAULT, creation, H5P_DEFAULT));
  put_text(writer, group, "encoding-type", kind);
  if (shape) put_attribute(writer, group, "shape", H5T_NATIVE_INT64, 2, shape);
  H5Gclose(group);
  H5Pclose(creation);
}

static hid_t index_type(const struct row_source *source) {
  if (!source->narrow_indices || source->columns > UINT16_MAX) return H5T_NATIVE_INT32;
  return source->columns > UINT8_MAX ? H5T_NATIVE_UINT16 : H5T_NATIVE_UINT8;
}

/* The array that the source's tape holds is only given room. Being the first in the file, it starts at
 * TAPE_LEAD if it is large enough to be aligned. */
static hid_t create_taped(struct writer *writer, const char *path, hid_t type, int64_t length,
                          int64_t width) {
  if (!writer->taped || !length) return create_array(writer, path, type, length, width);
  H5Pset_alloc_time(writer->creation, H5D_ALLOC_TIME_EARLY);
  hid_t array = create_array(writer, path, type, length, width);
  H5Pset_alloc_time(writer->creation, H5D_ALLOC_TIME_DEFAULT);
  if (array > 0) writer->gap = checked(writer, (int64_t)H5Dget_offset(array));
  if (array > 0) writer->gap_bytes = (int64_t)H5Dget_storage_size(array);
  close_array(writer, array);
  return 0;
}

static void lay_out_sparse(struct writer *writer, const struct row_source *source,
                           const struct data_part *part) {
  hid_t *arrays = writer->arrays;
  put_group(writer, "X", "csr_matrix", (int64_t[]){part->rows, source->columns});
  if (source->tape_has_indices) {
    arrays[INDICES] = create_taped(writer, "X/indices", H5T_NATIVE_INT32, part->nonzeros, 0);
    arrays[VALUES] = create_array(writer, "X/data", element_type(source->stored), part->nonzeros, 0);
  } else {
    arrays[VALUES] = create_taped(writer, "X/data", element_type(source->stored), part->nonzeros, 0);
    arrays[INDICES] = create_array(writer, "X/indices", index_type(source), part->nonzeros, 0);
  }
  arrays[STARTS] = create_array(writer, "X/indptr", H5T_NATIVE_INT64, part->rows + 1, 0);
  put_range(writer, arrays[STARTS], H5T_NATIVE_INT64, 0, 1, &(int64_t){});
}

/* Gives a block its columns of the virtual dataset. */
static void map_block(struct writer *writer, hid_t creation, const struct row_source *source, hsize_t rows,
                      bool indicators) {
  hid_t places = H5Screate_simple(2, (hsize_t[]){rows, (hsize_t)source->columns}, nullptr);
  hsize_t width = 0;
  for (int32_t column = 0, end = 0; column < source->columns; column = end) {
    end = run_end(source->is_indicator, column, source->columns);
    if (source->is_indicator[column] != indicators) continue;
    H5Sselect_hyperslab(places, width ? H5S_SELECT_OR : H5S_SELECT_SET, (hsize_t[]){0, (hsize_t)column},
                        nullptr, (hsize_t[]){1, 1}, (hsize_t[]){rows, (hsize_t)(end - column)});
    width += (hsize_t)(end - column);
  }
  hid_t block = H5Screate_simple(2, (hsize_t[]){rows, width}, nullptr);
  checked(writer,
          H5Pset_virtual(creation, places, ".", indicators ? BLOCK_OF_INDICATORS : BLOCK_OF_NUMBERS, block));
  H5Sclose(block);
  H5Sclose(places);
}

static void lay_out_blocks(struct writer *writer, const struct row_source *source, int64_t rows) {
  put_group(writer, "blocks", nullptr, nullptr);
  writer->arrays[VALUES] = create_taped(writer, BLOCK_OF_NUMBERS, element_type(source->stored), rows,
                                        source->columns - source->indicator_count);
  writer->arrays[INDICATORS] =
      create_array(writer, BLOCK_OF_INDICATORS, H5T_NATIVE_UINT8, rows, source->indicator_count);
  hid_t kinds = create_array(writer, BLOCK_OF_COLUMN, H5T_NATIVE_UINT8, source->columns, 0);
  put_range(writer, kinds, H5T_NATIVE_UINT8, 0, source->columns, source->is_indicator);
  close_array(writer, kinds);

  hid_t plain = writer->creation;
  writer->creation = H5Pcopy(plain);
  /* A copy of /X without its blocks must not pass for zeros. */
  H5Pset_fill_value(writer->creation, H5T_NATIVE_DOUBLE, &(double){NAN});
  map_block(writer, writer->creation, source, (hsize_t)rows, false);
  map_block(writer, writer->creation, source, (hsize_t)rows, true);
  hid_t matrix =
      create_array(writer, "X", source->stored == ELEMENT_F64 ? H5T_NATIVE_DOUBLE : H5T_NATIVE_FLOAT, rows,
                   source->columns);
  put_attribute(writer, matrix, BLOCKS_MARK, H5T_NATIVE_INT, 0, &(int){1});
  close_array(writer, matrix);
  H5Pclose(writer->creation);
  writer->creation = plain;
}

static void lay_out(struct writer *writer, const struct row_source *source, const struct data_part *part) {
  hid_t *arrays = writer->arrays;
  if (source->sparse)
    lay_out_sparse(writer, source, part);
  else if (source->indicator_count && part->rows)
    lay_out_blocks(writer, source, part->rows);
  else
    arrays[VALUES] = create_taped(writer, "X", element_type(source->stored), part->rows, source->columns);
  put_attribute(writer, writer->file, "lockstep_data", H5T_NATIVE_INT, 0, &(int){DATA_FILE_VERSION});
  put_text(writer, writer->file, "recipe", source->recipe);
  put_text(writer, writer->file, "loss", source->loss ? lockstep_loss_name(source->loss) : nullptr);
  put_text(writer, writer->file, "precision", lockstep_precision_name(source->precision));
  if (source->names) put_names(writer, "columns", source->names, source->columns);
  if (source->label_names) {
    put_group(writer, "y", "categorical", nullptr);
    put_names(writer, "y/categories", source->label_names, source->label_count);
    arrays[LABELS] = create_array(writer, "y/codes", H5T_NATIVE_INT32, part->rows, 0);
  } else if (source->labelled) {
    arrays[LABELS] = create_array(writer, "y", H5T_NATIVE_DOUBLE, part->rows, 0);
  }
  if (source->weighted) arrays[WEIGHTS] = create_array(writer, "weights", H5T_NATIVE_DOUBLE, part->rows, 0);
  if (source->offset) arrays[OFFSETS] = create_array(writer, "offset", H5T_NATIVE_DOUBLE, part->rows, 0);
  if (source->identified) arrays[IDS] = create_array(writer, "id", writer->id_type, part->rows, 0);
}

static int64_t nonzeros_in(const row_block *rows) { return rows->starts[rows->count] - rows->starts[0]; }

/* The block becomes rows from `row` on, and its values entries from `entry` on. */
static void put_sparse(struct writer *writer, const row_block *rows, hid_t type, int64_t row, int64_t entry) {
  int64_t start = rows->starts[0];
  const char *values = (const char *)rows->values + (size_t)start * H5Tget_size(type);
  put_range(writer, writer->arrays[VALUES], type, entry, nonzeros_in(rows), values);
  put_range(writer, writer->arrays[INDICES], H5T_NATIVE_INT32, entry, nonzeros_in(rows),
            rows->indices + start);
  int64_t ends[STARTS_AT_ONCE];
  for (int64_t done = 0; done < rows->count; done += STARTS_AT_ONCE) {
    int64_t count = least(STARTS_AT_ONCE, rows->count - done);
    for (int64_t index = 0; index < count; index++)
      ends[index] = entry + rows->starts[done + index + 1] - start;
    put_range(writer, writer->arrays[STARTS], H5T_NATIVE_INT64, row + done + 1, count, ends);
  }
}

static void put_ids(struct writer *writer, size_t bytes, int64_t row, int64_t count, char *const *ids) {
  if (!writer->arrays[IDS]) return;
  struct pool pool = {};
  char *padded = bytes ? pool_take(&pool, count, bytes, writer->error) : nullptr;
  for (int64_t index = 0; padded && index < count; index++)
    memcpy(padded + (size_t)index * bytes, ids[index], strlen(ids[index]));
  put_range(writer, writer->arrays[IDS], writer->id_type, row, count, bytes ? padded : (const void *)ids);
  pool_free(&pool);
}

static void put_rows(struct writer *writer, const struct row_source *source, const struct data_part *part) {
  const hid_t *arrays = writer->arrays;
  struct row_piece piece = {.bare = writer->gap};
  const row_block *rows = &piece.rows;
  int64_t entry = 0;
  for (int64_t row = 0; row < part->rows && !failed(writer->error); row += rows->count) {
    if (!source->read(source->context, part->first + row, part->rows - row, &piece, writer->error)) return;
    if (source->sparse) {
      put_sparse(writer, rows, element_type(source->stored), row, entry);
      entry += nonzeros_in(rows);
    } else {
      put_range(writer, arrays[VALUES], element_type(source->stored), row, rows->count, rows->values);
      put_range(writer, arrays[INDICATORS], H5T_NATIVE_UINT8, row, rows->count, piece.indicators);
    }
    put_range(writer, arrays[LABELS], H5T_NATIVE_DOUBLE, row, rows->count, rows->labels);
    put_range(writer, arrays[WEIGHTS], H5T_NATIVE_DOUBLE, row, rows->count, rows->weights);
    put_range(writer, arrays[OFFSETS], H5T_NATIVE_DOUBLE, row, rows->count, rows->offsets);
    put_ids(writer, (size_t)source->id_bytes, row, rows->count, piece.ids);
  }
}

static hid_t file_access() {
  hid_t access = h5_access();
  H5Pset_libver_bounds(access, H5F_LIBVER_V110, H5F_LIBVER_V110);
  H5Pset_alignment(access, (hsize_t)16 * PAGE_BYTES, PAGE_BYTES);
  return access;
}

/* Without times, equal rows give equal bytes. */
static hid_t create_file(struct writer *writer, const char *path) {
  hid_t access = file_access();
  hid_t creation = H5Pcreate(H5P_FILE_CREATE);
  H5Pset_obj_track_times(creation, false);
  hid_t file = checked(writer, H5Fcreate(path, H5F_ACC_TRUNC, creation, access));
  H5Pclose(creation);
  H5Pclose(access);
  return file;
}

/* Done while the other arrays have no room yet, so that there is next to nothing to move. */
static void graft_tape(struct writer *writer, struct tape *tape, const char *path) {
  char names[ARRAY_COUNT][32] = {};
  for (int index = 0; index < ARRAY_COUNT; index++) {
    if (writer->arrays[index] > 0) H5Iget_name(writer->arrays[index], names[index], sizeof names[index]);
    close_array(writer, writer->arrays[index]);
    writer->arrays[index] = 0;
  }
  bool grafted = h5_close_written(writer->file, writer->name, writer->error) && !failed(writer->error) &&
                 tape_graft(tape, writer->gap_bytes, path, writer->gap, writer->error);
  hid_t access = file_access();
  writer->file = grafted ? checked(writer, H5Fopen(path, H5F_ACC_RDWR, access)) : H5I_INVALID_HID;
  H5Pclose(access);
  for (int index = 0; index < ARRAY_COUNT && !failed(writer->error); index++)
    if (*names[index])
      writer->arrays[index] = checked(writer, H5Dopen2(writer->file, names[index], H5P_DEFAULT));
}

bool data_file_write(const struct row_source *source, const struct data_part *part, lockstep_error *error) {
  struct writer writer = {
      .name = part->name, .error = error, .taped = source->tape && part->rows == source->rows};
  writer.file = create_file(&writer, part->path);
  if (writer.file < 0) return false;
  writer.text = h5_text_type(0);
  writer.id_type = h5_text_type(source->id_bytes);
  writer.transfer = H5Pcreate(H5P_DATASET_XFER);
  H5Pset_buffer(writer.transfer, CONVERSION_BYTES, nullptr, nullptr);
  writer.creation = H5Pcreate(H5P_DATASET_CREATE);
  H5Pset_obj_track_times(writer.creation, false);

  lay_out(&writer, source, part);
  if (writer.gap) graft_tape(&writer, source->tape, part->path);
  struct flusher *flusher =
      part->lasting && !writer.gap ? flusher_start(h5_descriptor(writer.file)) : nullptr;
  put_rows(&writer, source, part);
  if (!flusher_stop(writer.gap ? &source->tape->flusher : &flusher))
    (void)fail(error, "cannot write %s: %m", part->name);

  for (int index = 0; index < ARRAY_COUNT; index++) close_array(&writer, writer.arrays[index]);
  H5Pclose(writer.creation);
  H5Pclose(writer.transfer);
  H5Tclose(writer.id_type);
  H5Tclose(writer.text);
  return writer.file >= 0 && h5_close_written(writer.file, part->name, error);
}

bool data_file_measure(const struct row_source *source, struct data_part *parts, int count,
                       lockstep_error *error) {
  if (count == 1 && parts->rows == source->rows && source->entries) {
    parts->nonzeros = source->entries;
    return true;
  }
  for (struct data_part *part = parts; source->sparse && part < parts + count; part++) {
    part->nonzeros = source->nonzeros ? source->nonzeros(source->context, part->first, part->rows) : 0;
    struct row_piece piece = {};
    for (int64_t row = 0; !source->nonzeros && row < part->rows; row += piece.rows.count) {
      if (!source->read(source->context, part->first + row, part->rows - row, &piece, error)) return false;
      part->nonzeros += nonzeros_in(&piece.rows);
    }
  }
  return true;
}
