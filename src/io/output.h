/* Files that appear whole or not at all. Every function is local. */
#ifndef IO_OUTPUT_H
#define IO_OUTPUT_H

#include "base/error.h"
#include "io/flusher.h"

#include <limits.h>

/* For before the work starts. Refuses a path that is one of the inputs, that is not a plain file, that exists
 * when it may not be replaced, or whose folder takes no new file. Null inputs are skipped. */
bool output_check(const char *path, bool replace, const char *const *inputs, int input_count,
                  lockstep_error *error);

/* True if both paths lead to one file, which need not exist yet. False if either is null. */
bool same_file(const char *first, const char *second);

/* A zeroed struct is an output that has not begun. */
struct output {
  char path[PATH_MAX];      /* absolute, with links followed */
  char temporary[PATH_MAX]; /* an empty hidden file beside it: open it by name, fill it and close it */
  bool replace;
  struct flusher *flusher;
};

bool output_begin(struct output *output, const char *path, bool replace, lockstep_error *error);

/* For a file that takes long to fill: the disk starts on it now. Accepts an output that has not begun. */
void output_hasten(struct output *output);

/* Puts the temporary file on the disk and then in place. If `error` already holds a cause, only removes the
 * temporary file, so one call ends every path. Accepts an output that has not begun. */
bool output_end(struct output *output, lockstep_error *error);

/* Removes the temporary files that killed writers of `path` left. The caller knows that none is alive. */
void output_sweep(const char *path);

/* One process's right to write a path again and again. The kernel ends it if the process is killed. A zeroed
 * struct is no claim. */
struct claim {
  char lock[PATH_MAX]; /* a hidden file beside the path */
  int descriptor;
};

/* Refuses a path that a live process has claimed, and removes the temporary files that dead ones left. */
bool claim_take(struct claim *claim, const char *path, lockstep_error *error);
void claim_release(struct claim *claim);

#endif
