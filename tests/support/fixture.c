#include "support/fixture.h"

#include "base/numbers.h"
#include "base/random.h"

#include <string.h>

hid_t fixture_create(const char *path) {
  hid_t file = H5Fcreate(path, H5F_ACC_TRUNC, H5P_DEFAULT, H5P_DEFAULT);
  assert_true(file >= 0);
  return file;
}

static void put_dataset(hid_t file, const char *name, hid_t memory, const void *values,
                        struct storage storage) {
  int rank = 1;
  while (rank < COUNT_OF(storage.dims) && storage.dims[rank]) rank++;
  hid_t space = H5Screate_simple(rank, storage.dims, nullptr);
  hid_t links = H5Pcreate(H5P_LINK_CREATE);
  hid_t creation = H5Pcreate(H5P_DATASET_CREATE);
  H5Pset_create_intermediate_group(links, 1);
  for (int i = 0; i < rank; i++)
    storage.chunk[i] = (hsize_t)least((int64_t)storage.chunk[i], (int64_t)storage.dims[i]);
  if (storage.chunk[0]) {
    H5Pset_chunk(creation, rank, storage.chunk);
    if (storage.shuffle) H5Pset_shuffle(creation);
    if (storage.gzip) H5Pset_deflate(creation, 1);
    if (storage.checksum) H5Pset_fletcher32(creation);
  }
  hid_t dataset = H5Dcreate2(file, name, storage.type, space, links, creation, H5P_DEFAULT);
  assert_true(dataset >= 0);
  if (values) assert_true(H5Dwrite(dataset, memory, H5S_ALL, H5S_ALL, H5P_DEFAULT, values) >= 0);
  H5Dclose(dataset);
  H5Pclose(creation);
  H5Pclose(links);
  H5Sclose(space);
}

void put_numbers(hid_t file, const char *name, const double *values, struct storage storage) {
  if (!storage.type) storage.type = H5T_NATIVE_DOUBLE;
  put_dataset(file, name, H5T_NATIVE_DOUBLE, values, storage);
}

static hid_t text_type(size_t width) {
  hid_t type = H5Tcopy(H5T_C_S1);
  H5Tset_size(type, width ? width : H5T_VARIABLE);
  H5Tset_cset(type, width ? H5T_CSET_ASCII : H5T_CSET_UTF8);
  if (width) H5Tset_strpad(type, H5T_STR_NULLPAD);
  return type;
}

void put_words(hid_t file, const char *name, const char *const *words, hsize_t count, size_t width) {
  struct pool pool = {};
  char *padded = pool_take(&pool, (int64_t)count, width, &(lockstep_error){});
  for (size_t i = 0; width && i < count; i++) memcpy(padded + i * width, words[i], strlen(words[i]));
  hid_t type = text_type(width);
  put_dataset(file, name, type, width ? padded : (const void *)words,
              (struct storage){type, .dims = {count}});
  H5Tclose(type);
  pool_free(&pool);
}

static void put_attribute(hid_t file, const char *object, const char *name, hid_t type, const void *values,
                          hsize_t count) {
  hid_t space = count == 1 ? H5Screate(H5S_SCALAR) : H5Screate_simple(1, &count, nullptr);
  hid_t attribute = H5Acreate_by_name(file, object, name, type, space, H5P_DEFAULT, H5P_DEFAULT, H5P_DEFAULT);
  assert_true(H5Awrite(attribute, type, values) >= 0);
  H5Aclose(attribute);
  H5Sclose(space);
}

void put_text_attribute(hid_t file, const char *object, const char *name, const char *text) {
  hid_t type = text_type(0);
  put_attribute(file, object, name, type, (const void *)&text, 1);
  H5Tclose(type);
}

void put_number_attribute(hid_t file, const char *object, const char *name, const double *values,
                          hsize_t count) {
  put_attribute(file, object, name, H5T_NATIVE_DOUBLE, values, count);
}

static double *take(struct pool *pool, int64_t count) {
  return pool_array(pool, double, count, &(lockstep_error){});
}

struct truth truth_draw(struct pool *pool, uint64_t seed, int64_t rows, int32_t columns, double density) {
  struct truth truth = {rows, columns, take(pool, rows * columns), take(pool, rows), nullptr};
  for (uint64_t i = 0; i < (uint64_t)(rows * columns); i++)
    if (random_uniform(seed, 2 * i) < density)
      truth.values[i] = (double)(1 + random_below(seed, 2 * i + 1, 99));
  for (int64_t row = 0; row < rows; row++) truth.labels[row] = (double)(row % 2);
  return truth;
}

struct truth truth_slice(struct truth truth, int64_t first, int64_t count) {
  return (struct truth){count, truth.columns, truth.values + first * truth.columns, truth.labels + first,
                        truth.weights ? truth.weights + first : nullptr};
}

void put_sparse(hid_t file, const char *name, struct truth truth, enum compressed_axis axis, hsize_t chunk) {
  struct pool pool = {};
  int64_t lines = axis == AS_CSR ? truth.rows : truth.columns;
  int64_t length = axis == AS_CSR ? truth.columns : truth.rows;
  double *pointers = take(&pool, lines + 1);
  double *indices = take(&pool, lines * length);
  double *values = take(&pool, lines * length);
  hsize_t count = 0;
  for (int64_t line = 0; line < lines; line++) {
    for (int64_t i = 0; i < length; i++) {
      values[count] = truth.values[axis == AS_CSR ? line * truth.columns + i : i * truth.columns + line];
      indices[count] = (double)i;
      count += values[count] != 0;
    }
    pointers[line + 1] = (double)count;
  }
  hid_t group = H5Gcreate2(file, name, H5P_DEFAULT, H5P_DEFAULT, H5P_DEFAULT);
  put_numbers(group, "data", values, (struct storage){H5T_NATIVE_DOUBLE, {count}, {chunk}, .gzip = true});
  put_numbers(group, "indices", indices, (struct storage){H5T_NATIVE_INT32, {count}, {chunk}, .gzip = true});
  put_numbers(group, "indptr", pointers,
              (struct storage){H5T_NATIVE_INT64, {(hsize_t)lines + 1}, {chunk}, .gzip = true});
  H5Gclose(group);
  put_number_attribute(file, name, "shape", (double[]){(double)truth.rows, truth.columns}, 2);
  put_text_attribute(file, name, "encoding-type", axis == AS_CSR ? "csr_matrix" : "csc_matrix");
  pool_free(&pool);
}

void truth_write(const char *path, struct truth truth, enum matrix_form form) {
  hid_t file = fixture_create(path);
  hsize_t rows = (hsize_t)truth.rows;
  if (form == FORM_DENSE || form == FORM_GZIP)
    put_numbers(file, "X", truth.values,
                (struct storage){
                    .dims = {rows, (hsize_t)truth.columns}, {form == FORM_GZIP ? 7 : 0, 5}, .gzip = true});
  else
    put_sparse(file, "X", truth, form == FORM_CSC ? AS_CSC : AS_CSR, form == FORM_CSR_GZIP ? 50 : 0);
  if (truth.labels) put_numbers(file, "y", truth.labels, (struct storage){.dims = {rows}});
  if (truth.weights) put_numbers(file, "w", truth.weights, (struct storage){.dims = {rows}});
  H5Fclose(file);
}

static void assert_row_is(const row_block *rows, int64_t row, const double *truth, double *dense) {
  memset(dense, 0, (size_t)rows->columns * sizeof(double));
  int64_t start = rows->starts ? rows->starts[row] : row * rows->columns;
  int64_t end = rows->starts ? rows->starts[row + 1] : start + rows->columns;
  for (int64_t i = start; i < end; i++)
    dense[rows->starts ? rows->indices[i] : i - start] = rows->precision == LOCKSTEP_F32
                                                             ? (double)((const float *)rows->values)[i]
                                                             : ((const double *)rows->values)[i];
  assert_memory_equal(dense, truth, (size_t)rows->columns * sizeof(double));
}

void assert_shard_holds(struct shard *shard, struct truth truth) {
  struct pool pool = {};
  lockstep_error error = {};
  double *dense = take(&pool, truth.columns);
  assert_int_equal(shard->total_rows, truth.rows);
  assert_int_equal(shard->schema.columns, truth.columns);
  assert_int_equal(shard->block_starts[shard->block_count], shard->rows);
  for (int block = 0; block < shard->block_count; block++) {
    const row_block *rows = shard_block(shard, block, (block + 1) % shard->block_count, &error);
    assert_no_error(&error);
    assert_int_equal(rows->count, shard->block_starts[block + 1] - shard->block_starts[block]);
    for (int32_t row = 0; row < rows->count; row++) {
      int64_t global = shard_global_row(shard, shard->block_starts[block] + row);
      assert_between(global, shard->first_row, shard->first_row + shard->rows - 1);
      assert_int_equal(shard_local_row(shard, global), shard->block_starts[block] + row);
      assert_row_is(rows, row, truth.values + global * truth.columns, dense);
      if (truth.labels) assert_close(rows->labels[row], truth.labels[global], 0);
      if (truth.weights) assert_close(rows->weights[row], truth.weights[global], 1e-14);
    }
  }
  pool_free(&pool);
}

lockstep_data *open_alone(const char *path, lockstep_options options, const struct schema *like) {
  lockstep_error error = {};
  lockstep_data *data = nullptr;
  (void)data_open(MPI_COMM_NULL, &path, 1, &options, like ? DATA_TO_APPLY : DATA_TO_TRAIN, like, &data,
                  &error);
  assert_no_error(&error);
  return data;
}

void check_refused(const char *path, lockstep_options options, const struct schema *like, const char *cause,
                   const char *file, int line) {
  lockstep_error error = {};
  lockstep_data *data = nullptr;
  (void)data_open(MPI_COMM_NULL, &path, 1, &options, like ? DATA_TO_APPLY : DATA_TO_TRAIN, like, &data,
                  &error);
  check_error(&error, LOCKSTEP_INVALID, cause, file, line);
  assert_null(data);
}

void assert_file_holds(const char *path, lockstep_options options, const struct schema *like,
                       struct truth truth) {
  lockstep_data *data = open_alone(path, options, like);
  assert_shard_holds(&data->shard, truth);
  lockstep_data_free(data);
}
