#include "io/h5.h"

#include <stdio.h>
#include <string.h>

/* Parallel HDF5 that is opened after MPI_Init would run the same clean-up in MPI_Finalize. */
void h5_prepare(void) {
  H5dont_atexit();
  H5open();
}

hid_t h5_access(void) {
  H5Eset_auto2(H5E_DEFAULT, NULL, NULL);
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

struct h5_cause h5_cause(void) {
  struct h5_cause cause = {"HDF5 gave no reason"};
  H5Ewalk2(H5E_DEFAULT, H5E_WALK_UPWARD, take_innermost, &cause);
  return cause;
}

int h5_descriptor(hid_t file) {
  int *descriptor = NULL;
  return H5Fget_vfd_handle(file, H5P_DEFAULT, (void **)&descriptor) >= 0 ? *descriptor : -1;
}

bool h5_close_written(hid_t file, const char *path, lockstep_error *error) {
  if (H5Fclose(file) < 0) return fail(error, "cannot write %s: %s", path, h5_cause().text);
  return !failed(error);
}
