/* Opening a dataset: its shape, its type, and the fastest way to read it. */
#include "io/read/array.h"

#include "base/numbers.h"
#include "io/read/chunk.h"
#include "io/read/whole.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <string.h>

constexpr int TILE_ELEMENTS = 1 << 18;
constexpr int TURNED_TILE_ROWS = 1 << 13;

static bool read_shape(struct array *array, lockstep_error *error) {
  hsize_t dims[H5S_MAX_RANK];
  hid_t space = H5Dget_space(array->id);
  array->rank = H5Sget_simple_extent_dims(space, dims, nullptr);
  H5Sclose(space);
  if (array->rank < 1 || array->rank > ARRAY_RANK)
    return refuse(error, "%s: %s has %d dimensions, and must have from 1 to %d", array->file, array->name,
                  array->rank, ARRAY_RANK);
  double size = 1;
  for (int i = 0; i < array->rank; i++) size *= fmax((double)dims[i], 1);
  if (size > 0x1p56)
    return refuse(error, "%s: %s claims %.3g elements, past the limit of 2^56", array->file, array->name,
                  size);
  for (int i = 0; i < array->rank; i++) array->dims[i] = (int64_t)dims[i];
  return true;
}

static void set_axis(struct array *array, int axis) {
  array->axis = axis;
  array->rows = array->dims[axis];
  array->width = 1;
  for (int i = 0; i < array->rank; i++) array->width *= i == axis ? 1 : array->dims[i];
  if (array->chunked) return;
  /* Turning a tile writes across rows, so it is kept narrow enough to stay in cache. */
  array->tile[axis] = axis ? TURNED_TILE_ROWS : greatest(TILE_ELEMENTS / greatest(array->width, 1), 1);
  int64_t room = axis ? TILE_ELEMENTS / TURNED_TILE_ROWS : INT64_MAX;
  for (int i = array->rank - 1; i >= 0; i--) {
    if (i == axis) continue;
    array->tile[i] = clamp(array->dims[i], 1, room);
    room /= array->tile[i];
  }
}

void array_as_vector(struct array *array) {
  if (array->rank == 2 && array->rows == 1 && array->width > 1) set_axis(array, 1 - array->axis);
}

static bool is_half(hid_t type) {
  size_t sign = 0;
  size_t exponent = 0;
  size_t exponent_bits = 0;
  size_t mantissa = 0;
  size_t mantissa_bits = 0;
  return H5Tget_size(type) == 2 && H5Tget_ebias(type) == 15 &&
         H5Tget_fields(type, &sign, &exponent, &exponent_bits, &mantissa, &mantissa_bits) >= 0 &&
         sign == 15 && exponent == 10 && exponent_bits == 5 && mantissa == 0 && mantissa_bits == 10;
}

/* Sets the element that holds the type's values, and says whether the stored bytes are that element's. */
static bool choose_element(struct array *array, hid_t type) {
  size_t size = H5Tget_size(type);
  array->swapped = size > 1 && H5Tget_order(type) != H5Tget_order(H5T_NATIVE_INT);
  if (H5Tget_class(type) != H5T_FLOAT) {
    int order = (size > 1) + (size > 2) + (size > 4);
    array->element = (enum element)(2 * order + (H5Tget_sign(type) != H5T_SGN_2));
    return size == element_bytes(array->element) && H5Tget_precision(type) == 8 * size;
  }
  array->element = size > 4 ? ELEMENT_F64 : ELEMENT_F32;
  if (is_half(type)) array->element = ELEMENT_F16;
  hid_t native = H5Tcopy(type);
  H5Tset_order(native, H5Tget_order(H5T_NATIVE_INT));
  bool plain = array->element == ELEMENT_F16 || H5Tequal(native, element_type(array->element)) > 0;
  H5Tclose(native);
  return plain;
}

static bool read_type(struct array *array, bool *plain, lockstep_error *error) {
  hid_t type = H5Dget_type(array->id);
  H5T_class_t class = H5Tget_class(type);
  hid_t base = class == H5T_ENUM ? H5Tget_super(type) : H5Tcopy(type); /* h5py's booleans are enumerations */
  bool numeric = class == H5T_INTEGER || class == H5T_FLOAT || class == H5T_ENUM;
  array->text = class == H5T_STRING;
  *plain = numeric && choose_element(array, base);
  H5Tclose(base);
  H5Tclose(type);
  if (numeric || array->text) return true;
  return refuse(error, "%s: %s holds %s, which Lockstep cannot read: save plain arrays of real numbers",
                array->file, array->name,
                class == H5T_COMPOUND ? "compound records or complex numbers"
                                      : "references, ragged arrays or opaque bytes");
}

/* Other programs' conventions under which the stored numbers are not the values. */
static bool check_conventions(struct array *array, struct h5_file *file, lockstep_error *error) {
  const char *name = array->name;
  double scale = 1;
  double shift = 0;
  (void)attribute_numbers(file, name, "scale_factor", 1, &scale);
  (void)attribute_numbers(file, name, "add_offset", 1, &shift);
  if (scale != 1 || shift != 0 || strcmp(attribute_text(file, name, "_Unsigned", error), "true") == 0)
    return refuse(error,
                  "%s: %s holds packed NetCDF values (scale_factor, add_offset or _Unsigned), which Lockstep "
                  "cannot read: unpack them first",
                  array->file, name);
  array->has_fill = attribute_numbers(file, name, "_FillValue", 1, &array->fill) ||
                    attribute_numbers(file, name, "missing_value", 1, &array->fill);
  const char *class = attribute_text(file, name, "MATLAB_class", error);
  if (attribute_exists(file, name, "MATLAB_empty"))
    return refuse(error, "%s: %s is an empty MATLAB array", array->file, name);
  if (strcmp(class, "char") == 0 || attribute_exists(file, name, "MATLAB_object_decode"))
    return refuse(error, "%s: %s is a MATLAB %s, which Lockstep cannot read: save a numeric array",
                  array->file, name, class);
  return !failed(error);
}

static bool find_offset(struct array *array, hid_t creation) {
  if (H5Pget_layout(creation) != H5D_CONTIGUOUS || H5Pget_external_count(creation) != 0) return false;
  haddr_t offset = H5Dget_offset(array->id);
  hid_t holder = H5Iget_file_id(array->id); /* another one, behind an external link */
  array->descriptor = h5_descriptor(holder);
  array->offset = (int64_t)offset;
  H5Fclose(holder);
  return offset != HADDR_UNDEF && H5Dget_storage_size(array->id) > 0 && array->descriptor >= 0;
}

static void choose_route(struct array *array, hid_t creation, bool plain, bool turned) {
  hsize_t chunk[ARRAY_RANK];
  array->chunked = H5Pget_layout(creation) == H5D_CHUNKED && H5Pget_chunk(creation, ARRAY_RANK, chunk) > 0;
  for (int i = 0; array->chunked && i < array->rank; i++) array->tile[i] = greatest((int64_t)chunk[i], 1);
  set_axis(array, turned ? array->rank - 1 : 0);
  if (plain && array->chunked && chunk_pipeline(array, creation))
    array->route = BY_CHUNK;
  else if (plain && (!turned || array->width == 1) && find_offset(array, creation))
    array->route = BY_OFFSET;
  else if (array->element == ELEMENT_F16)
    array->element = ELEMENT_F32;
}

bool array_open(struct array *array, struct h5_file *file, const char *name, lockstep_error *error) {
  *array = (struct array){.file = file->name, .name = name};
  chunk_register_lzf();
  hid_t id = object_open(file, name, error);
  if (id < 0) return false;
  array->id = id;
  if (attribute_exists(file, name, "pandas_type") ||
      attribute_exists(file, object_parent(file, name, error), "pandas_type"))
    return refuse(error, "%s: %s belongs to a pandas table, whose blocks Lockstep cannot read: use to_csv",
                  file->name, name);
  if (H5Iget_type(id) != H5I_DATASET)
    return refuse(
        error,
        "%s: %s is a group, and a dataset is needed. A table's columns are listed, as in --x %s/a,%s/b",
        file->name, name, name, name);
  bool plain = false;
  if (!check_conventions(array, file, error) || !read_shape(array, error) || !read_type(array, &plain, error))
    return false;
  hid_t creation = H5Dget_create_plist(id);
  choose_route(array, creation, plain, attribute_exists(file, name, "MATLAB_class"));
  bool whole = !file->thorough || check_whole(array, error);
  H5Pclose(creation);
  return whole;
}

void array_close(struct array *array) {
  if (array->id > 0) H5Oclose(array->id);
  array->id = 0;
}

struct shape_text array_shape(const struct array *array) {
  struct shape_text shape = {""};
  for (int i = 0; i < array->rank; i++) {
    size_t used = strlen(shape.text);
    (void)snprintf(shape.text + used, sizeof shape.text - used, "%s%" PRId64, i ? " x " : "",
                   array->dims[array->axis ? array->rank - 1 - i : i]);
  }
  return shape;
}
