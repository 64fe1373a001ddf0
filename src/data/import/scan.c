#include "data/import/scan.h"

#include "base/numbers.h"

#include <math.h>
#include <string.h>

enum { PIECE_BYTES = 72 * KILOBYTE, MEMORY_SLOTS = 2 * KILOBYTE };

bool scan_open(struct scan *scan, const struct dialect *dialect, int32_t width, int32_t slots, int64_t bytes,
               int threads, struct pool *pool, lockstep_error *error) {
  /* A cell and its separator nearly always take 2 bytes. */
  *scan = (struct scan){.dialect = dialect,
                        .threads = (int)least(threads, SCAN_PIECES),
                        .slots = slots,
                        .id_place = NOWHERE,
                        .capacity = (int32_t)least(bytes, PIECE_BYTES) / (2 * width) + 1,
                        .columns = pool_array(pool, struct scan_column, slots, error)};
  double *values = pool_array(pool, double, (int64_t)SCAN_PIECES * scan->capacity * slots, error);
  for (struct scan_piece *piece = scan->pieces; values && piece < scan->pieces + SCAN_PIECES; piece++) {
    piece->rows = pool_array(pool, struct scanned_row, scan->capacity, error);
    piece->values = values + (piece - scan->pieces) * scan->capacity * slots;
  }
  for (struct scanner *scanner = scan->scanners; scanner < scan->scanners + scan->threads; scanner++) {
    scanner->ends = pool_array(pool, int32_t, width + 66, error);
    if (scanner->ends) scanner->ends[0] = -1;
    scanner->numerals = pool_array(pool, struct numeral, slots + 1, error);
    scanner->memory = pool_array(pool, struct remembered, MEMORY_SLOTS, error);
    record_open(&scanner->record, width, dialect->mark, pool, error);
  }
  return !failed(error);
}

/* Bit i is set if text[i] is the letter, for the first 64 bytes or up to `end`. */
static inline uint64_t letter_bits(const char *text, const char *end, char letter) {
  uint64_t bits = 0;
  for (int done = 0; done < 64; done += 16)
    bits |= (uint64_t)equal_bits(sixteen_bytes(text + done), letter) << done;
  return end - text < 64 ? bits & ~(UINT64_MAX << (end - text)) : bits;
}

/* The offset of each cell's end, if the separators cut the line to the table's width. With the ends known,
 * the processor reads several cells at once, where otherwise each waits for the one before. */
static bool find_ends(const char *line, const char *end, char separator, int32_t width, int32_t *ends) {
  int64_t count = 0;
  for (const char *text = line; text < end && count < width; text += 64)
    for (uint64_t bits = letter_bits(text, end, separator); bits; bits &= bits - 1)
      ends[count++] = (int32_t)(text - line) + __builtin_ctzll(bits);
  ends[count] = (int32_t)(end - line);
  return count == width - 1;
}

/* Whether every quote is the first or the last byte of a cell that has both. */
static bool quotes_enclose_cells(const char *line, int32_t width, const int32_t *ends) {
  int64_t quotes = 0;
  for (int32_t index = 0; index < ends[width - 1]; index++) quotes += line[index] == '"';
  for (int32_t place = 0; place < width; place++)
    if (line[ends[place - 1] + 1] == '"' && line[ends[place] - 1] == '"' && ends[place] - ends[place - 1] > 2)
      quotes -= 2;
  return !quotes;
}

/* Where any run of blanks separates cells, the line must have only single spaces between them. */
static bool spaced_singly(const char *line, int32_t width, const int32_t *ends) {
  uint8_t odd = 0;
  for (int32_t index = 0; index < ends[width - 1]; index++)
    odd |= ((uint8_t)line[index] < ' ') | (line[index] == '"');
  for (int32_t place = 0; place < width; place++) odd |= ends[place] - ends[place - 1] == 1;
  return !odd;
}

/* A level's code never changes, and a table has few that are common. */
static inline int32_t find_level(struct remembered *memory, const struct scan_column *column,
                                 const char *text, const char *end) {
  int64_t length = end - text;
  if ((uint64_t)length - 1 >= 15) return levels_find(column->field->levels, cell_between(text, end));
  halves key = (halves)(sixteen_bytes(end - 16) & last_bytes(length)) | (halves){(uint64_t)length};
  uint64_t hash =
      (key[0] * 0xD6E8FEB86659FD93 + (key[1] ^ key[1] >> 29) + (uint64_t)column->slot) * 0x9E3779B97F4A7C15;
  struct remembered *entry = &memory[hash / (UINT64_MAX / MEMORY_SLOTS + 1)];
  if (entry->text[0] == key[0] && entry->text[1] == key[1] && entry->slot == column->slot) return entry->code;
  int32_t code = levels_find(column->field->levels, cell_between(text, end));
  if (code != NO_WORD) *entry = (struct remembered){key, column->slot, code};
  return code;
}

/* A line in which every separator ends a cell. */
struct cut_line {
  const char *text;
  const int32_t *ends;
  char mark;
  struct remembered *memory;
  int32_t gaps;
};

/* Inlined, each of these two would take the registers of the commoner case that calls it. */
__attribute__((noinline)) static bool scan_rare(struct cut_line *line, const struct scan_column *column,
                                                const char *text, const char *end, double *value) {
  bool numeric = column->content == CONTENT_NUMBERS;
  if (column->content == CONTENT_WORDS && (*value = find_level(line->memory, column, text, end)) >= 0)
    return true;
  struct cell cell = cell_between(text, end);
  if (numeric && cell_number(cell, line->mark, value)) return !isinf(*value);
  *value = NAN;
  line->gaps++;
  return cell_missing(cell);
}

__attribute__((noinline)) static bool scan_long(struct cut_line *line, const struct scan_column *column,
                                                const char *text, const char *end, double *value) {
  return numeral_read_long(text, end, line->mark, value) || scan_rare(line, column, text, end, value);
}

/* `quoted` is a constant. */
PORTABLE bool scan_cells(const struct scan *scan, struct cut_line *line, bool quoted,
                         struct numeral *numerals, double *values) {
  const char *start = line->text;
  const int32_t *ends = line->ends;
  char mark = line->mark;
  struct numeral *numeral = numerals;
  for (const struct scan_column *column = scan->columns, *last = column + scan->count; column < last;
       column++) {
    const char *text = start + ends[column->place - 1] + 1;
    int quote = quoted && *text == '"';
    const char *end = start + ends[column->place] - quote;
    text += quote;
    if (__builtin_expect(column->content == CONTENT_NUMBERS && numeral_spell(text, end, mark, numeral), true))
      numeral++->value = &values[column->slot];
    else if (!(column->content == CONTENT_NUMBERS ? scan_long : scan_rare)(line, column, text, end,
                                                                           &values[column->slot]))
      return false;
  }
  numerals_evaluate(numerals, numeral - numerals);
  return true;
}

static bool scan_simple(const struct scan *scan, const struct scanner *scanner, struct scanned_row *row,
                        double *values) {
  const char *text = row->start;
  int32_t *ends = scanner->ends + 1;
  int32_t width = scanner->record.capacity;
  if (*text == '#' || !find_ends(text, row->end - 1, scan->dialect->separator, width, ends)) return false;
  if (scan->dialect->separator == ' ' && !spaced_singly(text, width, ends)) return false;
  struct cut_line line = {text, ends, scan->dialect->mark, scanner->memory, .gaps = 0};
  if (memchr(text, '"', (size_t)(row->end - text))
          ? !quotes_enclose_cells(text, width, ends) ||
                !scan_cells(scan, &line, true, scanner->numerals, values)
          : !scan_cells(scan, &line, false, scanner->numerals, values))
    return false;
  if (scan->id_place != NOWHERE) {
    const char *id = text + ends[scan->id_place - 1] + 1;
    row->id = cell_between(id + (*id == '"'), text + ends[scan->id_place] - (*id == '"'));
  }
  row->gaps = line.gaps;
  return line.gaps < scan->count; /* or it may be an empty row */
}

static bool scan_any(const struct scan *scan, struct record *record, struct scanned_row *row,
                     double *values) {
  if (!record_split(record, row->start, row->end, scan->dialect->separator) ||
      dialect_ignores(scan->dialect, record, row->start) || !record_fits(record))
    return false;
  row->gaps = false;
  for (const struct scan_column *column = scan->columns; column < scan->columns + scan->count; column++) {
    const struct field *field = column->field;
    double value = record->numbers[field->place];
    if (field->levels) {
      int32_t code = levels_find(field->levels, record->cells[field->place]);
      value = code == NO_WORD ? NAN : (double)code;
    }
    if (!isfinite(value) || field->content == CONTENT_NONE) {
      if (!cell_missing(record->cells[field->place])) return false;
      row->gaps = true;
    }
    values[column->slot] = value;
  }
  if (scan->id_place != NOWHERE) row->id = record->cells[scan->id_place];
  return true;
}

static const char *after_line(const char *text, const char *end) {
  return (const char *)memchr(text, '\n', (size_t)(end - text)) + 1;
}

void scan_piece(const struct scan *scan, int thread, struct scan_piece *piece) {
  const struct scanner *scanner = &scan->scanners[thread];
  struct record record = scanner->record;
  int32_t count = 0;
  const char *covered = piece->start;
  for (const char *text = piece->start, *next; text < piece->end && count < scan->capacity; text = next) {
    next = after_line(text, piece->end);
    struct scanned_row *row = &piece->rows[count];
    double *values = piece->values + (ptrdiff_t)count * scan->slots;
    *row = (struct scanned_row){.start = text, .end = next};
    if (!scan_simple(scan, scanner, row, values) && !scan_any(scan, &record, row, values)) continue;
    count++;
    if (covered == text) covered = next;
  }
  piece->count = count;
  piece->whole = covered == piece->end;
}

void scan_divide(struct scan *scan, const char *text, const char *end) {
  for (struct scan_column *column = scan->columns; column < scan->columns + scan->count; column++) {
    column->place = column->field->place;
    column->content = column->field->content;
  }
  /* Most levels come in the first lines, and scanning is of no use until they are known. */
  scan->piece_bytes = clamp(8 * scan->piece_bytes, PIECE_BYTES / 512, PIECE_BYTES);
  int64_t bytes = least(divide_up(end - text, SCAN_PIECES), scan->piece_bytes);
  for (struct scan_piece *piece = scan->pieces; piece < scan->pieces + SCAN_PIECES; piece++) {
    piece->start = text;
    piece->end = text = end - text > bytes ? after_line(text + bytes - 1, end) : end;
  }
  scan->deserved = bytes > PIECE_BYTES / 8 ? scan->threads : 1;
}
