#include "io/output.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <libgen.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/random.h>
#include <sys/stat.h>
#include <unistd.h>

#define TEMPORARY_MARK ".partial-"

/* Leaves room under NAME_MAX for a dot and a suffix. */
constexpr int LONGEST_STEM = 220;

/* Links are followed, so that an output linked to a scratch disk is replaced there. Sets errno on failure. */
static bool resolve(const char *path, char resolved[PATH_MAX]) {
  if (realpath(path, resolved)) return true;
  if (errno != ENOENT) return false;
  const char *slash = strrchr(path, '/');
  const char *name = slash ? slash + 1 : path;
  char given[PATH_MAX];
  char folder[PATH_MAX];
  (void)snprintf(given, sizeof given, "%.*s.", (int)(name - path), path);
  if (!*name || !realpath(given, folder)) return false;
  errno = ENAMETOOLONG;
  return snprintf(resolved, PATH_MAX, "%s/%s", folder, name) < PATH_MAX;
}

bool same_file(const char *first, const char *second) {
  if (!first || !second) return false;
  struct stat one;
  struct stat other;
  if (!stat(first, &one) && !stat(second, &other))
    return one.st_dev == other.st_dev && one.st_ino == other.st_ino;
  char resolved[2][PATH_MAX];
  return resolve(first, resolved[0]) && resolve(second, resolved[1]) && !strcmp(resolved[0], resolved[1]);
}

/* "folder/.name" and then the suffix. */
static bool hidden_companion(char companion[PATH_MAX], const char *path, const char *suffix,
                             lockstep_error *error) {
  char resolved[PATH_MAX];
  if (!resolve(path, resolved)) return refuse(error, "cannot write %s: %m", path);
  const char *name = strrchr(resolved, '/') + 1;
  int folder = (int)(name - resolved);
  if (snprintf(companion, PATH_MAX, "%.*s.%.*s%s", folder, resolved, LONGEST_STEM, name, suffix) >= PATH_MAX)
    return refuse(error, "cannot write %s: the path is too long", path);
  return true;
}

bool output_begin(struct output *output, const char *path, bool replace, lockstep_error *error) {
  *output = (struct output){.replace = replace};
  if (!resolve(path, output->path)) return refuse(error, "cannot write %s: %m", path);
  struct stat old;
  bool exists = !stat(output->path, &old);
  if (exists && !S_ISREG(old.st_mode))
    return refuse(error, "cannot write %s: it is %s", path,
                  S_ISDIR(old.st_mode) ? "a folder" : "not a plain file");
  if (exists && !replace) return refuse(error, "%s exists; --force replaces it", path);

  uint64_t unique = 0;
  if (getentropy(&unique, sizeof unique)) return fail(error, "cannot name a temporary file: %m");
  char suffix[32];
  char temporary[PATH_MAX];
  (void)snprintf(suffix, sizeof suffix, TEMPORARY_MARK "%016" PRIx64, unique);
  if (!hidden_companion(temporary, path, suffix, error)) return false;
  /* What replaces a private file stays private. */
  mode_t mode = exists ? (old.st_mode & ACCESSPERMS) | S_IRUSR | S_IWUSR : DEFFILEMODE;
  int descriptor = open(temporary, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, mode);
  if (descriptor < 0) return refuse(error, "cannot write %s: %m", path);
  (void)close(descriptor);
  memcpy(output->temporary, temporary, sizeof temporary);
  return true;
}

bool output_check(const char *path, bool replace, const char *const *inputs, int input_count,
                  lockstep_error *error) {
  if (strcmp(path, "-") == 0)
    return refuse(
        error, "this output must be a file, not standard output: name one, or write ./- if that is its name");
  for (int index = 0; index < input_count; index++)
    if (same_file(path, inputs[index])) return refuse(error, "the output %s is also an input", path);
  /* Permission bits know nothing of quotas, read-only mounts or a squashed root, so try it. */
  struct output trial;
  if (!output_begin(&trial, path, replace, error)) return false;
  (void)unlink(trial.temporary);
  return true;
}

void output_hasten(struct output *output) {
  int descriptor = open(output->temporary, O_RDONLY | O_CLOEXEC);
  if (descriptor < 0) return;
  output->flusher = flusher_start(descriptor);
  (void)close(descriptor);
}

static bool synchronise(const char *path) {
  int descriptor = open(path, O_RDONLY | O_CLOEXEC);
  if (descriptor < 0) return false;
  bool done = !fsync(descriptor);
  return !close(descriptor) && done;
}

bool output_end(struct output *output, lockstep_error *error) {
  if (!output->temporary[0]) return !failed(error);
  char temporary[PATH_MAX];
  memcpy(temporary, output->temporary, sizeof temporary);
  output->temporary[0] = '\0';

  if (!flusher_stop(&output->flusher) || (!failed(error) && !synchronise(temporary)))
    (void)fail(error, "cannot write %s: %m", output->path);
  /* Unlike a rename, a link cannot overwrite. Where it succeeds, the rename has nothing left to do. */
  if (!failed(error) && !output->replace && link(temporary, output->path) && errno == EEXIST)
    return fail(error, "another program created %s meanwhile, so this result is in %s", output->path,
                temporary);
  if (!failed(error) && rename(temporary, output->path))
    (void)fail(error, "cannot write %s: %m", output->path);
  (void)unlink(temporary);
  /* Some file systems cannot synchronise a folder, and the file is whole either way. */
  if (!failed(error)) (void)synchronise(dirname(temporary));
  return !failed(error);
}

void output_sweep(const char *path) {
  char start[PATH_MAX];
  lockstep_error ignored = {};
  if (!hidden_companion(start, path, TEMPORARY_MARK, &ignored)) return;
  char *name = strrchr(start, '/') + 1;
  *name = '\0';
  DIR *folder = opendir(start);
  *name = '.';
  if (!folder) return;
  int descriptor = dirfd(folder);
  for (const struct dirent *entry; descriptor >= 0 && (entry = readdir(folder));)
    if (!strncmp(entry->d_name, name, strlen(name))) (void)unlinkat(descriptor, entry->d_name, 0);
  (void)closedir(folder);
}

/* The ranks of a killed job can outlive its launcher by a second or two. */
constexpr int CLAIM_TRIES = 60;
constexpr int CLAIM_PAUSE_MICROSECONDS = 50000;

/* False if the file's last holder removed it between our opening it and locking it. */
static bool still_named(int descriptor, const char *path) {
  struct stat held;
  struct stat named;
  return !fstat(descriptor, &held) && !stat(path, &named) && held.st_ino == named.st_ino;
}

bool claim_take(struct claim *claim, const char *path, lockstep_error *error) {
  *claim = (struct claim){};
  struct claim wanted;
  if (!hidden_companion(wanted.lock, path, ".lock", error)) return false;
  for (int attempt = 0; attempt < CLAIM_TRIES; attempt++) {
    wanted.descriptor = open(wanted.lock, O_RDWR | O_CREAT | O_CLOEXEC, DEFFILEMODE);
    if (wanted.descriptor < 0) return refuse(error, "cannot write %s: %m", path);
    bool locked = !flock(wanted.descriptor, LOCK_EX | LOCK_NB);
    /* Where the file system has no locks, two jobs can replace each other's file, but still never mix them.
     */
    if (locked ? still_named(wanted.descriptor, wanted.lock) : errno != EWOULDBLOCK) {
      if (locked) output_sweep(path);
      *claim = wanted;
      return true;
    }
    (void)close(wanted.descriptor);
    (void)usleep(CLAIM_PAUSE_MICROSECONDS);
  }
  return refuse(error, "%s is in use by another job that is still running", path);
}

void claim_release(struct claim *claim) {
  if (!claim->lock[0]) return;
  (void)unlink(claim->lock);
  (void)close(claim->descriptor);
  claim->lock[0] = '\0';
}
