/* Reading rows of numbers. The work is cut into pieces that threads read, convert and check while each is
 * still in cache. */
#include "base/numbers.h"
#include "io/read/chunk.h"

#include <errno.h>
#include <math.h>
#include <string.h>
#include <unistd.h>

constexpr int PIECE_ELEMENTS = 1 << 16;

struct request {
  const struct array *array;
  int64_t first, count;
  const struct target *target;
  int64_t strides[ARRAY_RANK];                       /* of each dimension, in the target */
  int64_t first_tile[ARRAY_RANK], tiles[ARRAY_RANK]; /* the grid of tiles that the rows touch */
};

/* One thread's. */
struct worker {
  struct chunk_reader chunks;
  struct pool pool;
  void *buffer;
  bool doubtful;
  lockstep_error error;
};

static void *target_at(const struct target *target, int64_t place) {
  return (char *)target->values + (size_t)place * element_bytes(target->element);
}

static void put(const struct request *request, struct worker *worker, const void *from, int64_t count,
                void *to, int64_t stride) {
  const struct target *target = request->target;
  enum element stored = request->array->element;

  if (from != to) elements_convert(from, stored, count, to, target->element, stride);
  if (element_is_real(stored) && !target->checked)
    worker->doubtful |= stride != 1 || !elements_finite(to, target->element, count);
}

static bool read_bytes(const struct array *array, char *bytes, size_t count, int64_t offset,
                       lockstep_error *error) {
  while (count > 0) {
    ssize_t done = pread(array->descriptor, bytes, count, offset);
    if (done == 0) return refuse(error, "%s is truncated: it ends inside %s", array->file, array->name);
    if (done < 0 && errno != EINTR) return fail(error, "cannot read %s: %s", array->file, strerror(errno));
    if (done < 0) continue;
    bytes += done;
    offset += done;
    count -= (size_t)done;
  }
  return true;
}

static bool take_buffer(struct worker *worker, const struct array *array, int64_t count) {
  if (!worker->buffer)
    worker->buffer = pool_take(&worker->pool, count, element_bytes(array->element), &worker->error);
  return worker->buffer != nullptr;
}

static void read_piece(const struct request *request, struct worker *worker, int64_t index) {
  const struct array *array = request->array;
  int64_t total = request->count * array->width;
  int64_t start = index * PIECE_ELEMENTS;
  int64_t count = least(PIECE_ELEMENTS, total - start);
  int64_t stride = greatest(request->target->stride, 1);
  bool in_place = array->element == request->target->element && stride == 1;
  if (!in_place && !take_buffer(worker, array, least(PIECE_ELEMENTS, total))) return;
  void *values = in_place ? target_at(request->target, start) : worker->buffer;
  int64_t size = (int64_t)element_bytes(array->element);
  int64_t offset = array->offset + (request->first * array->width + start) * size;
  if (!read_bytes(array, values, (size_t)(count * size), offset, &worker->error)) return;
  if (array->swapped) elements_swap(values, array->element, count);
  put(request, worker, values, count, target_at(request->target, start * stride), stride);
}

/* The part of a tile that is wanted, and where the elements that were read for it lie in the array. */
struct box {
  int64_t start[ARRAY_RANK], extent[ARRAY_RANK];
  const char *held;
  const int64_t *held_start, *held_extent;
};

/* Runs of `length` elements that start at even distances, in what is held and in the target. */
struct sheet {
  const char *held;
  char *to;
  int64_t runs, length, stride, held_pitch, pitch;
};

PORTABLE void spread_runs(struct sheet sheet, size_t size) {
  for (int64_t i = 0; i < sheet.length; i++)
    for (int64_t run = 0; run < sheet.runs; run++)
      memcpy(sheet.to + (size_t)(run * sheet.pitch + i * sheet.stride) * size,
             sheet.held + (size_t)(run * sheet.held_pitch + i) * size, size);
}

/* h5py cuts a tall matrix into chunks a few columns wide. Such runs are converted and checked many at a time.
 */
static void place_sheet(const struct request *request, struct worker *worker, struct sheet sheet) {
  constexpr int SHORT = 16;
  constexpr int AT_ONCE = 128;
  double converted[AT_ONCE * SHORT];
  size_t size = element_bytes(request->target->element);
  int64_t step = sheet.held_pitch <= SHORT && sheet.runs > 1 ? AT_ONCE : 1;
  for (int64_t run = 0; run < sheet.runs; run += step) {
    const char *from = sheet.held + (size_t)(run * sheet.held_pitch) * element_bytes(request->array->element);
    struct sheet part = sheet;
    part.to += (size_t)(run * sheet.pitch) * size;
    if (step == 1) {
      put(request, worker, from, sheet.length, part.to, sheet.stride);
      continue;
    }
    part.runs = least(step, sheet.runs - run);
    part.held = (const char *)converted;
    put(request, worker, from, (part.runs - 1) * sheet.held_pitch + sheet.length, converted, 1);
    if (size == sizeof(float))
      spread_runs(part, sizeof(float));
    else
      spread_runs(part, sizeof(double));
  }
}

static void place_box(const struct request *request, struct worker *worker, const struct box *box) {
  const struct array *array = request->array;
  /* Inner dimensions that run on unbroken in both the tile and the target make one run. */
  int inner = array->rank - 1;
  int64_t run = box->extent[inner];
  int64_t stride = request->strides[inner];
  while (inner > 0 && box->extent[inner] == box->held_extent[inner] &&
         request->strides[inner - 1] == run * stride)
    run *= box->extent[--inner];
  /* The dimension outside those makes a sheet of runs. */
  struct sheet sheet = {.runs = 1, .length = run, .stride = stride, .held_pitch = 1};
  for (int i = inner; i < array->rank; i++) sheet.held_pitch *= box->held_extent[i];
  if (inner > 0) {
    sheet.runs = box->extent[--inner];
    sheet.pitch = request->strides[inner];
  }
  int64_t sheets = 1;
  for (int i = 0; i < inner; i++) sheets *= box->extent[i];
  for (int64_t number = 0; number < sheets; number++) {
    int64_t from = 0;
    int64_t to = -request->first * request->strides[array->axis];
    int64_t held_stride = 1;
    int64_t rest = number;
    for (int i = array->rank - 1; i >= 0; i--) {
      int64_t index = box->start[i];
      if (i < inner) {
        index += i ? rest % box->extent[i] : rest;
        rest = i ? rest / box->extent[i] : 0;
      }
      from += (index - box->held_start[i]) * held_stride;
      to += index * request->strides[i];
      held_stride *= box->held_extent[i];
    }
    sheet.held = box->held + (size_t)from * element_bytes(array->element);
    sheet.to = target_at(request->target, to);
    place_sheet(request, worker, sheet);
  }
}

static void read_tile(const struct request *request, struct worker *worker, int64_t index) {
  const struct array *array = request->array;
  int64_t origin[ARRAY_RANK];
  int64_t capacity = 1;
  struct box box = {.held_start = origin, .held_extent = array->tile};
  for (int i = array->rank - 1; i >= 0; i--) {
    int64_t low = i == array->axis ? request->first : 0;
    int64_t high = i == array->axis ? request->first + request->count : array->dims[i];
    origin[i] = (request->first_tile[i] + index % request->tiles[i]) * array->tile[i];
    index /= request->tiles[i];
    box.start[i] = greatest(origin[i], low);
    box.extent[i] = least(origin[i] + array->tile[i], high) - box.start[i];
    capacity *= least(array->tile[i], high - low);
  }
  if (array->route == BY_CHUNK) {
    box.held = chunk_read(&worker->chunks, array, origin, &worker->error);
  } else if (take_buffer(worker, array, capacity)) {
    box.held_start = box.start;
    box.held_extent = box.extent;
#pragma omp critical(lockstep_hdf5)
    if (array_read_box(array, box.start, box.extent, element_type(array->element), worker->buffer,
                       &worker->error))
      box.held = worker->buffer;
  }
  if (box.held) place_box(request, worker, &box);
}

/* Returns the number of pieces or tiles. */
static int64_t plan(struct request *request) {
  const struct array *array = request->array;
  if (array->route == BY_OFFSET) return divide_up(request->count * array->width, PIECE_ELEMENTS);
  int64_t stride = 1;
  int64_t tiles = 1;
  for (int i = array->rank - 1; i >= 0; i--) {
    bool rows = i == array->axis;
    request->strides[i] = rows ? greatest(request->target->stride, array->width) : stride;
    request->first_tile[i] = rows ? request->first / array->tile[i] : 0;
    request->tiles[i] = divide_up(rows ? request->first + request->count : array->dims[i], array->tile[i]) -
                        request->first_tile[i];
    stride *= rows ? 1 : array->dims[i];
    tiles *= request->tiles[i];
  }
  return tiles;
}

static void mark_missing(const struct array *array, int64_t count, struct target *target) {
  int64_t stride = greatest(target->stride, 1);
  float *floats = target->element == ELEMENT_F32 ? target->values : nullptr;
  double *doubles = target->element == ELEMENT_F64 ? target->values : nullptr;
  for (int64_t i = 0; i < count * array->width * stride; i += stride) {
    if (floats && floats[i] == (float)array->fill) floats[i] = NAN;
    if (doubles && doubles[i] == array->fill) doubles[i] = NAN;
  }
  target->doubtful = true;
}

bool array_read(const struct array *array, int64_t first, int64_t count, struct target *target,
                lockstep_error *error) {
  if (count == 0 || array->width == 0) return true;
  struct request request = {.array = array, .first = first, .count = count, .target = target};
  int64_t pieces = plan(&request);
  bool doubtful = false;
#pragma omp parallel num_threads((int)clamp(pieces, 1, target->threads)) reduction(|| : doubtful)
  {
    struct worker worker = {};
#pragma omp for schedule(static) nowait
    for (int64_t index = 0; index < pieces; index++)
      if (!failed(&worker.error))
        (array->route == BY_OFFSET ? read_piece : read_tile)(&request, &worker, index);
    doubtful = worker.doubtful;
    chunk_reader_free(&worker.chunks);
    pool_free(&worker.pool);
    error_merge(error, &worker.error);
  }
  target->doubtful |= doubtful;
  if (array->has_fill) mark_missing(array, count, target);
  return !failed(error);
}

bool array_read_box(const struct array *array, const int64_t *start, const int64_t *extent, hid_t type,
                    void *values, lockstep_error *error) {
  hsize_t place[ARRAY_RANK];
  hsize_t shape[ARRAY_RANK];
  for (int i = 0; i < array->rank; i++) {
    place[i] = (hsize_t)start[i];
    shape[i] = (hsize_t)extent[i];
  }
  H5Eset_auto2(H5E_DEFAULT, nullptr, nullptr);
  hid_t stored = H5Dget_space(array->id);
  hid_t memory = H5Screate_simple(array->rank, shape, nullptr);
  if (H5Sselect_hyperslab(stored, H5S_SELECT_SET, place, nullptr, shape, nullptr) < 0 ||
      H5Dread(array->id, type, memory, stored, H5P_DEFAULT, values) < 0)
    (void)refuse(error, "%s: %s is damaged or unreadable: %s", array->file, array->name, h5_cause().text);
  H5Sclose(memory);
  H5Sclose(stored);
  return !failed(error);
}
