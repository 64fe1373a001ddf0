#include "io/read/catalogue.h"

#include "io/read/matrix.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

constexpr int VISIT_LIMIT = 2000;
constexpr int MATRIX_LIMIT = 8;
constexpr int COLUMN_LINES = 16;
constexpr int LINE = 160;

struct catalogue {
  struct h5_file *file;
  enum role role;
  int64_t rows[MATRIX_LIMIT]; /* the lengths that a column may have; with none, any */
  int row_counts;
  bool matrices; /* what this visit lists */
  int visited, found;
  char skipped[LINE]; /* a group whose members are parts of one thing */
  char text[(MATRIX_LIMIT + COLUMN_LINES + 2) * LINE];
  lockstep_error obstacle; /* why the first unreadable array is so */
};

static void add_line(struct catalogue *catalogue, enum role role, const char *name, const char *shape,
                     const char *kind) {
  size_t used = strlen(catalogue->text);
  char *end = catalogue->text + used;
  int limit = catalogue->matrices ? MATRIX_LIMIT : COLUMN_LINES;
  if (catalogue->found < limit)
    (void)snprintf(end, LINE, "\n  --%s %.80s  (%.40s%s)", role_name(role), name, shape, kind);
  if (catalogue->found++ == limit) (void)snprintf(end, LINE, "\n  and more");
}

/* Each says whether the object is of its kind, listed or not. */
static bool try_matrix(struct catalogue *catalogue, const char *name, lockstep_error *error) {
  struct matrix matrix;
  bool found = matrix_open(&matrix, catalogue->file, name, error) && matrix.columns > 1 && matrix.rows > 1;
  bool dense = matrix.layout == LAYOUT_DENSE;
  if (found && catalogue->matrices) {
    struct shape_text shape = array_shape(&matrix.data);
    if (!dense)
      (void)snprintf(shape.text, sizeof shape.text, "%" PRId64 " x %" PRId64, matrix.rows, matrix.columns);
    if (catalogue->row_counts < MATRIX_LIMIT) catalogue->rows[catalogue->row_counts++] = matrix.rows;
    add_line(catalogue, ROLE_X, name, shape.text, dense ? "" : ", sparse");
  }
  matrix_close(&matrix);
  return found;
}

static bool try_column(struct catalogue *catalogue, const char *name) {
  struct column column;
  lockstep_error ignored = {};
  bool found = column_open(&column, catalogue->file, name, &ignored);
  if (found) array_as_vector(&column.values);
  bool fits = catalogue->row_counts == 0;
  for (int i = 0; i < catalogue->row_counts; i++) fits |= catalogue->rows[i] == column.values.rows;
  if (found && fits && !catalogue->matrices) {
    const char *kind = column_is_text(&column) ? ", text" : "";
    add_line(catalogue, catalogue->role == ROLE_X ? ROLE_Y : catalogue->role, name,
             array_shape(&column.values).text, column_is_coded(&column) ? ", categories" : kind);
  }
  column_close(&column);
  return found;
}

static bool starts_with(const char *text, const char *start) {
  return strncmp(text, start, strlen(start)) == 0;
}

static herr_t visit(hid_t, const char *name, const H5L_info_t *, void *context) {
  struct catalogue *catalogue = context;
  /* AnnData keeps notes, graphs and what belongs to genes here. */
  static const char *const asides[] = {"uns/", "var/", "varm/", "varp/", "obsp/", "raw/var", "#refs#/"};
  for (size_t i = 0; i < sizeof asides / sizeof *asides; i++)
    if (starts_with(name, asides[i])) return 0;
  bool internal = strstr(name, "__categories/") || strstr(name, "_i_table"); /* AnnData's, and PyTables' */
  if (internal || (*catalogue->skipped && starts_with(name, catalogue->skipped))) return 0;
  lockstep_error error = {};
  if (try_matrix(catalogue, name, &error) || try_column(catalogue, name))
    (void)snprintf(catalogue->skipped, sizeof catalogue->skipped, "%s/", name);
  else if (!failed(&catalogue->obstacle) && strstr(error.message, "Lockstep cannot read"))
    catalogue->obstacle = error;
  return ++catalogue->visited == VISIT_LIMIT;
}

static void list(struct catalogue *catalogue, bool matrices) {
  catalogue->matrices = matrices;
  catalogue->visited = catalogue->found = 0;
  catalogue->skipped[0] = '\0';
  H5Lvisit(catalogue->file->id, H5_INDEX_NAME, H5_ITER_INC, visit, catalogue);
}

bool refuse_with_catalogue(struct h5_file *file, const char *wanted, enum role role, int64_t rows,
                           lockstep_error *error) {
  object_explain_link(file, wanted, error);
  struct catalogue catalogue = {.file = file, .role = role, .rows = {rows}, .row_counts = rows >= 0};
  file->thorough = false;
  if (role == ROLE_X) list(&catalogue, true);
  bool table = role == ROLE_X && catalogue.found == 0;
  list(&catalogue, false);
  const char *obstacle = catalogue.obstacle.message;
  if (!*catalogue.text)
    return refuse(error, "%s has no %s, and nothing else that --%s could name%s%s", file->name, wanted,
                  role_name(role), *obstacle ? ". " : "", obstacle);
  return refuse(error, "%s has no %s. %s%sChoose from:%s%s", file->name, wanted, obstacle,
                *obstacle ? ". " : "", catalogue.text,
                table ? "\nName the features as a list of columns: --x a,b,c" : "");
}
