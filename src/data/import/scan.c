#include "data/import/scan.h"

#include "base/numbers.h"

#include <math.h>
#include <string.h>

enum { PIECE_BYTES = 144 << 10 };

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
    piece->ends = pool_array(pool, int32_t, width + 66, error);
    if (piece->ends) piece->ends[0] = -1;
    record_open(&piece->record, width, dialect->mark, pool, error);
  }
  return !failed(error);
}

/* Bit i is set if text[i] is the separator, for the first 64 bytes or up to `end`. */
static inline uint64_t separator_bits(const char *text, const char *end, char separator) {
  const uint64_t LOW = 0x7F7F7F7F7F7F7F7F;
  uint64_t bits = 0;
  int count = (int)least(64, end - text);
  int done = 0;
  for (; done + 8 <= count; done += 8) {
    uint64_t word = eight_bytes(text + done) ^ (unsigned char)separator * (uint64_t)0x0101010101010101;
    uint64_t zeros = ~(((word & LOW) + LOW) | word | LOW);
    bits |= (zeros * 0x0002040810204081) >> 56 << done;
  }
  for (; done < count; done++) bits |= (uint64_t)(text[done] == separator) << done;
  return bits;
}

/* The offset of each cell's end in a line with no quotes, if it has the table's width. With the ends known,
 * the processor reads several cells at once, where otherwise each waits for the one before. */
static bool find_ends(const char *line, const char *end, char separator, int32_t width, int32_t *ends) {
  int32_t count = 0;
  for (const char *text = line; text < end && count < width; text += 64)
    for (uint64_t bits = separator_bits(text, end, separator); bits; bits &= bits - 1)
      ends[count++] = (int32_t)(text - line) + __builtin_ctzll(bits);
  ends[count] = (int32_t)(end - line);
  return count == width - 1;
}

/* The quick way, for a line of bare numbers and of levels as they are known. */
static bool scan_bare(const struct scan *scan, const struct scan_piece *piece, struct scanned_row *row,
                      double *restrict values) {
  const char *line = row->start;
  char separator = scan->dialect->separator;
  char mark = scan->dialect->mark;
  int32_t *ends = piece->ends + 1;
  if (*line == '#' || memchr(line, '"', (size_t)(row->end - line)) ||
      !find_ends(line, row->end - 1, separator, piece->record.capacity, ends))
    return false;
  const struct scan_column *last = scan->columns + scan->count;
  for (const struct scan_column *column = scan->columns; column < last; column++) {
    const char *text = line + ends[column->place - 1] + 1;
    const char *end = line + ends[column->place];
    double *value = &values[column->slot];
    if (column->content == CONTENT_NUMBERS) {
      if (!decimal_read_short(text, end, mark, value) &&
          (decimal_read(text, piece->end - 1, mark, value) != end || isinf(*value)))
        return false;
    } else {
      struct cell cell = cell_between(text, end);
      *value = column->content == CONTENT_WORDS ? levels_find(column->field->levels, cell) : NO_WORD;
      if (*value == NO_WORD) return false;
    }
  }
  return true;
}

static bool scan_any(const struct scan *scan, struct record *record, struct scanned_row *row,
                     double *values) {
  if (!record_split(record, row->start, row->end, scan->dialect->separator) ||
      dialect_ignores(scan->dialect, record, row->start) || !record_fits(record))
    return false;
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

void scan_piece(const struct scan *scan, struct scan_piece *piece) {
  struct record record = piece->record;
  bool bare = scan->id_place == NOWHERE && scan->dialect->separator != ' ' &&
              scan->dialect->separator != scan->dialect->mark;
  int32_t count = 0;
  const char *covered = piece->start;
  for (const char *text = piece->start, *next; text < piece->end && count < scan->capacity; text = next) {
    next = after_line(text, piece->end);
    struct scanned_row *row = &piece->rows[count];
    double *values = piece->values + (ptrdiff_t)count * scan->slots;
    *row = (struct scanned_row){.start = text, .end = next};
    if (!(bare && scan_bare(scan, piece, row, values)) && !scan_any(scan, &record, row, values)) continue;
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
  int64_t bytes = least(divide_up(end - text, SCAN_PIECES), PIECE_BYTES);
  for (struct scan_piece *piece = scan->pieces; piece < scan->pieces + SCAN_PIECES; piece++) {
    piece->start = text;
    piece->end = text = end - text > bytes ? after_line(text + bytes - 1, end) : end;
  }
  scan->deserved = bytes > PIECE_BYTES / 8 ? scan->threads : 1;
}
