/* Recognising a matrix's layout. */
#include "io/read/matrix.h"

#include "io/data_file.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

static bool open_dense(struct matrix *matrix, struct h5_file *file, lockstep_error *error) {
  if (!array_open(&matrix->data, file, matrix->name, error)) return false;
  if (matrix->data.text) return refuse(error, "%s: %s holds text, not numbers", file->name, matrix->name);
  matrix->layout = LAYOUT_DENSE;
  matrix->rows = matrix->data.rows;
  matrix->columns = matrix->data.width;
  matrix->precision = element_precision(matrix->data.element);
  return true;
}

/* The mark alone does not say so: a link shows another file's, and scripts copy attributes to what they
 * rewrite. */
static bool joins_blocks(const struct h5_file *file, const char *name) {
  H5L_info_t link;
  if (strcmp(name + strspn(name, "/"), "X") != 0 || !attribute_exists(file, name, BLOCKS_MARK) ||
      H5Lget_info(file->id, name, &link, H5P_DEFAULT) < 0 || link.type != H5L_TYPE_HARD)
    return false;
  hid_t dataset = H5Dopen2(file->id, name, H5P_DEFAULT);
  hid_t creation = H5Dget_create_plist(dataset);
  bool joins = H5Pget_layout(creation) == H5D_VIRTUAL && object_exists(file, BLOCK_OF_COLUMN);
  H5Pclose(creation);
  H5Dclose(dataset);
  return joins;
}

/* HDF5 would join the blocks itself, but on one thread and a few values at a time. */
static bool open_blocks(struct matrix *matrix, struct h5_file *file, lockstep_error *error) {
  struct array kinds = {};
  int64_t indicators = 0;
  if (array_open(&matrix->data, file, BLOCK_OF_NUMBERS, error) &&
      array_open(&matrix->indicators, file, BLOCK_OF_INDICATORS, error) &&
      array_open(&kinds, file, BLOCK_OF_COLUMN, error)) {
    matrix->columns = kinds.rows * kinds.width;
    matrix->is_indicator = pool_array(&matrix->pool, uint8_t, matrix->columns, error);
    if (matrix->is_indicator)
      (void)array_read_box(&kinds, (int64_t[ARRAY_RANK]){}, kinds.dims, H5T_NATIVE_UINT8,
                           matrix->is_indicator, error);
  }
  array_close(&kinds);
  if (failed(error)) return false;
  for (int64_t column = 0; column < matrix->columns; column++)
    indicators += matrix->is_indicator[column] != 0;
  matrix->layout = LAYOUT_BLOCKS;
  matrix->rows = matrix->data.rows;
  matrix->precision = element_precision(matrix->data.element);
  return (matrix->indicators.rows == matrix->rows && matrix->indicators.width == indicators &&
          matrix->data.width == matrix->columns - indicators && !matrix->data.text &&
          !matrix->indicators.text) ||
         refuse(error, "%s: the blocks of %s do not fit together", file->name, matrix->name);
}

static bool add_column(struct matrix *matrix, struct h5_file *file, const char *given,
                       lockstep_error *error) {
  const char *name = object_find(file, given, error);
  struct column *column = &matrix->table[matrix->columns++];
  if (!column_open(column, file, name ? name : given, error) ||
      !column_joins_table(column, matrix->columns > 1 ? matrix->table : nullptr, error))
    return false;
  if (column_is_text(column) || column_is_coded(column))
    return refuse(error, "%s: %s holds text or categories, and numbers are needed", file->name, given);
  matrix->rows = column->values.rows;
  if (element_precision(column->values.element) == LOCKSTEP_F64) matrix->precision = LOCKSTEP_F64;
  return true;
}

static bool open_table(struct matrix *matrix, struct h5_file *file, lockstep_error *error) {
  int64_t count = 1;
  for (const char *letter = matrix->name; *letter; letter++) count += *letter == ',';
  char *rest = pool_text(&matrix->pool, matrix->name, error);
  matrix->table = pool_array(&matrix->pool, struct column, count, error);
  matrix->layout = LAYOUT_TABLE;
  matrix->precision = LOCKSTEP_F32;
  while (rest && !failed(error)) (void)add_column(matrix, file, strsep(&rest, ","), error);
  return !failed(error);
}

static bool open_vector(struct matrix *matrix, struct array *array, struct h5_file *file, const char *member,
                        lockstep_error *error) {
  if (!array_open(array, file, object_member(file, matrix->name, member, error), error)) return false;
  bool whole = array == &matrix->data || !element_is_real(array->element);
  return (array->width == 1 && !array->text && whole) ||
         refuse(error, "%s: %s is not a list of %s", file->name, array->name,
                array == &matrix->data ? "numbers" : "integers");
}

static bool has_member(const struct matrix *matrix, struct h5_file *file, const char *member,
                       lockstep_error *error) {
  return object_exists(file, object_member(file, matrix->name, member, error));
}

static bool set_shape(struct matrix *matrix, double rows, double columns, lockstep_error *error) {
  if (!(rows >= 0 && rows < 0x1p56 && columns >= 0 && columns < 0x1p56) || rows != floor(rows) ||
      columns != floor(columns))
    return refuse(error, "%s: %s has the impossible shape %g x %g", matrix->file, matrix->name, rows,
                  columns);
  matrix->rows = (int64_t)rows;
  matrix->columns = (int64_t)columns;
  return true;
}

/* MATLAB leaves out `ir` and `data` when every value is zero. */
static bool open_matlab(struct matrix *matrix, struct h5_file *file, double rows, lockstep_error *error) {
  matrix->layout = LAYOUT_CSC;
  return open_vector(matrix, &matrix->pointers, file, "jc", error) &&
         set_shape(matrix, rows, (double)(matrix->pointers.rows - 1), error) &&
         (!has_member(matrix, file, "data", error) ||
          (open_vector(matrix, &matrix->data, file, "data", error) &&
           open_vector(matrix, &matrix->indices, file, "ir", error)));
}

static bool read_shape(struct matrix *matrix, struct h5_file *file, double *shape, lockstep_error *error) {
  if (attribute_numbers(file, matrix->name, "shape", 2, shape) ||
      attribute_numbers(file, matrix->name, "h5sparse_shape", 2, shape))
    return true;
  struct array array = {};
  bool found = has_member(matrix, file, "shape", error) &&
               open_vector(matrix, &array, file, "shape", error) && array.rows == 2 &&
               array_read_as(&array, 0, 2, ELEMENT_F64, shape, error);
  array_close(&array);
  return found ||
         refuse(error, "%s: the sparse matrix %s has no shape of two numbers", file->name, matrix->name);
}

static bool open_compressed(struct matrix *matrix, struct h5_file *file, lockstep_error *error) {
  double shape[2];
  if (!open_vector(matrix, &matrix->pointers, file, "indptr", error) ||
      !open_vector(matrix, &matrix->data, file, "data", error) ||
      !open_vector(matrix, &matrix->indices, file, "indices", error) ||
      !read_shape(matrix, file, shape, error))
    return false;
  matrix->layout = LAYOUT_CSR;
  /* 10x stores genes x cells by column, which is cells x genes by row. */
  if (has_member(matrix, file, "barcodes", error)) return set_shape(matrix, shape[1], shape[0], error);
  if (!set_shape(matrix, shape[0], shape[1], error)) return false;
  const char *format = attribute_text(file, matrix->name, "encoding-type", error);
  if (!*format) format = attribute_text(file, matrix->name, "h5sparse_format", error);
  if (!*format) format = attribute_text(file, matrix->name, "format", error);
  if (strncmp(format, "csc", 3) == 0) matrix->layout = LAYOUT_CSC;
  return !*format || strncmp(format, "csr", 3) == 0 || matrix->layout == LAYOUT_CSC ||
         refuse(error, "%s: %s is in the sparse format \"%s\": save it as CSR", file->name, matrix->name,
                format);
}

static bool check_pointers(struct matrix *matrix, lockstep_error *error) {
  const struct array *pointers = &matrix->pointers;
  bool by_row = matrix->layout == LAYOUT_CSR;
  int64_t lines = by_row ? matrix->rows : matrix->columns;
  int64_t first = 0;
  if (pointers->rows != lines + 1)
    return refuse(error,
                  "%s: %s has %" PRId64 " entries, but a %s matrix of %" PRId64 " %s needs %" PRId64 "%s",
                  matrix->file, pointers->name, pointers->rows, by_row ? "CSR" : "CSC", lines,
                  by_row ? "rows" : "columns", lines + 1,
                  by_row && pointers->rows == matrix->columns + 1
                      ? ". If it is CSC, give its group the attribute format = 'csc'"
                      : "");
  if (!array_read_as(pointers, 0, 1, ELEMENT_I64, &first, error) ||
      !array_read_as(pointers, lines, 1, ELEMENT_I64, &matrix->values, error))
    return false;
  if (first != 0)
    return refuse(error, "%s: %s starts at %" PRId64 ", not 0", matrix->file, pointers->name, first);
  if (matrix->values != matrix->data.rows || matrix->values != matrix->indices.rows)
    return refuse(error,
                  "%s: %s ends at %" PRId64 ", but there are %" PRId64 " values and %" PRId64 " indices",
                  matrix->file, pointers->name, matrix->values, matrix->data.rows, matrix->indices.rows);
  matrix->precision = element_precision(matrix->data.element);
  return true;
}

static bool open_layout(struct matrix *matrix, struct h5_file *file, lockstep_error *error) {
  double rows = 0;
  if (!object_exists(file, matrix->name) &&
      (strchr(matrix->name, ',') || object_find(file, matrix->name, error)))
    return open_table(matrix, file, error);
  if (attribute_numbers(file, matrix->name, "MATLAB_sparse", 1, &rows))
    return open_matlab(matrix, file, rows, error) && check_pointers(matrix, error);
  if (has_member(matrix, file, "indptr", error))
    return open_compressed(matrix, file, error) && check_pointers(matrix, error);
  if (has_member(matrix, file, "row", error) && has_member(matrix, file, "col", error))
    return refuse(error, "%s: %s is a COO matrix, which Lockstep cannot read: save it after tocsr()",
                  matrix->file, matrix->name);
  return (joins_blocks(file, matrix->name) ? open_blocks : open_dense)(matrix, file, error);
}

bool matrix_open(struct matrix *matrix, struct h5_file *file, const char *name, lockstep_error *error) {
  *matrix = (struct matrix){.file = file->name, .name = name};
  if (!open_layout(matrix, file, error)) return false;
  if (matrix->columns == 0) return refuse(error, "%s: %s has no columns", file->name, name);
  if (matrix->columns > COLUMN_LIMIT)
    return refuse(error, "%s: %s has %" PRId64 " columns, and the limit is %d", file->name, name,
                  matrix->columns, COLUMN_LIMIT);
  if (matrix->layout != LAYOUT_CSR && matrix->layout != LAYOUT_CSC)
    matrix->values = matrix->rows * matrix->columns;
  return true;
}

void matrix_close(struct matrix *matrix) {
  array_close(&matrix->data);
  array_close(&matrix->indices);
  array_close(&matrix->pointers);
  array_close(&matrix->indicators);
  for (int64_t i = 0; matrix->table && i < matrix->columns; i++) column_close(&matrix->table[i]);
  pool_free(&matrix->pool);
  matrix->table = nullptr;
}
