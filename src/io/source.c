/* Choosing a file's datasets by the user's names and by the conventions of AnnData, 10x and `convert`. */
#include "io/source.h"

#include "base/names.h"
#include "base/numbers.h"
#include "io/data_file.h"
#include "io/read/catalogue.h"
#include "io/read/matrix.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

struct source {
  struct pool pool; /* owns this struct */
  struct h5_file file;
  bool converted;
  const char *recipe;
  lockstep_loss loss;
  bool wide; /* converted from float64 values, though they may be stored narrower */
  struct matrix matrix;
  struct column columns[ROLE_COUNT]; /* all but ROLE_X */
  const char *names[2];              /* the datasets that name the columns, or null */
};

const char *role_name(enum role role) {
  static const char *const names[] = {"x", "y", "weights", "offset", "exposure", "id"};
  return names[role];
}

static bool read_provenance(struct source *source, lockstep_error *error) {
  struct h5_file *file = &source->file;
  double version = 0;
  source->converted = attribute_numbers(file, ".", "lockstep_data", 1, &version);
  if (!source->converted) return true;
  if (version > DATA_FILE_VERSION)
    return refuse(error, "%s is in data format version %g, and this Lockstep reads up to version %d",
                  file->name, version, DATA_FILE_VERSION);
  const char *recipe = attribute_text(file, ".", "recipe", error);
  source->recipe = *recipe ? recipe : nullptr;
  source->wide = name_index(precision_names, attribute_text(file, ".", "precision", error)) == LOCKSTEP_F64;
  source->loss = (lockstep_loss)greatest(name_index(loss_names, attribute_text(file, ".", "loss", error)), 0);
  return !failed(error);
}

static const char *existing(struct h5_file *file, const char *group, const char *member,
                            lockstep_error *error) {
  const char *name = object_member(file, group, member, error);
  return object_exists(file, name) ? name : nullptr;
}

/* The dataset that names the rows of an AnnData table. */
static const char *index_of(struct h5_file *file, const char *table, lockstep_error *error) {
  const char *index = attribute_text(file, table, "_index", error);
  return *index ? existing(file, table, index, error) : nullptr;
}

/* Cell Ranger 3 and later call the group "matrix"; earlier versions named it after the genome. */
static const char *find_10x(struct h5_file *file, lockstep_error *error) {
  H5G_info_t root;
  char name[256] = "matrix";
  if (H5Gget_info(file->id, &root) >= 0 && root.nlinks == 1)
    H5Lget_name_by_idx(file->id, ".", H5_INDEX_NAME, H5_ITER_INC, 0, name, sizeof name, H5P_DEFAULT);
  return existing(file, name, "barcodes", error) ? existing(file, ".", name, error) : nullptr;
}

static bool open_features(struct source *source, const struct source_choice *choice, lockstep_error *error) {
  struct h5_file *file = &source->file;
  const char *name = choice->given[ROLE_X];
  if (!name && !source->converted) name = choice->remembered[ROLE_X];
  if (!name) name = existing(file, ".", "X", error);
  if (!name) name = find_10x(file, error);
  if (!name || (!strchr(name, ',') && !object_find(file, name, error)))
    return refuse_with_catalogue(file, name ? name : "/X", ROLE_X, -1, error);
  return matrix_open(&source->matrix, file, name, error);
}

static void find_names(struct source *source, lockstep_error *error) {
  struct h5_file *file = &source->file;
  const char *x = source->matrix.name + (source->matrix.name[0] == '/');
  const char *table = strcmp(x, "raw/X") == 0 ? "raw/var" : nullptr;
  if (strcmp(x, "X") == 0 || strncmp(x, "layers/", strlen("layers/")) == 0) table = "var";
  if (source->converted && table) {
    source->names[0] = existing(file, ".", "columns", error);
  } else if (table) {
    source->names[0] = index_of(file, table, error);
    source->names[1] = existing(file, table, "gene_ids", error);
  } else {
    bool recent = existing(file, x, "features", error) != nullptr;
    source->names[0] = existing(file, x, recent ? "features/id" : "genes", error);
    source->names[1] = existing(file, x, recent ? "features/name" : "gene_names", error);
  }
}

static const char *conventional_name(struct source *source, enum role role, lockstep_error *error) {
  struct h5_file *file = &source->file;
  if (role == ROLE_Y || source->converted) return existing(file, ".", role_name(role), error);
  if (role != ROLE_ID) return nullptr;
  const char *barcodes = existing(file, source->matrix.name, "barcodes", error);
  return barcodes ? barcodes : index_of(file, "obs", error);
}

static bool check_column(const struct source *source, enum role role, lockstep_error *error) {
  const struct column *column = &source->columns[role];
  const struct array *values = &column->values;
  const struct matrix *matrix = &source->matrix;
  if (values->rows != matrix->rows)
    return refuse(
        error, "%s: %s has %" PRId64 " rows, but %s has %" PRId64 "%s", matrix->file, matrix->name,
        matrix->rows, column->name, values->rows,
        values->rows == matrix->columns ? ". The matrix looks transposed: each row must be one sample" : "");
  if (values->width > 1 && (role != ROLE_Y || values->text))
    return refuse(error, "%s: %s has the shape %s, and --%s takes one value a row", matrix->file,
                  column->name, array_shape(values).text, role_name(role));
  return role == ROLE_Y || role == ROLE_ID || !column_is_text(column) ||
         refuse(error, "%s: %s holds text, and --%s takes numbers", matrix->file, column->name,
                role_name(role));
}

static bool open_role(struct source *source, const struct source_choice *choice, enum role role,
                      lockstep_error *error) {
  struct h5_file *file = &source->file;
  const char *wanted = choice->given[role];
  /* AnnData's obs describes the cells of all its matrices alike. */
  if (!wanted && (!choice->other_features || object_exists(file, "obs"))) wanted = choice->remembered[role];
  const char *name = wanted ? object_find(file, wanted, error) : nullptr;
  /* A model's labels stay apart from any other dataset that happens to be called "y". */
  if (!name && !choice->given[role] && (!wanted || source->converted))
    name = conventional_name(source, role, error);
  if (!name && (choice->given[role] || (role == ROLE_Y && choice->needs_labels)))
    return refuse_with_catalogue(file, wanted ? wanted : "/y", role, source->matrix.rows, error);
  if (!name) return !failed(error);
  if (!column_open(&source->columns[role], file, name, error)) return false;
  if (source->matrix.rows != 1) array_as_vector(&source->columns[role].values);
  return check_column(source, role, error);
}

struct source *source_open(const char *path, const char *name, const struct source_choice *choice,
                           bool thorough, lockstep_error *error) {
  struct pool pool = {};
  struct source *source = pool_array(&pool, struct source, 1, error);
  if (!source) return nullptr;
  source->pool = pool;
  source->file = (struct h5_file){.path = path, .name = name, .thorough = thorough};
  bool open = h5_file_open(&source->file, error) && read_provenance(source, error) &&
              open_features(source, choice, error);
  for (int role = ROLE_Y; open && role < ROLE_COUNT; role++)
    open = open_role(source, choice, (enum role)role, error);
  if (open) find_names(source, error);
  if (!failed(error)) return source;
  source_close(source);
  return nullptr;
}

void source_close(struct source *source) {
  if (!source) return;
  matrix_close(&source->matrix);
  for (int role = 0; role < ROLE_COUNT; role++) column_close(&source->columns[role]);
  h5_file_close(&source->file);
  pool_free(&source->pool);
}

static int64_t chunk_rows(const struct matrix *matrix) {
  const struct array *array = matrix->layout == LAYOUT_TABLE ? &matrix->table[0].values : &matrix->data;
  if (!array->chunked || matrix->layout == LAYOUT_CSC) return 1;
  double per_row =
      matrix->layout == LAYOUT_CSR ? (double)(matrix->values + 1) / (double)(matrix->rows + 1) : 1;
  return (int64_t)fmin(ceil((double)array->tile[array->axis] / per_row), (double)matrix->rows);
}

static bool is_direct(const struct source *source) {
  const struct matrix *matrix = &source->matrix;
  bool direct = matrix->layout != LAYOUT_TABLE && array_is_direct(&matrix->data) &&
                array_is_direct(&matrix->indices) && array_is_direct(&matrix->pointers) &&
                array_is_direct(&matrix->indicators);
  for (int role = ROLE_Y; role < ROLE_ID; role++)
    direct &= array_is_direct(&source->columns[role].values) && array_is_direct(&source->columns[role].mask);
  return direct;
}

struct source_shape source_shape(const struct source *source) {
  const struct matrix *matrix = &source->matrix;
  const struct column *labels = &source->columns[ROLE_Y];
  bool exposed = column_present(&source->columns[ROLE_EXPOSURE]);
  return (struct source_shape){.rows = matrix->rows,
                               .values = matrix->values,
                               .chunk_rows = greatest(chunk_rows(matrix), 1),
                               .columns = (int32_t)matrix->columns,
                               .precision = source->wide ? LOCKSTEP_F64 : matrix->precision,
                               .loss = exposed ? LOCKSTEP_POISSON : source->loss,
                               .sparse = matrix->layout == LAYOUT_CSR || matrix->layout == LAYOUT_CSC,
                               .by_column = matrix->layout == LAYOUT_CSC,
                               .named = source->names[0] || matrix->layout == LAYOUT_TABLE,
                               .direct = is_direct(source),
                               .genes = source->names[0] && !source->converted,
                               .identified = column_present(&source->columns[ROLE_ID]),
                               .labelled = column_present(labels),
                               .text_labels = column_is_text(labels),
                               .categorical = column_is_coded(labels) || column_is_one_hot(labels),
                               .weighted = column_present(&source->columns[ROLE_WEIGHTS]),
                               .offset = exposed || column_present(&source->columns[ROLE_OFFSET])};
}

const char *source_recipe(const struct source *source) { return source->recipe; }

/* Text that no longer depends on its column staying open. */
static char **own_text(struct column *column, int64_t first, int64_t count, struct pool *pool,
                       lockstep_error *error) {
  char **words = column_read_text(column, first, count, pool, error);
  for (int64_t i = 0; words && column_is_coded(column) && i < count; i++)
    words[i] = pool_text(pool, words[i], error);
  return failed(error) ? nullptr : words;
}

static char **table_names(const struct matrix *matrix, struct pool *pool, lockstep_error *error) {
  char **names = pool_array(pool, char *, matrix->columns, error);
  for (int64_t i = 0; names && i < matrix->columns; i++) {
    const char *slash = strrchr(matrix->table[i].name, '/'); /* train/age and test/age are one column */
    names[i] = pool_text(pool, slash ? slash + 1 : matrix->table[i].name, error);
  }
  return failed(error) ? nullptr : names;
}

char **source_names(struct source *source, bool second, struct pool *pool, lockstep_error *error) {
  const struct matrix *matrix = &source->matrix;
  if (matrix->layout == LAYOUT_TABLE) return second ? nullptr : table_names(matrix, pool, error);
  if (!source->names[second]) return nullptr;
  struct column column;
  char **names = nullptr;
  if (column_open(&column, &source->file, source->names[second], error)) {
    if (column.values.rows == matrix->columns && column.values.width == 1)
      names = own_text(&column, 0, matrix->columns, pool, error);
    else
      (void)refuse(error, "%s: %s has %" PRId64 " columns, but the shape of their names in %s is %s",
                   matrix->file, matrix->name, matrix->columns, column.name,
                   array_shape(&column.values).text);
  }
  column_close(&column);
  return names;
}

bool source_values_before(struct source *source, int64_t row, int threads, int64_t *values,
                          lockstep_error *error) {
  return matrix_values_before(&source->matrix, row, threads, values, error);
}

bool source_read_rows(struct source *source, int64_t first, int64_t count, struct row_space *space,
                      int threads, lockstep_error *error) {
  return matrix_read(&source->matrix, first, count, space, threads, error);
}

static bool read_or_fill(struct column *column, double fallback, int64_t first, int64_t count, double *values,
                         struct lexicon *words, int threads, lockstep_error *error) {
  if (values && column_present(column))
    return column_read(column, first, count, values, words, threads, error);
  for (int64_t row = 0; values && row < count; row++) values[row] = fallback;
  return true;
}

static bool add_exposure(struct column *column, int64_t first, int64_t count, double *offsets, int threads,
                         lockstep_error *error) {
  struct pool pool = {};
  double *exposures = pool_array(&pool, double, count, error);
  if (exposures) (void)column_read(column, first, count, exposures, nullptr, threads, error);
  for (int64_t row = 0; row < count && !failed(error); row++)
    if (exposures[row] > 0)
      offsets[row] += log(exposures[row]);
    else
      (void)refuse(error, "%s: the exposure in row %" PRId64 " (counted from 0) is %g, and must be positive",
                   column->values.file, first + row, exposures[row]);
  pool_free(&pool);
  return !failed(error);
}

bool source_read_labels(struct source *source, int64_t first, int64_t count, const struct row_space *space,
                        struct lexicon *words, int threads, lockstep_error *error) {
  struct column *columns = source->columns;
  return read_or_fill(&columns[ROLE_Y], NAN, first, count, space->labels, words, threads, error) &&
         read_or_fill(&columns[ROLE_WEIGHTS], 1, first, count, space->weights, nullptr, threads, error) &&
         read_or_fill(&columns[ROLE_OFFSET], 0, first, count, space->offsets, nullptr, threads, error) &&
         (!space->offsets || !column_present(&columns[ROLE_EXPOSURE]) ||
          add_exposure(&columns[ROLE_EXPOSURE], first, count, space->offsets, threads, error));
}

char **source_read_ids(struct source *source, int64_t first, int64_t count, struct pool *pool,
                       lockstep_error *error) {
  return own_text(&source->columns[ROLE_ID], first, count, pool, error);
}

bool sources_allow_threads() {
  hbool_t safe = false;
  return H5is_library_threadsafe(&safe) >= 0 && safe;
}
