#ifndef BASE_TEMPORARY_H
#define BASE_TEMPORARY_H

#include <stdlib.h>

/* The folder for temporary files. */
static inline const char *temporary_root() {
  const char *root = getenv("TMPDIR");
  return root && *root ? root : "/tmp";
}

#endif
