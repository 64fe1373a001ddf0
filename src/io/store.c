#include "io/store_internal.h"

#include <inttypes.h>
#include <string.h>
#include <unistd.h>

hid_t store_checked(struct store *store, const char *name, hid_t result) {
  if (result >= 0) return result;
  if (store->output.temporary[0])
    (void)fail(store->error, "cannot write %s: %s", store->path, h5_cause().text);
  else
    (void)refuse(store->error, "%s is damaged: %s cannot be read (%s)", store->path, name, h5_cause().text);
  return result;
}

/* ---- Facts ---- */

static void put_fact(struct store *store, const char *name, hid_t type, const void *value) {
  if (failed(store->error)) return;
  hid_t scalar = H5Screate(H5S_SCALAR);
  hid_t fact =
      store_checked(store, name, H5Acreate2(store->file, name, type, scalar, H5P_DEFAULT, H5P_DEFAULT));
  if (fact >= 0) {
    store_checked(store, name, H5Awrite(fact, type, value));
    store_checked(store, name, H5Aclose(fact));
  }
  H5Sclose(scalar);
}

void store_put_integer(struct store *store, const char *name, int64_t value) {
  put_fact(store, name, H5T_NATIVE_INT64, &value);
}

void store_put_real(struct store *store, const char *name, double value) {
  put_fact(store, name, H5T_NATIVE_DOUBLE, &value);
}

void store_put_word(struct store *store, const char *name, const char *word) {
  hid_t type = h5_text_type((int64_t)strlen(word));
  put_fact(store, name, type, word);
  H5Tclose(type);
}

static void get_fact(struct store *store, const char *name, hid_t type, void *value) {
  if (failed(store->error)) return;
  hid_t fact = store_checked(store, name, H5Aopen(store->file, name, H5P_DEFAULT));
  if (fact < 0) return;
  hid_t space = H5Aget_space(fact);
  if (H5Sget_simple_extent_npoints(space) == 1)
    store_checked(store, name, H5Aread(fact, type, value));
  else
    (void)refuse(store->error, "%s is damaged: %s is not a single value", store->path, name);
  H5Sclose(space);
  H5Aclose(fact);
}

int64_t store_integer(struct store *store, const char *name) {
  int64_t value = 0;
  get_fact(store, name, H5T_NATIVE_INT64, &value);
  return value;
}

double store_real(struct store *store, const char *name) {
  double value = 0;
  get_fact(store, name, H5T_NATIVE_DOUBLE, &value);
  return value;
}

struct store_word store_word(struct store *store, const char *name) {
  struct store_word word = {""};
  hid_t type = h5_text_type(sizeof word.text - 1);
  get_fact(store, name, type, word.text);
  H5Tclose(type);
  return word;
}

/* ---- Files ---- */

bool store_create(struct store *store, const char *path, struct store_format format, bool replace,
                  lockstep_error *error) {
  *store = (struct store){.path = path, .error = error, .plain = format.plain};
  if (failed(error) || !output_begin(&store->output, path, replace, error)) return false;
  hid_t access = h5_access();
  /* The 1.10 format is the first to give all of its metadata a checksum. */
  H5Pset_libver_bounds(access, H5F_LIBVER_V110, H5F_LIBVER_V110);
  /* With no chunk cache, a full disk shows in the write that meets it and not while closing. */
  H5Pset_cache(access, 0, 0, 0, 0);
  hid_t creation = H5Pcreate(H5P_FILE_CREATE);
  H5Pset_obj_track_times(creation, false);
  store->file =
      store_checked(store, path, H5Fcreate(store->output.temporary, H5F_ACC_TRUNC, creation, access));
  H5Pclose(creation);
  H5Pclose(access);
  store_put_word(store, "lockstep_format", format.kind);
  store_put_integer(store, "format_version", format.version);
  return !failed(error);
}

static bool open_kind(struct store *store, const char *path, const char *kind, lockstep_error *error) {
  *store = (struct store){.path = path, .error = error};
  if (failed(error)) return false;
  if (access(path, R_OK)) return refuse(error, "cannot read %s: %m", path);
  hid_t list = h5_access();
  store->file = H5Fopen(path, H5F_ACC_RDONLY, list);
  if (store->file < 0)
    (void)refuse(error, "%s is damaged, or is not a Lockstep %s (%s)", path, kind, h5_cause().text);
  H5Pclose(list);
  if (failed(error)) return false;
  if (!store_checked(store, "its header", H5Aexists(store->file, "lockstep_format")))
    return refuse(error, "%s is not a Lockstep %s", path, kind);
  struct store_word found = store_word(store, "lockstep_format");
  if (strcmp(found.text, kind) != 0)
    return refuse(error, "%s is a Lockstep %s file, not a %s", path, found.text, kind);
  return true;
}

bool store_open(struct store *store, const char *path, struct store_format format, lockstep_error *error) {
  if (!open_kind(store, path, format.kind, error)) return false;
  int64_t version = store_integer(store, "format_version");
  if (version > format.version)
    return refuse(error, "%s has %s format version %" PRId64 ", and Lockstep %s reads up to %" PRId64, path,
                  format.kind, version, LOCKSTEP_VERSION, format.version);
  return !failed(error);
}

bool store_close(struct store *store) {
  if (!store->error) return true;
  if (store->file > 0 && store->output.temporary[0])
    h5_close_written(store->file, store->path, store->error);
  else if (store->file > 0)
    H5Fclose(store->file);
  store->file = 0;
  return output_end(&store->output, store->error);
}

bool store_is(const char *path, const char *kind) {
  struct store store;
  lockstep_error ignored = {};
  open_kind(&store, path, kind, &ignored);
  return store_close(&store);
}
