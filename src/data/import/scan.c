#include "data/import/scan.h"

#include "base/numbers.h"

#include <math.h>
#include <string.h>

constexpr int PIECE_BYTES = 18 * KILOBYTE;
constexpr int MEMORY_SLOTS = 2 * KILOBYTE;

bool scan_open(struct scan *scan, const struct dialect *dialect, int32_t width, int32_t slots, int64_t bytes,
               int threads, struct pool *pool, lockstep_error *error) {
  /* A cell and its separator nearly always take 2 bytes. */
  *scan = (struct scan){.dialect = dialect,
                        .threads = (int)least(threads, MOST_SCANNERS),
                        .slots = slots,
                        .id_place = NOWHERE,
                        .capacity = (int32_t)least(bytes, PIECE_BYTES) / (2 * width) + 1,
                        .most_cells = (int32_t)least(bytes, PIECE_BYTES) + width,
                        .columns = pool_array(pool, struct scan_column, slots, error),
                        .sorted = pool_array(pool, struct scan_column, slots, error)};
  double *values = pool_array(pool, double, (int64_t)SCAN_PIECES * scan->capacity * slots, error);
  struct scanned_row *rows =
      pool_array(pool, struct scanned_row, (int64_t)SCAN_PIECES * scan->capacity, error);
  for (int64_t index = 0; index < SCAN_PIECES && !failed(error); index++)
    scan->pieces[index].room =
        (struct scan_room){rows + index * scan->capacity, values + index * scan->capacity * slots};
  for (struct scanner *scanner = scan->scanners; scanner < scan->scanners + scan->threads; scanner++) {
    scanner->ends = pool_array(pool, int32_t, scan->most_cells + 1 + 2 * 64, error);
    if (scanner->ends) scanner->ends[0] = -1;
    scanner->numerals = pool_array(pool, struct numeral, slots + 1, error);
    scanner->long_numerals = pool_array(pool, struct long_numeral, slots, error);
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

/* What a piece holds, up to its last cell that there is room for. */
struct census {
  int32_t cells, lines, quotes;
};

/* Lists the offset of each separator and line break. With the ends known, the processor reads several cells
 * at once, where otherwise each waits for the one before. */
static struct census find_ends(const struct scan *scan, const struct scan_piece *piece, int32_t *ends) {
  struct census census = {};
  const char *end = piece->end;
  for (const char *text = piece->start; text < end && census.cells < scan->most_cells; text += 64) {
    uint64_t breaks = letter_bits(text, end, '\n');
    uint64_t bits = breaks | letter_bits(text, end, scan->dialect->separator);
    uint64_t quotes = letter_bits(text, end, '"');
    int32_t offset = (int32_t)(text - piece->start);
    int32_t *next = ends + census.cells;
    census.cells += count_bits(bits);
    census.lines += count_bits(breaks);
    if (quotes) census.quotes += count_bits(quotes);
    /* In batches, which are cheaper than a mispredicted branch. */
    do {
      for (int index = 0; index < 6; index++, bits &= bits - 1)
        *next++ = offset + __builtin_ctzll(bits | (uint64_t)1 << 63);
    } while (bits);
  }
  return census;
}

/* Whether each of so many quotes is the first or the last byte of a cell that has both. */
static bool quotes_enclose(const char *text, const int32_t *ends, int32_t cells, int32_t quotes) {
  for (int32_t place = 0; quotes && place < cells; place++)
    quotes -= 2 * ((text[ends[place - 1] + 1] == '"') & (text[ends[place] - 1] == '"') &
                   (ends[place] - ends[place - 1] > 2));
  return !quotes;
}

static int32_t count_quotes(const char *text, const char *end) {
  int32_t quotes = 0;
  for (; text < end; text += 64) quotes += count_bits(letter_bits(text, end, '"'));
  return quotes;
}

/* Where any run of blanks separates cells, they must have only single spaces between them. */
static bool spaced_singly(const char *text, const int32_t *ends, int32_t cells) {
  uint8_t odd = 0;
  for (int32_t index = ends[-1] + 1; index < ends[cells - 1]; index++)
    odd |= (((uint8_t)text[index] < ' ') & (text[index] != '\n')) | (text[index] == '"');
  for (int32_t place = 0; place < cells; place++) odd |= ends[place] - ends[place - 1] == 1;
  return !odd;
}

/* A line in which every separator ends a cell. */
struct cut_line {
  const char *text;    /* of its piece */
  const int32_t *ends; /* [-1] is where the line before it ends */
  char mark;
  struct remembered *memory;
  struct long_numeral *next_long;
  int32_t gaps;
};

/* Inlined, each of these would take the registers of the commoner case that calls it. */
[[gnu::noinline]] static bool scan_rare(struct cut_line *line, const struct scan_column *column,
                                        const char *text, const char *end, double *value) {
  struct cell cell = cell_between(text, end);
  if (column->content == CONTENT_WORDS && (*value = levels_find(column->field->levels, cell)) >= 0)
    return true;
  if (column->content == CONTENT_NUMBERS && cell_number(cell, line->mark, value)) return !isinf(*value);
  *value = NAN;
  line->gaps++;
  return cell_missing(cell);
}

[[gnu::noinline]] static bool scan_long(struct cut_line *line, const struct scan_column *column,
                                        const char *text, const char *end, double *value) {
  if (!numeral_spell_long(text, end, line->mark, line->next_long))
    return scan_rare(line, column, text, end, value);
  line->next_long++->value = value;
  return true;
}

/* Whether the text is a level letter for letter: too long to mean a gap, in ASCII, and with nothing to trim.
 */
PORTABLE bool is_bare(const char *text, const char *end) {
  typedef int8_t letters [[gnu::vector_size(16)]];
  bytes16 odd = {};
  for (int64_t left = end - text; left > 0; left -= 16) {
    letters bytes = (letters)sixteen_bytes(text + left - 16);
    odd |= (bytes16)((bytes <= ' ') | (bytes == '.') | (bytes == '\'')) & last_bytes(least(left, 16));
  }
  return end - text > LONGEST_GAP_WORD && !top_bits(odd);
}

/* A level's code never changes, and a table has few that are common. */
PORTABLE bool scan_word(struct cut_line *line, const struct scan_column *column, const char *text,
                        const char *end, double *value) {
  int64_t length = end - text;
  if (column->hashed && is_bare(text, end)) {
    *value = levels_hash(column->hashed, text, (size_t)length);
    return true;
  }
  if ((uint64_t)length - 1 >= 31) return scan_rare(line, column, text, end, value);
  halves head = (halves)(sixteen_bytes(end - 32) & last_bytes(length - 16)) | (halves){(uint64_t)length};
  halves tail = (halves)(sixteen_bytes(end - 16) & last_bytes(length));
  halves both = tail + (head << 3) + (tail >> 29);
  uint64_t hash = (both[0] * 0xD6E8FEB86659FD93 + both[1] + (uint64_t)column->slot) * 0x9E3779B97F4A7C15;
  struct remembered *entry = &line->memory[hash / (UINT64_MAX / MEMORY_SLOTS + 1)];
  bytes16 changed = (bytes16)((entry->head ^ head) | (entry->tail ^ tail));
  if (equal_bits(changed, 0) == UINT16_MAX && entry->slot == column->slot) {
    *value = entry->code;
    return true;
  }
  if (!scan_rare(line, column, text, end, value)) return false;
  if (*value >= 0) *entry = (struct remembered){head, tail, *value, column->slot};
  return true;
}

struct span {
  const char *text, *end;
};

PORTABLE struct span cell_span(const char *start, const int32_t *ends, int32_t place, bool quoted) {
  const char *text = start + ends[place - 1] + 1;
  int quote = quoted && *text == '"';
  return (struct span){text + quote, start + ends[place] - quote};
}

/* `quoted` is a constant. */
PORTABLE bool scan_cells(const struct scan *scan, struct cut_line *line, bool quoted,
                         struct numeral *numerals, double *values) {
  const char *start = line->text;
  const int32_t *ends = line->ends;
  char mark = line->mark;
  struct numeral *numeral = numerals;
  const struct scan_column *column = scan->sorted;
  for (const struct scan_column *last = scan->sorted + scan->numeric; column < last; column++) {
    struct span cell = cell_span(start, ends, column->place, quoted);
    if (__builtin_expect(numeral_spell(cell.text, cell.end, mark, numeral), true))
      numeral++->value = &values[column->slot];
    else if (!scan_long(line, column, cell.text, cell.end, &values[column->slot]))
      return false;
  }
  numerals_evaluate(numerals, numeral - numerals);
  for (const struct scan_column *last = scan->sorted + scan->count; column < last; column++) {
    struct span cell = cell_span(start, ends, column->place, quoted);
    if (!scan_word(line, column, cell.text, cell.end, &values[column->slot])) return false;
  }
  return true;
}

/* `quoted` and `checked` are the whole piece's: it has quotes, and every separator in it ends a cell. */
static bool scan_simple(const struct scan *scan, const struct scanner *scanner, struct cut_line *line,
                        bool quoted, bool checked, struct scanned_row *row, double *values) {
  int32_t width = scanner->record.capacity;
  if (*row->start == '#') return false;
  if (!checked && !(scan->dialect->separator == ' '
                        ? spaced_singly(line->text, line->ends, width)
                        : quotes_enclose(line->text, line->ends, width, count_quotes(row->start, row->end))))
    return false;
  line->gaps = 0;
  line->next_long = scanner->long_numerals;
  if (quoted ? !scan_cells(scan, line, true, scanner->numerals, values)
             : !scan_cells(scan, line, false, scanner->numerals, values))
    return false;
  if (line->next_long > scanner->long_numerals)
    long_numerals_evaluate(scanner->long_numerals, line->next_long - scanner->long_numerals);
  if (scan->id_place != NOWHERE) {
    struct span id = cell_span(line->text, line->ends, scan->id_place, true);
    row->id = cell_between(id.text, id.end);
  }
  row->gaps = line->gaps;
  return line->gaps < scan->count; /* or it may be an empty row */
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

/* Whether every line has the table's width. */
static bool is_regular(const char *text, const int32_t *ends, struct census census, int32_t width) {
  bool regular = (int64_t)census.lines * width == census.cells;
  for (int32_t cell = width - 1; regular && cell < census.cells; cell += width)
    regular = text[ends[cell]] == '\n';
  return regular;
}

void scan_piece(const struct scan *scan, int thread, struct scan_piece *piece) {
  const struct scanner *scanner = &scan->scanners[thread];
  struct record record = scanner->record;
  const char *text = piece->start;
  struct census census = find_ends(scan, piece, scanner->ends + 1);
  struct cut_line line = {text, scanner->ends + 1, scan->dialect->mark, scanner->memory, .gaps = 0};
  bool regular = is_regular(text, line.ends, census, record.capacity);
  bool checked = scan->dialect->separator == ' '
                     ? spaced_singly(text, line.ends, census.cells)
                     : quotes_enclose(text, line.ends, census.cells, census.quotes);
  int32_t count = 0;
  const char *covered = text;
  for (int32_t lines = 0, cells = 0; lines < census.lines && count < scan->capacity;
       lines++, line.ends += cells) {
    for (cells = regular ? record.capacity : 1; text[line.ends[cells - 1]] != '\n';) cells++;
    struct scanned_row *row = &piece->room.rows[count];
    double *values = piece->room.values + (ptrdiff_t)count * scan->slots;
    *row = (struct scanned_row){.start = text + line.ends[-1] + 1, .end = text + line.ends[cells - 1] + 1};
    if (!(cells == record.capacity &&
          scan_simple(scan, scanner, &line, census.quotes, checked, row, values)) &&
        !scan_any(scan, &record, row, values))
      continue;
    count++;
    if (covered == row->start) covered = row->end;
  }
  piece->count = count;
  piece->whole = covered == piece->end;
}

/* Columns of numbers come first. */
static void sort_columns(struct scan *scan) {
  struct scan_column *next = scan->sorted;
  for (int words = false; words <= true; words++) {
    scan->numeric = (int32_t)(next - scan->sorted);
    for (const struct scan_column *column = scan->columns; column < scan->columns + scan->count; column++) {
      struct field *field = column->field;
      if ((field->content != CONTENT_NUMBERS) != words) continue;
      *next++ =
          (struct scan_column){field, column->slot, field->place, field->content,
                               field->levels && levels_take_any(field->levels) ? field->levels : nullptr};
    }
  }
}

void scan_divide(struct scan *scan, const char *text, const char *end) {
  sort_columns(scan);
  /* Most levels come in the first lines, and scanning is of no use until they are known. */
  scan->piece_bytes = clamp(8 * scan->piece_bytes, 1 + PIECE_BYTES / 512, PIECE_BYTES);
  int64_t bytes = least(divide_up(end - text, SCAN_PIECES), scan->piece_bytes);
  for (struct scan_piece *piece = scan->pieces; piece < scan->pieces + SCAN_PIECES; piece++) {
    piece->start = text;
    piece->end = text = end - text > bytes ? after_line(text + bytes - 1, end) : end;
  }
  scan->deserved = bytes > PIECE_BYTES / 8 ? scan->threads : 1;
}
