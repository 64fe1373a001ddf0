/* A table of one-dimensional HDF5 datasets that needs encoding, as a text table would. */
#include "base/numbers.h"
#include "data/import.h"
#include "data/import/draft.h"
#include "io/read/column.h"

#include <math.h>
#include <string.h>

constexpr int SLAB_CELLS = 1 << 18;
constexpr int LEAST_SLAB_ROWS = 1 << 10;

struct table {
  struct h5_file file;
  const struct plan *plan;
  int32_t width;
  int64_t rows;
  struct column *columns; /* [width] */
  char **names;           /* [width] */
  enum content *contents; /* [width] */
};

/* One field's values in a slab of rows. Both are null for a role that the table lacks. */
struct slab {
  double *numbers;
  char **words;
};

static const char *last_part(const char *name) { return strrchr(name, '/') ? strrchr(name, '/') + 1 : name; }

/* test/age stands for the train/age that a model knows. */
static const char *known_name(const struct plan *plan, const char *name) {
  for (int32_t index = 0; index < plan->count; index++)
    if (strcmp(plan->features[index].name, name) == 0) return name;
  for (int32_t index = 0; index < plan->count; index++)
    if (strcmp(last_part(plan->features[index].name), last_part(name)) == 0)
      return plan->features[index].name;
  return name;
}

static bool add_column(struct table *table, const char *given, const char *name, lockstep_error *error) {
  for (int32_t place = 0; place < table->width; place++)
    if (strcmp(table->names[place], name) == 0) return true;
  const char *path = object_find(&table->file, given, error);
  struct column *column = &table->columns[table->width];
  table->names[table->width] = pool_text(&table->file.pool, name, error);
  enum content *content = &table->contents[table->width++];
  if (!column_open(column, &table->file, path ? path : given, error) ||
      !column_joins_table(column, table->width > 1 ? table->columns : nullptr, error))
    return false;
  table->rows = column->values.rows;
  *content = column_is_text(column) || column_is_coded(column) ? CONTENT_WORDS : CONTENT_NUMBERS;
  return !failed(error);
}

/* The table is the columns that the options name, or else those that the model does. */
static bool open_table(struct table *table, const lockstep_options *options, lockstep_error *error) {
  const struct plan *plan = table->plan;
  struct pool *pool = &table->file.pool;
  if (!h5_file_open(&table->file, error)) return false;
  char *list = pool_text(pool, options->x, error);
  int64_t most = ROLE_COUNT + plan->count + 1;
  for (const char *letter = list; letter && *letter; letter++) most += *letter == ',';
  table->columns = pool_array(pool, struct column, most, error);
  table->names = pool_array(pool, char *, most, error);
  table->contents = pool_array(pool, enum content, most, error);
  while (list && !failed(error)) {
    const char *given = strsep(&list, ",");
    (void)add_column(table, given, known_name(plan, given), error);
  }
  for (int32_t index = 0; !options->x && index < plan->count && !failed(error); index++)
    (void)add_column(table, plan->features[index].name, plan->features[index].name, error);
  return table->width > 0 && !failed(error);
}

static bool add_roles(struct table *table, const lockstep_options *options, lockstep_error *error) {
  for (enum role role = 0; role < ROLE_COUNT && !failed(error); role++) {
    const char *name = role_option(options, role);
    const char *remembered = table->plan->roles[role].name;
    if (!name && remembered && !options->x && object_find(&table->file, remembered, error)) name = remembered;
    if (name) (void)add_column(table, name, name, error);
  }
  return !failed(error);
}

static void close_table(struct table *table) {
  for (int32_t place = 0; place < table->width; place++) column_close(&table->columns[place]);
  h5_file_close(&table->file);
}

bool import_wanted(const char *path, const lockstep_options *options, const struct schema *like) {
  if (!h5_file_claims(path)) return true;
  lockstep_error ignored = {}; /* reading the file in place explains why it is no table */
  struct plan plan = {};
  struct table table = {.file = {.path = path, .name = path}, .plan = &plan};
  if (like) (void)plan_from_recipe(&plan, like->recipe, &ignored);
  bool wanted = plan.count > 0 || options->missing || options->categorical || options->hash || options->drop;
  bool opened = (options->x || plan.count > 0) && open_table(&table, options, &ignored);
  for (int32_t place = 0; opened && place < table.width; place++)
    wanted |= table.contents[place] == CONTENT_WORDS;
  close_table(&table);
  plan_free(&plan);
  return opened && wanted;
}

static bool read_slab(struct draft *draft, struct table *table, int32_t slot, int64_t first, int64_t count,
                      struct slab *slab, struct pool *pool, lockstep_error *error) {
  const struct field *field = draft->fields[slot];
  if (slot < ROLE_COUNT && !draft->present[slot]) return true;
  struct column *column = &table->columns[field->place];
  if (field->levels) field->levels->stated |= column_is_coded(column);
  if (field->levels || slot == ROLE_ID) {
    slab->words = column_read_text(column, first, count, pool, error);
    return slab->words != nullptr;
  }
  if (column_is_text(column))
    return refuse(error, "%s: %s holds text, and numbers are needed", table->file.name, column->name);
  slab->numbers = pool_array(pool, double, count, error);
  return slab->numbers && column_read(column, first, count, slab->numbers, nullptr, 1, error);
}

static bool add_row(struct draft *draft, const struct slab *slabs, int64_t row, const struct place *place,
                    lockstep_error *error) {
  int32_t slots = ROLE_COUNT + draft->plan.count;
  bool gaps = false;
  for (int32_t slot = 0; slot < slots; slot++) {
    bool absent = slabs[slot].words && slot != ROLE_ID && cell_missing(cell_of(slabs[slot].words[row]));
    draft->row[slot] = slabs[slot].numbers ? slabs[slot].numbers[row] : 0;
    if (absent) draft->row[slot] = NAN;
    gaps |= isnan(draft->row[slot]);
    if (isinf(draft->row[slot]))
      return refuse(error, AT_PLACE ", column \"%s\": the value is infinite", PLACE_OF(*place),
                    draft->fields[slot]->name);
  }
  if (gaps && !draft_admits_gaps(draft, place, error)) return !failed(error);
  for (int32_t slot = 0; slot < slots; slot++)
    if (slabs[slot].words && slot != ROLE_ID && !isnan(draft->row[slot]))
      draft->row[slot] =
          levels_code(draft->fields[slot]->levels, cell_of(slabs[slot].words[row]), place, error);
  return !failed(error) &&
         draft_add(draft, 1, place, cell_of(slabs[ROLE_ID].words ? slabs[ROLE_ID].words[row] : nullptr),
                   error);
}

static bool read_rows(struct draft *draft, struct table *table, lockstep_error *error) {
  int32_t slots = ROLE_COUNT + draft->plan.count;
  int64_t length = greatest(SLAB_CELLS / table->width, LEAST_SLAB_ROWS);
  for (int64_t first = 0; first < table->rows && !failed(error); first += length) {
    int64_t count = least(length, table->rows - first);
    struct pool pool = {};
    struct slab *slabs = pool_array(&pool, struct slab, slots, error);
    for (int32_t slot = 0; slot < slots && !failed(error); slot++)
      (void)read_slab(draft, table, slot, first, count, &slabs[slot], &pool, error);
    for (int64_t row = 0; row < count && !failed(error); row++)
      (void)add_row(draft, slabs, row, &(struct place){table->file.name, "row (counted from 0)", first + row},
                    error);
    pool_free(&pool);
  }
  return !failed(error);
}

static bool bind(struct draft *draft, const struct table *table, lockstep_error *error) {
  if (!draft_bind(draft, &(struct heading){table->file.name, table->width, table->names, table->contents},
                  error))
    return false;
  bool present[ROLE_COUNT];
  for (enum role role = 0; role < ROLE_COUNT; role++)
    present[role] = draft->plan.roles[role].name && draft->plan.roles[role].place != NOWHERE;
  draft->wide = true;
  return draft_expect(draft, present, table->file.name, error);
}

bool read_hdf5(struct draft *draft, const char *path, lockstep_error *error) {
  const lockstep_options *given = draft->options;
  lockstep_options options = *given;
  if (!options.y && !draft->like) options.y = "y";
  draft->options = &options;
  struct table table = {.file = {.path = path, .name = path, .thorough = true}, .plan = &draft->plan};
  if (open_table(&table, &options, error) && add_roles(&table, &options, error) && bind(draft, &table, error))
    (void)read_rows(draft, &table, error);
  close_table(&table);
  draft->options = given;
  return !failed(error);
}
