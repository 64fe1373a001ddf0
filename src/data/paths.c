#include "data/open.h"

#include <ctype.h>
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

constexpr int PATH_LIMIT = 1 << 20;

struct path_list {
  struct pool *pool;
  char **paths;
  int count, capacity;
};

static bool append(struct path_list *list, const char *path, lockstep_error *error) {
  if (list->count == PATH_LIMIT) return refuse(error, "a data set may have at most %d files", PATH_LIMIT);
  if (!list->paths || list->count == list->capacity) {
    list->capacity = 4 * list->capacity + 16;
    char **paths = pool_array(list->pool, char *, list->capacity, error);
    if (!paths) return false;
    for (int i = 0; list->paths && i < list->count; i++) paths[i] = list->paths[i];
    list->paths = paths;
  }
  list->paths[list->count] = pool_text(list->pool, path, error);
  return list->paths[list->count++] != nullptr;
}

static char *trimmed(char *line) {
  static const char byte_order_mark[] = "\xef\xbb\xbf";
  if (strncmp(line, byte_order_mark, 3) == 0) line += 3;
  size_t length = strlen(line);
  while (length > 0 && isspace((unsigned char)line[length - 1])) line[--length] = '\0';
  return line + strspn(line, " \t");
}

/* A relative path counts from the working folder or, if it is not there, from the list's own. */
static bool append_listed(struct path_list *list, const char *list_path, const char *path,
                          lockstep_error *error) {
  const char *slash = strrchr(list_path, '/');
  if (!slash || path[0] == '/' || access(path, F_OK) == 0) return append(list, path, error);
  char *beside = nullptr;
  if (asprintf(&beside, "%.*s/%s", (int)(slash - list_path), list_path, path) < 0)
    return fail(error, "out of memory");
  bool appended = append(list, access(beside, F_OK) == 0 ? beside : path, error);
  free(beside);
  return appended;
}

static bool append_list(struct path_list *list, const char *path, lockstep_error *error) {
  FILE *file = fopen(path, "re");
  if (!file) return refuse(error, "cannot read the list %s: %s", path, strerror(errno));
  int before = list->count;
  char *line = nullptr;
  size_t capacity = 0;
  for (ssize_t length = 0; !failed(error) && (length = getline(&line, &capacity, file)) >= 0;) {
    if (strlen(line) < (size_t)length) (void)refuse(error, "%s is not a list of paths, one a line", path);
    const char *entry = trimmed(line);
    if (*entry && *entry != '#') (void)append_listed(list, path, entry, error);
  }
  if (ferror(file)) (void)refuse(error, "cannot read the list %s: %s", path, strerror(errno));
  free(line);
  (void)fclose(file);
  return !failed(error) && (list->count > before || refuse(error, "the list %s names no files", path));
}

char **paths_expand(struct pool *pool, const char *const *paths, int path_count, int *count,
                    lockstep_error *error) {
  struct path_list list = {.pool = pool};
  if (path_count < 1) (void)refuse(error, "no data file was given");
  for (int i = 0; i < path_count && !failed(error); i++)
    (void)(paths[i][0] == '@' ? append_list(&list, paths[i] + 1, error) : append(&list, paths[i], error));
  *count = failed(error) ? 0 : list.count;
  return failed(error) ? nullptr : list.paths;
}

char *path_for_rank(struct pool *pool, const char *path, int rank, lockstep_error *error) {
  static const char mark[] = "{rank}";
  size_t size = 2 * strlen(path) + 1; /* a number is less than twice as long as the mark */
  char *result = pool_take(pool, 1, size, error);
  size_t used = 0;
  while (result && *path) {
    bool marked = strncmp(path, mark, strlen(mark)) == 0;
    if (marked)
      used += (size_t)snprintf(result + used, size - used, "%d", rank);
    else
      result[used++] = *path;
    path += marked ? strlen(mark) : 1;
  }
  return result;
}
