#include "io/h5.h"

#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

/* Parallel HDF5 that is opened after MPI_Init would run the same clean-up in MPI_Finalize. */
void h5_prepare() {
  H5dont_atexit();
  H5open();
}

hid_t h5_access() {
  H5Eset_auto2(H5E_DEFAULT, nullptr, nullptr);
  hid_t access = H5Pcreate(H5P_FILE_ACCESS);
  H5Pset_file_locking(access, false, true);
  return access;
}

static herr_t take_innermost(unsigned depth, const H5E_error2_t *entry, void *context) {
  if (depth > 0 || !entry->desc) return 0;
  struct h5_cause *cause = context;
  /* A failed system call comes with a dump of its arguments, of which only strerror's words help. */
  static const char marker[] = "error message = '";
  const char *system = strstr(entry->desc, marker);
  const char *text = system ? system + strlen(marker) : entry->desc;
  (void)snprintf(cause->text, sizeof cause->text, "%.*s", (int)strcspn(text, system ? "'" : "\n"), text);
  return 0;
}

struct h5_cause h5_cause() {
  struct h5_cause cause = {"HDF5 gave no reason"};
  H5Ewalk2(H5E_DEFAULT, H5E_WALK_UPWARD, take_innermost, &cause);
  return cause;
}

hid_t element_type(enum element element) {
  hid_t types[] = {H5T_NATIVE_INT8,  H5T_NATIVE_UINT8,  H5T_NATIVE_INT16, H5T_NATIVE_UINT16,
                   H5T_NATIVE_INT32, H5T_NATIVE_UINT32, H5T_NATIVE_INT64, H5T_NATIVE_UINT64,
                   H5T_NATIVE_FLOAT, H5T_NATIVE_FLOAT,  H5T_NATIVE_DOUBLE};
  return types[element];
}

hid_t h5_text_type(int64_t bytes) {
  hid_t type = H5Tcopy(H5T_C_S1);
  H5Tset_size(type, bytes ? (size_t)bytes : H5T_VARIABLE);
  if (bytes) H5Tset_strpad(type, H5T_STR_NULLPAD);
  H5Tset_cset(type, H5T_CSET_UTF8);
  return type;
}

int h5_descriptor(hid_t file) {
  int *descriptor = nullptr;
  return H5Fget_vfd_handle(file, H5P_DEFAULT, (void **)&descriptor) >= 0 ? *descriptor : -1;
}

/* An HDF5 that was built with assertions aborts if it cannot write while closing. So the writing comes first,
 * and a file that is lost anyway is closed into /dev/null. */
bool h5_close_written(hid_t file, const char *path, lockstep_error *error) {
  if (!failed(error) && H5Fflush(file, H5F_SCOPE_LOCAL) < 0)
    (void)fail(error, "cannot write %s: %s", path, h5_cause().text);
  if (failed(error)) {
    int sink = open("/dev/null", O_RDWR | O_CLOEXEC);
    (void)dup3(sink, h5_descriptor(file), O_CLOEXEC);
    (void)close(sink);
  }
  if (H5Fclose(file) < 0) return fail(error, "cannot write %s: %s", path, h5_cause().text);
  return !failed(error);
}
