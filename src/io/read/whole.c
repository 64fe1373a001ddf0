#include "io/read/whole.h"

#include "base/numbers.h"
#include "io/lexicon.h"

#include <inttypes.h>
#include <libgen.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

constexpr int VIRTUAL_DEPTH = 8;

/* An array, or one of the datasets that it is assembled from. */
struct subject {
  hid_t id, creation, space;
  const char *title; /* for messages */
  int depth;
};

static bool check_dataset(hid_t id, const char *title, int depth, lockstep_error *error);

static bool check_filters(const struct subject *subject, lockstep_error *error) {
  for (int i = 0; i < H5Pget_nfilters(subject->creation); i++) {
    char name[64] = "";
    H5Z_filter_t filter =
        H5Pget_filter2(subject->creation, (unsigned)i, nullptr, nullptr, nullptr, sizeof name, name, nullptr);
    if (H5Zfilter_avail(filter) <= 0)
      return refuse(error,
                    "%s needs the HDF5 filter %d (%s), which is not installed: point HDF5_PLUGIN_PATH at its "
                    "plug-in, or save the file with gzip",
                    subject->title, filter, name);
  }
  return true;
}

static bool check_chunks(const struct subject *subject, lockstep_error *error) {
  hsize_t dims[H5S_MAX_RANK];
  hsize_t chunk[H5S_MAX_RANK];
  int rank = H5Sget_simple_extent_dims(subject->space, dims, nullptr);
  hsize_t written = 0;
  if (H5Pget_chunk(subject->creation, H5S_MAX_RANK, chunk) != rank ||
      H5Dget_num_chunks(subject->id, subject->space, &written) < 0)
    return refuse(error, "%s is damaged: %s", subject->title, h5_cause().text);
  int64_t chunks = 1;
  for (int i = 0; i < rank; i++) chunks *= divide_up((int64_t)dims[i], (int64_t)chunk[i]);
  if ((int64_t)written >= chunks) return check_filters(subject, error);
  return refuse(error, "%s is incomplete: %" PRId64 " of its %" PRId64 " chunks were never written",
                subject->title, chunks - (int64_t)written, chunks);
}

static bool check_external(const struct subject *subject, lockstep_error *error) {
  hid_t type = H5Dget_type(subject->id);
  int64_t left = H5Sget_simple_extent_npoints(subject->space) * (int64_t)H5Tget_size(type);
  H5Tclose(type);
  for (int i = 0; i < H5Pget_external_count(subject->creation) && left > 0; i++) {
    char path[PATH_MAX] = "";
    off_t offset = 0;
    hsize_t size = 0;
    struct stat status;
    H5Pget_external(subject->creation, (unsigned)i, sizeof path - 1, path, &offset, &size);
    int64_t needed = size < (hsize_t)left ? (int64_t)size : left;
    if (stat(path, &status) || status.st_size - offset < needed)
      return refuse(error, "%s is stored in %s, which is missing or truncated", subject->title, path);
    left -= needed;
  }
  return true;
}

/* Looks where HDF5 will: at an absolute path, then beside the virtual dataset's file, then here. */
static hid_t open_source_file(const struct subject *subject, const char *source) {
  if (strcmp(source, ".") == 0) return H5Iget_file_id(subject->id);
  char own[PATH_MAX] = "";
  char beside[2 * PATH_MAX];
  H5Fget_name(subject->id, own, sizeof own);
  const char *relative = source[0] == '/' ? strrchr(source, '/') + 1 : source;
  (void)snprintf(beside, sizeof beside, "%s/%s", dirname(own), relative);
  const char *path = access(beside, F_OK) == 0 ? beside : relative;
  if (source[0] == '/' && access(source, F_OK) == 0) path = source;
  hid_t list = h5_access();
  hid_t file = H5Fopen(path, H5F_ACC_RDONLY, list);
  H5Pclose(list);
  return file;
}

/* Whether a source still holds the `count` elements that a mapping takes from it. */
static bool source_covers(hid_t source, hid_t taken, hssize_t count) {
  hsize_t dims[H5S_MAX_RANK];
  hsize_t low[H5S_MAX_RANK];
  hsize_t high[H5S_MAX_RANK];
  hid_t space = H5Dget_space(source);
  int rank = H5Sget_simple_extent_dims(space, dims, nullptr);
  bool all = H5Sget_select_type(taken) == H5S_SEL_ALL;
  bool covers =
      all ? H5Sget_simple_extent_npoints(space) == count
          : H5Sget_simple_extent_ndims(taken) == rank && H5Sget_select_bounds(taken, low, high) >= 0;
  for (int i = 0; covers && !all && i < rank; i++) covers = high[i] < dims[i];
  H5Sclose(space);
  return covers;
}

/* HDF5 keeps every source open, and takes one that it then has no descriptor for as missing. */
static bool check_descriptors(const struct subject *subject, size_t mappings, lockstep_error *error) {
  struct lexicon files = {};
  for (size_t index = 0; index < mappings && !failed(error); index++) {
    char path[PATH_MAX] = "";
    H5Pget_virtual_filename(subject->creation, index, path, sizeof path);
    (void)lexicon_add(&files, path, error);
  }
  pool_free(&files.pool);
  long limit = sysconf(_SC_OPEN_MAX);
  if (limit > 0 && files.count > limit / 2)
    (void)refuse(error,
                 "%s is a virtual dataset over %d files, more than half of the %ld that may be open at once: "
                 "raise `ulimit -n`, or name the source files instead",
                 subject->title, files.count, limit);
  return !failed(error);
}

// NOLINTBEGIN(misc-no-recursion): a source may be virtual too, down to VIRTUAL_DEPTH
static bool check_mapping(const struct subject *subject, size_t index, hssize_t count,
                          lockstep_error *error) {
  char path[PATH_MAX] = "";
  char name[PATH_MAX] = "";
  char title[sizeof error->message];
  H5Pget_virtual_filename(subject->creation, index, path, sizeof path);
  H5Pget_virtual_dsetname(subject->creation, index, name, sizeof name);
  (void)snprintf(title, sizeof title, "%.900s is a virtual dataset whose source, %.400s in %.600s,",
                 subject->title, name, path);
  hid_t file = open_source_file(subject, path);
  hid_t source = H5Dopen2(file, name, H5P_DEFAULT);
  hid_t taken = H5Pget_virtual_srcspace(subject->creation, index);
  if (source < 0)
    (void)refuse(error, "%s is missing or unreadable", title);
  else if (!source_covers(source, taken, count))
    (void)refuse(error, "%s no longer has the shape that was mapped", title);
  else
    (void)check_dataset(source, title, subject->depth + 1, error);
  H5Sclose(taken);
  H5Dclose(source);
  H5Fclose(file);
  return !failed(error);
}

static bool check_virtual(const struct subject *subject, lockstep_error *error) {
  size_t mappings = 0;
  H5Pget_virtual_count(subject->creation, &mappings);
  if (subject->depth == VIRTUAL_DEPTH)
    return refuse(error, "virtual datasets nest too deeply or in a circle: %s", subject->title);
  if (!check_descriptors(subject, mappings, error)) return false;
  hssize_t unmapped = H5Sget_simple_extent_npoints(subject->space);
  for (size_t index = 0; index < mappings; index++) {
    hid_t place = H5Pget_virtual_vspace(subject->creation, index);
    hssize_t count = H5Sget_select_npoints(place);
    H5Sclose(place);
    if (count < 0)
      return refuse(error,
                    "%s is a virtual dataset of unlimited extent, whose gaps cannot be told from zeros: name "
                    "its source files instead",
                    subject->title);
    if (count > 0 && !check_mapping(subject, index, count, error)) return false;
    unmapped -= count;
  }
  return unmapped <= 0 || refuse(error, "%s is a virtual dataset with %lld elements that have no source",
                                 subject->title, (long long)unmapped);
}

static bool check_dataset(hid_t id, const char *title, int depth, lockstep_error *error) {
  struct subject subject = {id, H5Dget_create_plist(id), H5Dget_space(id), title, depth};
  H5D_layout_t layout = H5Pget_layout(subject.creation);
  bool whole = H5Sget_simple_extent_npoints(subject.space) == 0;
  if (!whole && layout == H5D_VIRTUAL)
    whole = check_virtual(&subject, error);
  else if (!whole && layout == H5D_CHUNKED)
    whole = check_chunks(&subject, error);
  else if (!whole && H5Pget_external_count(subject.creation) > 0)
    whole = check_external(&subject, error);
  else if (!whole)
    whole = H5Dget_storage_size(id) > 0 || refuse(error, "%s was created but never written", title);
  H5Sclose(subject.space);
  H5Pclose(subject.creation);
  return whole;
}
// NOLINTEND(misc-no-recursion)

bool check_whole(const struct array *array, lockstep_error *error) {
  char title[sizeof error->message];
  (void)snprintf(title, sizeof title, "%s: %s", array->file, array->name);
  return check_dataset(array->id, title, 0, error);
}
