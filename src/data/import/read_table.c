#include "base/note.h"
#include "data/import/scan.h"
#include "data/import/suspects.h"

#include <ctype.h>
#include <math.h>
#include <omp.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

constexpr int MOST_KNOWN_NAMES = 16;

struct table {
  struct draft *draft;
  struct lines *lines;
  struct dialect dialect;
  int32_t width; /* without empty columns at the end */
  struct record record;
  struct place place;
  int64_t first_line;
  int64_t empties; /* rows of empty cells since the last that was kept */
  double *row;     /* the draft's own */
  struct scan scan;
  struct suspects suspects;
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

/* Several rows only if none is watched or named. */
static bool keep_rows(struct table *table, int32_t count, struct cell id) {
  table->draft->emptied += table->empties;
  table->empties = 0;
  if (table->suspects.count) suspects_watch(&table->suspects, table->draft);
  if (cell_is_clean(id)) return draft_add(table->draft, count, &table->place, id, table->error);
  char *clean = cell_text(id);
  if (!clean) return refuse(table->error, AT_PLACE NOT_UTF8, PLACE_OF(table->place));
  draft_add(table->draft, count, &table->place, cell_of(clean), table->error);
  free(clean);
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
         keep_rows(table, 1, id_place == NOWHERE ? (struct cell){} : table->record.cells[id_place]);
}

/* Reads one record after another up to `stop`. False after an error, or if a long record moved the window. */
static bool read_up_to(struct table *table, const char *stop) {
  struct lines *lines = table->lines;
  while (lines->cursor < stop) {
    const char *next = record_split(&table->record, lines->cursor, lines->end, table->dialect.separator);
    if (!next && lines_extend(lines, table->error)) return false;
    if (!next) return refuse(table->error, AT_LINE " has a quote that is never closed", LINE_OF(lines));
    table->place.number = lines->number;
    table->empties += !table->record.filled && table->record.count >= table->width;
    if (!dialect_ignores(&table->dialect, &table->record, lines->cursor) && !read_row(table)) return false;
    lines->cursor = next;
    lines->number += table->record.lines;
  }
  return true;
}

/* How many rows from this one on can be kept at once. */
static int32_t run_from(const struct table *table, const struct scanned_row *row, int32_t most) {
  int32_t count = 1;
  if (row->gaps || table->suspects.count || table->scan.id_place != NOWHERE) return count;
  while (count < most && !row[count].gaps && row[count].start == row[count - 1].end) count++;
  return count;
}

/* Takes the rows that threads have read, and reads the lines between them. A scanned line that turns out to
 * lie inside a quoted cell is passed over. */
static bool take_piece(struct table *table, const struct scan_piece *piece) {
  struct lines *lines = table->lines;
  for (int32_t index = 0, count = 0; index < piece->count; index += count) {
    count = 1;
    const struct scanned_row *row = &piece->room.rows[index];
    if (lines->cursor < row->start && !read_up_to(table, row->start)) return false;
    if (lines->cursor > row->start) continue;
    count = run_from(table, row, piece->count - index);
    table->place.number = lines->number;
    lines->number += count;
    lines->cursor = row[count - 1].end;
    table->draft->row = piece->room.values + (ptrdiff_t)index * table->scan.slots;
    bool kept = !row->gaps || draft_admits_gaps(table->draft, &table->place, table->error);
    if (kept) keep_rows(table, count, row->id);
    table->draft->row = table->row;
    if (failed(table->error)) return false;
  }
  return read_up_to(table, piece->end);
}

static void exchange_rooms(struct scan_piece *one, struct scan_piece *other) {
  struct scan_room room = one->room;
  one->room = other->room;
  other->room = room;
}

/* How far the threads are with the pieces. */
struct progress {
  atomic_bool scanned[SCAN_PIECES];
  atomic_int taken;
  atomic_flag taking;
};

/* Takes the pieces that are next in order, scanned and whole. A thread that finds another at it leaves its
 * own to that one. */
static void take_ready(struct table *table, struct progress *progress) {
  if (atomic_flag_test_and_set(&progress->taking)) return;
  const struct scan_piece *pieces = table->scan.pieces;
  for (int next = progress->taken;
       next < SCAN_PIECES && progress->scanned[next] && pieces[next].whole && !failed(table->error);
       progress->taken = ++next)
    take_piece(table, &pieces[next]);
  atomic_flag_clear(&progress->taking);
}

/* Taking a whole piece changes nothing that scanning reads, so it goes on beside the scanning of later ones,
 * as does reading the file. */
static void read_pieces(struct table *table) {
  struct scan *scan = &table->scan;
  struct progress progress = {.taking = ATOMIC_FLAG_INIT};
  scan_divide(scan, table->lines->cursor, table->lines->end);
#pragma omp parallel num_threads(scan->deserved)
  {
    int own[SCAN_PIECES];
    int oldest = 0;
    int count = 0;
#pragma omp for schedule(dynamic) nowait
    for (int index = -1; index < SCAN_PIECES; index++) {
      if (index < 0) {
        lines_read_ahead(table->lines);
        continue;
      }
      /* The room of a piece that this thread has scanned is still in its cache. */
      if (oldest < count && own[oldest] < progress.taken)
        exchange_rooms(&scan->pieces[own[oldest++]], &scan->pieces[index]);
      own[count++] = index;
      scan_piece(scan, omp_get_thread_num(), &scan->pieces[index]);
      progress.scanned[index] = true;
      take_ready(table, &progress);
    }
  }
  for (int next = progress.taken;
       next < SCAN_PIECES && !failed(table->error) && take_piece(table, &scan->pieces[next]);)
    next++;
}

static bool read_rows(struct table *table) {
  struct lines *lines = table->lines;
  table->first_line = lines->number;
  while (!failed(table->error) && (lines->cursor < lines->end || lines_extend(lines, table->error)))
    read_pieces(table);
  return !failed(table->error);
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
  suspects_list(&table->suspects, draft, pool, table->error);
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
  for (int32_t slot = ROLE_COUNT; slot < ROLE_COUNT + plan->count; slot++)
    scan->columns[scan->count++] = (struct scan_column){.field = draft->fields[slot], .slot = slot};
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
  if (!bind(&table) || !read_rows(&table)) return false;
  /* Losing most rows is the graver fault, and is reported later. */
  return draft->dropped > draft->rows || suspects_judge(&table.suspects, draft, table.place.path, error);
}
