#include "base/note.h"
#include "base/numbers.h"
#include "data/import/draft.h"
#include "data/import/scan.h"

#include <ctype.h>
#include <math.h>
#include <omp.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

enum { MOST_KNOWN_NAMES = 16, LEAST_JUDGED_ROWS = 10 };

/* A column of numbers whose name suggests that they are not quantities. */
struct suspect {
  int32_t feature;
  bool date, fractions;
  double least, greatest;
};

struct table {
  struct draft *draft;
  struct lines *lines;
  struct dialect dialect;
  int32_t width; /* without empty columns at the end */
  struct record record;
  struct place place;
  int64_t first_line;
  double *row; /* the draft's own */
  struct scan scan;
  int32_t suspect_count;
  struct suspect *suspects;
  lockstep_error *error;
};

static bool not_a_number(const struct table *table, const struct field *field, struct cell cell) {
  const struct plan *plan = &table->draft->plan;
  struct excerpt name = text_excerpt(field->name);
  bool feature = field >= plan->features && field < plan->features + plan->count;
  char remedy[300] = "Correct it";
  double value = 0;
  if (cell_number(cell, table->dialect.mark == '.' ? ',' : '.', &value) && isfinite(value))
    (void)snprintf(remedy, sizeof remedy,
                   "Save the file with one decimal mark and no thousands separators, or give --decimal %s",
                   table->dialect.mark == '.' ? "comma" : "point");
  else if (strpbrk(cell_excerpt(cell).text, "0123456789") && !isalpha((unsigned char)*cell.text) &&
           *cell.text != '#')
    (void)snprintf(
        remedy, sizeof remedy,
        "Save numbers with a plain minus sign, and without units, brackets or thousands separators");
  else if (table->place.number == table->first_line && table->dialect.names && !table->draft->like)
    (void)snprintf(remedy, sizeof remedy,
                   "If this line holds the names, give --skip %" PRId64 "; if it holds units, remove it. "
                   "If the column is categories, give --categorical '%s'",
                   table->place.number - 1, name.text);
  else if (!table->draft->like && (feature || field == &plan->roles[ROLE_LABEL]))
    (void)snprintf(
        remedy, sizeof remedy,
        "Correct it, or empty it and give --missing. If the column is categories, give --categorical '%s'",
        name.text);
  return refuse(table->error, AT_PLACE ", column \"%s\": \"%s\" is not a plain finite number. %s",
                PLACE_OF(table->place), name.text, cell_excerpt(cell).text, remedy);
}

/* Words are left for later: those of a dropped row must not become levels. Returns whether a value is
 * missing. */
static bool read_numbers(struct table *table) {
  bool gaps = false;
  for (int32_t index = 0; index < table->scan.count; index++) {
    struct field *field = table->scan.columns[index].field;
    double *value = &table->draft->row[table->scan.columns[index].slot];
    struct cell cell = table->record.cells[field->place];
    *value = table->record.numbers[field->place];
    if (!field->levels && isfinite(*value)) {
      field->content = CONTENT_NUMBERS;
    } else if (cell_missing(cell)) {
      *value = NAN;
      gaps = true;
    } else {
      *value = 0;
      if (field->content == CONTENT_NUMBERS) return not_a_number(table, field, cell);
      if (!field->levels) field_take_words(field, &table->draft->plan, false, table->error);
    }
  }
  return gaps;
}

static void read_words(struct table *table) {
  for (int32_t index = 0; index < table->scan.count; index++) {
    const struct field *field = table->scan.columns[index].field;
    double *value = &table->draft->row[table->scan.columns[index].slot];
    if (field->levels && !isnan(*value))
      *value = levels_code(field->levels, table->record.cells[field->place], &table->place, table->error);
  }
}

static void watch_suspects(struct table *table) {
  for (struct suspect *suspect = table->suspects; suspect < table->suspects + table->suspect_count;
       suspect++) {
    double value = table->draft->row[ROLE_COUNT + suspect->feature];
    suspect->least = fmin(suspect->least, value);
    suspect->greatest = fmax(suspect->greatest, value);
    suspect->fractions |= value > floor(value);
  }
}

static bool wrong_width(const struct table *table) {
  const struct record *record = &table->record;
  const char *start = table->lines->cursor;
  struct cell line = {.text = start, .length = (int32_t)(strchrnul(start, '\n') - start)};
  return refuse(
      table->error,
      AT_PLACE " (\"%s\") has %d cell%s, but the table has %d columns. Remove a line that is no row, "
               "quote a cell that holds the separator, or give --skip LINES if the table starts further down",
      PLACE_OF(table->place), cell_excerpt(line).text, record->count, record->count == 1 ? "" : "s",
      table->width);
}

static bool keep_row(struct table *table, struct cell id_cell) {
  watch_suspects(table);
  char *id = NULL;
  if (table->draft->present[ROLE_ID] && !(id = cell_text(id_cell)))
    return refuse(table->error, AT_PLACE NOT_UTF8, PLACE_OF(table->place));
  draft_add(table->draft, &table->place, id, table->error);
  free(id);
  return !failed(table->error);
}

static bool read_row(struct table *table) {
  if (!record_fits(&table->record)) return wrong_width(table);
  bool gaps = read_numbers(table);
  if (failed(table->error) || (gaps && !draft_admits_gaps(table->draft, &table->place, table->error)))
    return !failed(table->error);
  read_words(table);
  int32_t id_place = table->scan.id_place;
  return !failed(table->error) &&
         keep_row(table, id_place == NOWHERE ? (struct cell){0} : table->record.cells[id_place]);
}

/* Reads one record after another up to `stop`. False after an error, or if a long record moved the window. */
static bool read_up_to(struct table *table, const char *stop) {
  struct lines *lines = table->lines;
  while (lines->cursor < stop) {
    const char *next = record_split(&table->record, lines->cursor, lines->end, table->dialect.separator);
    if (!next && lines_extend(lines, table->error)) return false;
    if (!next) return refuse(table->error, AT_LINE " has a quote that is never closed", LINE_OF(lines));
    table->place.number = lines->number;
    if (!dialect_ignores(&table->dialect, &table->record, lines->cursor) && !read_row(table)) return false;
    lines->cursor = next;
    lines->number += table->record.lines;
  }
  return true;
}

/* Takes the rows that threads have read, and reads the lines between them. A scanned line that turns out to
 * lie inside a quoted cell is passed over. */
static bool take_piece(struct table *table, const struct scan_piece *piece) {
  struct lines *lines = table->lines;
  for (int32_t index = 0; index < piece->count; index++) {
    const struct scanned_row *row = &piece->rows[index];
    if (!read_up_to(table, row->start)) return false;
    if (lines->cursor > row->start) continue;
    table->place.number = lines->number++;
    lines->cursor = row->end;
    table->draft->row = piece->values + (ptrdiff_t)index * table->scan.slots;
    bool kept = !row->gaps || draft_admits_gaps(table->draft, &table->place, table->error);
    if (kept) keep_row(table, row->id);
    table->draft->row = table->row;
    if (failed(table->error)) return false;
  }
  return read_up_to(table, piece->end);
}

/* Takes the pieces that are next in order, scanned and whole. */
static void take_ready(struct table *table, const atomic_bool *scanned, int *taken) {
  const struct scan_piece *pieces = table->scan.pieces;
  while (*taken < SCAN_PIECES && scanned[*taken] && pieces[*taken].whole && !failed(table->error))
    take_piece(table, &pieces[(*taken)++]);
}

/* Taking a whole piece changes nothing that scanning reads, so it goes on beside the scanning of later ones,
 * as does reading the file. A thread that finds another taking pieces leaves its own to that one. */
static void read_pieces(struct table *table) {
  struct scan *scan = &table->scan;
  int taken = 0;
  atomic_bool scanned[SCAN_PIECES] = {0};
  atomic_flag taking = ATOMIC_FLAG_INIT;
  scan_divide(scan, table->lines->cursor, table->lines->end);
#pragma omp parallel for num_threads(scan->deserved) schedule(dynamic)
  for (int index = -1; index < SCAN_PIECES; index++) {
    if (index < 0) {
      lines_read_ahead(table->lines);
      continue;
    }
    scan_piece(scan, omp_get_thread_num(), &scan->pieces[index]);
    scanned[index] = true;
    if (atomic_flag_test_and_set(&taking)) continue;
    take_ready(table, scanned, &taken);
    atomic_flag_clear(&taking);
  }
  while (taken < SCAN_PIECES && !failed(table->error) && take_piece(table, &scan->pieces[taken])) taken++;
}

static bool read_rows(struct table *table) {
  struct lines *lines = table->lines;
  table->first_line = lines->number;
  while (!failed(table->error) && (lines->cursor < lines->end || lines_extend(lines, table->error)))
    read_pieces(table);
  return !failed(table->error);
}

static bool ends_with_word(const char *name, const char *word) {
  size_t length = strlen(name);
  if (length < strlen(word) || strcasecmp(name + length - strlen(word), word) != 0) return false;
  const char *start = name + length - strlen(word);
  return start == name || strchr("_ .-", start[-1]) || (*start < 'a' && start[-1] >= 'a');
}

static bool names_rows(const char *name) {
  static const char *const NAMES[] = {"index", "idx", "row", "rowid", "rownames",  "row.names",
                                      "no",    "no.", "nr",  "#",     "Unnamed: 0"};
  for (int index = 0; index < COUNT_OF(NAMES); index++)
    if (!strcasecmp(name, NAMES[index])) return true;
  return ends_with_word(name, "id");
}

static void list_suspects(struct table *table) {
  const struct plan *plan = &table->draft->plan;
  for (int32_t index = 0; index < plan->count && !table->draft->like; index++) {
    const struct field *field = &plan->features[index];
    bool date = ends_with_word(field->name, "date");
    bool id = names_rows(field->name);
    if ((date || id) && !field->picked && field->content == CONTENT_NUMBERS)
      table->suspects[table->suspect_count++] =
          (struct suspect){.feature = index, .date = date, .least = INFINITY, .greatest = -INFINITY};
  }
}

static bool judge_suspects(const struct table *table, int64_t rows) {
  for (const struct suspect *suspect = table->suspects; suspect < table->suspects + table->suspect_count;
       suspect++) {
    bool guilty = suspect->date ? suspect->least >= 19000101 && suspect->greatest <= 21001231
                                : 2 * (suspect->greatest - suspect->least) >= (double)rows;
    struct excerpt name = text_excerpt(table->draft->plan.features[suspect->feature].name);
    if (guilty && !suspect->fractions && rows >= LEAST_JUDGED_ROWS)
      return refuse(
          table->error,
          "column \"%s\" of %s looks like %s. Give --drop '%s' or --id '%s' to leave it out, --categorical "
          "'%s' for one indicator each, or name it in --x to use it as a number",
          name.text, table->place.path, suspect->date ? "dates" : "identifiers", name.text, name.text,
          name.text);
  }
  return true;
}

static int list_known_names(const struct draft *draft, const char **known) {
  int count = 0;
  for (enum role role = 0; role < ROLE_COUNT; role++)
    if (role_option(draft->options, role)) known[count++] = role_option(draft->options, role);
  for (int32_t index = 0; draft->plan.named && index < draft->plan.count && count < MOST_KNOWN_NAMES; index++)
    known[count++] = draft->plan.features[index].name;
  return count;
}

static bool bind(struct table *table) {
  struct draft *draft = table->draft;
  struct plan *plan = &draft->plan;
  const struct dialect *dialect = &table->dialect;
  int32_t width = dialect->width;
  while (width > 1 && dialect->contents[width - 1] == CONTENT_NONE &&
         !(dialect->names && *dialect->names[width - 1]) && (dialect->names || width != plan->width))
    width--;
  table->width = width;
  if (!draft_bind(draft, &(struct heading){table->place.path, width, dialect->names, dialect->contents},
                  table->error))
    return false;

  struct pool *pool = &table->lines->input->pool;
  struct scan *scan = &table->scan;
  int threads = draft->options->threads ? draft->options->threads : omp_get_max_threads();
  table->row = draft->row;
  draft->wide = true;
  scan_open(scan, dialect, width, ROLE_COUNT + plan->count, table->lines->end - table->lines->cursor, threads,
            pool, table->error);
  record_open(&table->record, width, dialect->mark, pool, table->error);
  table->suspects = pool_array(pool, struct suspect, plan->count, table->error);
  if (failed(table->error)) return false;
  bool present[ROLE_COUNT];
  for (enum role role = 0; role < ROLE_COUNT; role++) {
    struct field *field = &plan->roles[role];
    present[role] = field->name && field->place != NOWHERE;
    /* New rows often keep the label's column and leave it empty. */
    if (present[role] && role == ROLE_LABEL && draft->like)
      present[role] = dialect->contents[field->place] != CONTENT_NONE;
    if (present[role] && role == ROLE_ID) scan->id_place = field->place;
    if (present[role] && role != ROLE_ID)
      scan->columns[scan->count++] = (struct scan_column){.field = field, .slot = (int32_t)role};
  }
  for (int32_t index = 0; index < plan->count; index++)
    scan->columns[scan->count++] =
        (struct scan_column){.field = &plan->features[index], .slot = ROLE_COUNT + index};
  list_suspects(table);
  return draft_expect(draft, present, table->place.path, table->error);
}

bool read_table(struct draft *draft, struct lines *lines, lockstep_error *error) {
  struct table table = {
      .draft = draft, .lines = lines, .place = {lines->input->name, "line", 0}, .error = error};
  const char *known[MOST_KNOWN_NAMES];
  if (!dialect_detect(&table.dialect, lines, draft->options, known, list_known_names(draft, known), error))
    return false;
  if (table.dialect.title_lines)
    note(draft->options,
         "the rows of %s start at line %" PRId64 "; %" PRId64 " line%s of text above the table ignored",
         table.place.path, lines->number, table.dialect.title_lines,
         table.dialect.title_lines == 1 ? "" : "s");
  /* A shard of a data set may be only a header. */
  if (lines->cursor == lines->end && lines->ended) return true;
  int64_t before = draft->rows;
  if (!bind(&table) || !read_rows(&table)) return false;
  /* Losing most rows is the graver fault, and is reported later. */
  return draft->dropped > draft->rows || judge_suspects(&table, draft->rows - before);
}
