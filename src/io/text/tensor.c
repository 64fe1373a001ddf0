#include "io/text/tensor.h"

#include "base/numbers.h"
#include "io/element.h"
#include "io/text/cell.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <utf8proc.h>

constexpr int BLOCK_BYTES = 256 * KILOBYTE;
constexpr int FORTRAN_BLOCK_BYTES = 32 * KILOBYTE * KILOBYTE;
constexpr int LONGEST_HEADER = 1 << 16;
constexpr int LONGEST_STRING = 4096;

static const bool LITTLE = __BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__;

/* IDX's third byte, from 0x08 to 0x0E. */
static const struct {
  char kind;
  int32_t size;
} IDX_TYPES[] = {{'u', 1}, {'i', 1}, {0, 0}, {'i', 2}, {'i', 4}, {'f', 4}, {'f', 8}};

static bool is_npy(const struct inflow *input) {
  return input->ahead_bytes >= 6 && !memcmp(input->ahead, "\x93NUMPY", 6);
}

bool tensor_recognise(const struct inflow *input) {
  const char *start = input->ahead;
  return is_npy(input) || (input->ahead_bytes >= 4 && !start[0] && !start[1] && start[2] >= 8 &&
                           start[2] < 8 + COUNT_OF(IDX_TYPES) && IDX_TYPES[start[2] - 8].size);
}

/* For text, that of one character. */
static enum element tensor_element(const struct tensor *tensor) {
  if (tensor->text) return ELEMENT_U32;
  int order = __builtin_ctz((unsigned)tensor->size);
  return (enum element)(tensor->kind == 'f' ? ELEMENT_F16 + order - 1 : 2 * order + (tensor->kind != 'i'));
}

static bool read_exactly(struct tensor *tensor, void *bytes, size_t count, lockstep_error *error) {
  return inflow_read(tensor->input, bytes, count, error) == count ||
         refuse(error, "%s is truncated: it is shorter than its header says", tensor->input->name);
}

/* Reading on to the end also makes the decompressor test its checksum. */
static bool read_end(struct tensor *tensor, lockstep_error *error) {
  char extra = 0;
  if (inflow_read(tensor->input, &extra, 1, error))
    return refuse(error, "%s is longer than its header says; a file can hold one array", tensor->input->name);
  return !failed(error);
}

static bool read_idx_header(struct tensor *tensor, lockstep_error *error) {
  unsigned char word[4];
  if (!read_exactly(tensor, word, sizeof word, error)) return false;
  tensor->kind = IDX_TYPES[word[2] - 8].kind;
  tensor->size = IDX_TYPES[word[2] - 8].size;
  tensor->swapped = LITTLE;
  tensor->dimensions = word[3];
  for (int axis = 0; axis < least(tensor->dimensions, MOST_DIMENSIONS); axis++) {
    if (!read_exactly(tensor, word, sizeof word, error)) return false;
    for (int byte = 0; byte < 4; byte++) tensor->shape[axis] = tensor->shape[axis] << 8 | word[byte];
  }
  return true;
}

/* Where the value of a key of the header's dictionary starts; "" if there is no such key. */
static const char *value_of(const char *header, const char *key) {
  const char *found = strstr(header, key);
  return found ? found + strlen(key) + strspn(found + strlen(key), "'\": ") : "";
}

static bool parse_npy_type(struct tensor *tensor, const char *type, lockstep_error *error) {
  const char *name = tensor->input->name;
  if (*type == '[')
    return refuse(error, "%s holds a structured array; save a plain one, or a CSV file", name);
  if (type[0] && type[1] == 'O')
    return refuse(error, "%s holds Python objects; save it after .astype(float) or .astype(str)", name);
  long size = type[0] && type[1] ? strtol(type + 2, nullptr, 10) : 0;
  tensor->kind = (char)(size ? type[1] : '?');
  tensor->text = tensor->kind == 'U' || tensor->kind == 'S';
  bool number = strchr("fiub", tensor->kind) &&
                (size == 2 || size == 4 || size == 8 || (size == 1 && tensor->kind != 'f'));
  if (!number && !(tensor->text && size > 0 && size <= LONGEST_STRING))
    return refuse(error, "%s has elements of type %s, which are neither real numbers nor short text", name,
                  cell_excerpt((struct cell){.text = type, .length = (int32_t)strcspn(type, "'\"")}).text);
  tensor->size = (int32_t)(tensor->kind == 'U' ? 4 * size : size);
  tensor->swapped = *type == (LITTLE ? '>' : '<');
  return true;
}

static bool read_npy_header(struct tensor *tensor, lockstep_error *error) {
  const char *name = tensor->input->name;
  unsigned char start[12] = {};
  if (!read_exactly(tensor, start, 8, error)) return false;
  if (start[6] < 1 || start[6] > 3)
    return refuse(error, "%s has .npy version %d; 1 to 3 can be read", name, start[6]);
  if (!read_exactly(tensor, start + 8, start[6] == 1 ? 2 : 4, error)) return false;
  size_t length = start[8] | (size_t)start[9] << 8 | (size_t)start[10] << 16 | (size_t)start[11] << 24;
  if (length > LONGEST_HEADER) return refuse(error, "%s has a damaged .npy header", name);
  char *header = pool_take(&tensor->input->pool, 1, length + 1, error);
  if (!header || !read_exactly(tensor, header, length, error)) return false;

  const char *order = value_of(header, "fortran_order");
  const char *shape = value_of(header, "shape");
  if ((*order != 'T' && *order != 'F') || *shape++ != '(')
    return refuse(error, "%s has a damaged .npy header", name);
  tensor->fortran = *order == 'T';
  for (char *end = nullptr; is_digit(*shape); shape = end + strspn(end, "L, "), tensor->dimensions++)
    tensor->shape[tensor->dimensions % MOST_DIMENSIONS] = strtoll(shape, &end, 10);
  if (*shape != ')') return refuse(error, "%s has a damaged .npy header", name);
  return parse_npy_type(tensor, value_of(header, "descr"), error);
}

static bool check_shape(struct tensor *tensor, lockstep_error *error) {
  const char *name = tensor->input->name;
  if (tensor->dimensions < 1 || tensor->dimensions > MOST_DIMENSIONS)
    return refuse(error, "%s has %d dimensions; 1 to %d can be read", name, tensor->dimensions,
                  MOST_DIMENSIONS);
  int64_t width = 1;
  for (int axis = 1; axis < tensor->dimensions && width <= MOST_TENSOR_COLUMNS; axis++)
    width *= least(tensor->shape[axis], INT32_MAX);
  if (width < 1 || width > MOST_TENSOR_COLUMNS)
    return refuse(error, "%s: a row must have from 1 to %d values", name, MOST_TENSOR_COLUMNS);
  if (tensor->text && width > 1) return refuse(error, "%s is a table of text; save it as a CSV file", name);
  tensor->rows = tensor->shape[0];
  tensor->width = (int32_t)width;
  return tensor->rows <= INT64_MAX / (width * tensor->size) ||
         refuse(error, "%s claims %" PRId64 " rows, more than a file can hold", name, tensor->rows);
}

static bool copy_to_tape(struct tensor *tensor, const char *beside, lockstep_error *error) {
  int64_t row_bytes = (int64_t)tensor->width * tensor->size;
  if (!tape_open(&tensor->tape, beside, error)) return false;
  for (int64_t row = 0; row < tensor->rows; row += tensor->block_rows) {
    size_t bytes = (size_t)(least(tensor->block_rows, tensor->rows - row) * row_bytes);
    if (!read_exactly(tensor, tensor->block, bytes, error) ||
        !tape_write(&tensor->tape, tensor->block, bytes, error))
      return false;
  }
  return read_end(tensor, error) && tape_rewind(&tensor->tape, error);
}

bool tensor_open(struct tensor *tensor, struct inflow *input, const char *beside, lockstep_error *error) {
  *tensor = (struct tensor){.input = input};
  if (!(is_npy(input) ? read_npy_header : read_idx_header)(tensor, error) || !check_shape(tensor, error))
    return false;
  tensor->narrow = element_precision(tensor_element(tensor)) == LOCKSTEP_F32;
  tensor->fortran &= tensor->width > 1;
  int64_t row_bytes = (int64_t)tensor->width * tensor->size;
  tensor->block_rows =
      clamp(tensor->rows, 1, divide_up(tensor->fortran ? FORTRAN_BLOCK_BYTES : BLOCK_BYTES, row_bytes));
  tensor->block = pool_array(&input->pool, char, tensor->block_rows *row_bytes, error);
  if (tensor->fortran) tensor->strip = pool_array(&input->pool, char, row_bytes, error);
  if (tensor->text) tensor->string = pool_array(&input->pool, char, tensor->size + 1, error);
  return !failed(error) && (!tensor->fortran || copy_to_tape(tensor, beside, error));
}

void tensor_close(struct tensor *tensor) { tape_close(&tensor->tape); }

/* The block becomes [width][block_rows], with the columns in C order. */
static bool load_columns(struct tensor *tensor, int64_t count, lockstep_error *error) {
  for (int64_t column = 0; column < tensor->width; column++) {
    int64_t stored = 0;
    int64_t rest = column;
    for (int axis = tensor->dimensions - 1; axis > 0; rest /= tensor->shape[axis--])
      stored = stored * tensor->shape[axis] + rest % tensor->shape[axis];
    if (!tape_read_at(&tensor->tape, (stored * tensor->rows + tensor->row) * tensor->size,
                      tensor->block + column * tensor->block_rows * tensor->size,
                      (size_t)(count * tensor->size), error))
      return false;
  }
  return true;
}

static bool load_block(struct tensor *tensor, lockstep_error *error) {
  int64_t count = least(tensor->block_rows, tensor->rows - tensor->row);
  if (tensor->fortran) return load_columns(tensor, count, error);
  return read_exactly(tensor, tensor->block, (size_t)(count * tensor->width * tensor->size), error) &&
         (tensor->row + count < tensor->rows || read_end(tensor, error));
}

/* The next row's elements, adjacent and in this machine's byte order. */
static const void *next_row(struct tensor *tensor, lockstep_error *error) {
  int64_t slot = tensor->row % tensor->block_rows;
  if (!slot && !load_block(tensor, error)) return nullptr;
  tensor->row++;
  int64_t size = tensor->size;
  char *row = tensor->fortran ? tensor->strip : tensor->block + slot * tensor->width * size;
  for (int64_t column = 0; tensor->fortran && column < tensor->width; column++)
    memcpy(row + column * size, tensor->block + (column * tensor->block_rows + slot) * size, (size_t)size);
  if (tensor->swapped && tensor->kind != 'S')
    elements_swap(row, tensor_element(tensor), tensor->text ? size / 4 : tensor->width);
  return row;
}

bool tensor_numbers(struct tensor *tensor, double *values, lockstep_error *error) {
  const void *row = next_row(tensor, error);
  if (row) elements_convert(row, tensor_element(tensor), tensor->width, values, ELEMENT_F64, 1);
  return row;
}

const char *tensor_text(struct tensor *tensor, lockstep_error *error) {
  const void *row = next_row(tensor, error);
  if (!row) return nullptr;
  if (tensor->kind == 'S') return memcpy(tensor->string, row, (size_t)tensor->size);
  const utf8proc_int32_t *points = row;
  utf8proc_uint8_t *end = (utf8proc_uint8_t *)tensor->string;
  for (int32_t index = 0; index < tensor->size / 4; index++) end += utf8proc_encode_char(points[index], end);
  *end = '\0';
  return tensor->string;
}
