#include "io/read/object.h"

#include "base/numbers.h"

#include <errno.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

bool h5_file_claims(const char *path) {
  struct stat status;
  if (strcmp(path, "-") == 0) return false;
  if (stat(path, &status) || S_ISDIR(status.st_mode) || access(path, R_OK)) return true;
  if (!S_ISREG(status.st_mode)) return false; /* looking into a pipe would use it up */
  static const char *const endings[] = {".h5", ".hdf5", ".hdf", ".h5ad"};
  const char *ending = strrchr(path, '.');
  for (int i = 0; ending && i < COUNT_OF(endings); i++)
    if (strcmp(ending, endings[i]) == 0) return true;
  H5Eset_auto2(H5E_DEFAULT, nullptr, nullptr);
  return H5Fis_hdf5(path) > 0;
}

bool h5_file_open(struct h5_file *file, lockstep_error *error) {
  struct stat status;
  if (stat(file->path, &status) || access(file->path, R_OK))
    return refuse(error, "cannot read %s: %s", file->name, strerror(errno));
  if (S_ISDIR(status.st_mode))
    return refuse(error, "%s is a folder: name the files in it, or list them in an @list", file->name);
  hid_t list = h5_access();
  H5Pset_fapl_sec2(list); /* whose descriptor serves pread */
  hid_t id = H5Fopen(file->path, H5F_ACC_RDONLY, list);
  struct h5_cause cause = h5_cause();
  H5Pclose(list);
  if (id >= 0) {
    file->id = id;
    return true;
  }
  if (H5Fis_hdf5(file->path) <= 0) return refuse(error, "%s is not an HDF5 file", file->name);
  if (strstr(cause.text, "truncated")) return refuse(error, "%s is truncated: %s", file->name, cause.text);
  return refuse(
      error,
      "%s is damaged or in a newer format than HDF5 %d.%d reads (as h5py's libver='latest' can be): %s",
      file->name, H5_VERS_MAJOR, H5_VERS_MINOR, cause.text);
}

void h5_file_close(struct h5_file *file) {
  if (file->id > 0) H5Fclose(file->id);
  file->id = 0;
  pool_free(&file->pool);
}

bool object_exists(const struct h5_file *file, const char *name) {
  return H5Lexists(file->id, name, H5P_DEFAULT) > 0;
}

void object_explain_link(const struct h5_file *file, const char *name, lockstep_error *error) {
  char part[PATH_MAX];
  for (size_t end = 1; end <= strlen(name) && end < sizeof part; end++) {
    if (name[end] != '/' && name[end] != '\0') continue;
    (void)snprintf(part, end + 1, "%s", name);
    H5L_info_t link;
    char value[2 * PATH_MAX];
    const char *other = nullptr;
    const char *target = nullptr;
    if (H5Lget_info(file->id, part, &link, H5P_DEFAULT) >= 0 && link.type == H5L_TYPE_EXTERNAL &&
        H5Oexists_by_name(file->id, part, H5P_DEFAULT) <= 0 && link.u.val_size <= sizeof value &&
        H5Lget_val(file->id, part, value, sizeof value, H5P_DEFAULT) >= 0 &&
        H5Lunpack_elink_val(value, link.u.val_size, nullptr, &other, &target) >= 0)
      (void)refuse(error, "%s: %s is an external link to %s in %s, which is missing", file->name, part,
                   target, other);
  }
}

hid_t object_open(const struct h5_file *file, const char *name, lockstep_error *error) {
  hid_t object = H5Oopen(file->id, name, H5P_DEFAULT);
  if (object >= 0) return object;
  struct h5_cause cause = h5_cause();
  object_explain_link(file, name, error);
  if (!object_exists(file, name)) (void)refuse(error, "%s has no %s", file->name, name);
  (void)refuse(error,
               "%s: cannot open %s, which is damaged or in a newer format than HDF5 %d.%d reads (as h5py's "
               "libver='latest' can be): %s",
               file->name, name, H5_VERS_MAJOR, H5_VERS_MINOR, cause.text);
  return object;
}

const char *object_member(struct h5_file *file, const char *group, const char *member,
                          lockstep_error *error) {
  char *name = pool_take(&file->pool, 1, strlen(group) + strlen(member) + 2, error);
  if (!name) return "";
  (void)stpcpy(strcmp(group, ".") == 0 ? name : stpcpy(stpcpy(name, group), "/"), member);
  return name;
}

const char *object_parent(struct h5_file *file, const char *name, lockstep_error *error) {
  const char *slash = strrchr(name, '/');
  if (!slash || slash == name) return ".";
  char *parent = pool_text(&file->pool, name, error);
  if (!parent) return "";
  parent[slash - name] = '\0';
  return parent;
}

const char *object_find(struct h5_file *file, const char *name, lockstep_error *error) {
  if (object_exists(file, name)) return name;
  const char *observed = object_member(file, "obs", name, error);
  return object_exists(file, observed) ? observed : nullptr;
}

bool attribute_exists(const struct h5_file *file, const char *object, const char *attribute) {
  return H5Aexists_by_name(file->id, object, attribute, H5P_DEFAULT) > 0;
}

/* Negative unless the attribute is there with `count` elements. */
static hid_t attribute_open(const struct h5_file *file, const char *object, const char *attribute,
                            int count) {
  if (!attribute_exists(file, object, attribute)) return -1;
  hid_t id = H5Aopen_by_name(file->id, object, attribute, H5P_DEFAULT, H5P_DEFAULT);
  hid_t space = H5Aget_space(id);
  bool fits = H5Sget_simple_extent_npoints(space) == count;
  H5Sclose(space);
  if (!fits) H5Aclose(id);
  return fits ? id : -1;
}

bool attribute_numbers(const struct h5_file *file, const char *object, const char *attribute, int count,
                       double *numbers) {
  hid_t id = attribute_open(file, object, attribute, count);
  if (id < 0) return false;
  bool read = H5Aread(id, H5T_NATIVE_DOUBLE, numbers) >= 0;
  H5Aclose(id);
  return read;
}

const char *attribute_text(struct h5_file *file, const char *object, const char *attribute,
                           lockstep_error *error) {
  hid_t id = attribute_open(file, object, attribute, 1);
  if (id < 0) return "";
  hid_t type = H5Aget_type(id);
  char *text = nullptr;
  if (H5Tis_variable_str(type) > 0) {
    char *held = nullptr;
    if (H5Aread(id, type, (void *)&held) >= 0) text = pool_text(&file->pool, held, error);
    H5free_memory(held);
  } else if (H5Tget_class(type) == H5T_STRING) {
    text = pool_take(&file->pool, 1, H5Tget_size(type) + 1, error);
    if (text && H5Aread(id, type, text) < 0) text = nullptr;
  }
  H5Tclose(type);
  H5Aclose(id);
  return text ? text : "";
}
