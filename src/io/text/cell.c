#include "io/text/cell.h"

#include "base/numbers.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <utf8proc.h>

static const char *skip_blanks(const char *text, char separator) {
  while (is_blank(*text) && (*text != separator || separator == ' ')) text++;
  return text;
}

static const char *cut_plain(struct cell *cell, const char *text, char separator) {
  const char *end = text;
  if (separator == ' ')
    while ((unsigned char)*end > ' ') end++;
  else
    while (*end != separator && *end != '\n') end++;
  *cell = cell_between(text, end);
  return end;
}

/* Quotes that do not enclose a whole cell are ordinary characters. */
static const char *cut_quoted(struct cell *cell, const char *text, const char *end, char separator,
                              int32_t *lines) {
  bool escaped = false;
  int32_t breaks = 0;
  const char *close = text + 1;
  for (; *close != '"' || close[1] == '"'; close++) {
    if (*close == '"') {
      escaped = true;
      close++;
    } else if (*close == '\n') {
      if (close + 1 == end) return nullptr;
      breaks++;
    }
  }
  const char *after = separator == ' ' ? close + 1 : skip_blanks(close + 1, separator);
  if (*after != separator && *after != '\n' && !is_blank(*after)) return cut_plain(cell, text, separator);
  *cell = cell_between(text + 1, close);
  cell->escaped = escaped;
  *lines += breaks;
  return after;
}

bool record_open(struct record *record, int32_t capacity, char mark, struct pool *pool,
                 lockstep_error *error) {
  *record = (struct record){.cells = pool_array(pool, struct cell, capacity, error),
                            .capacity = capacity,
                            .numbers = pool_array(pool, double, capacity, error),
                            .mark = mark};
  return !failed(error);
}

bool record_fits(const struct record *record) {
  if (record->count <= record->capacity) return record->count == record->capacity;
  int32_t beyond = record->filled;
  for (int32_t place = 0; place < record->capacity; place++) beyond -= record->cells[place].length > 0;
  return !beyond;
}

static void keep_cell(struct record *record, int32_t place, struct cell cell) {
  record->filled += cell.length > 0;
  if (place >= record->capacity) return;
  record->cells[place] = cell;
  if (record->numbers && (*cell.text > '9' || !cell_number(cell, record->mark, &record->numbers[place])))
    record->numbers[place] = NAN;
}

const char *record_split(struct record *record, const char *text, const char *end, char separator) {
  record->count = record->filled = 0;
  record->lines = 1;
  do {
    text = skip_blanks(text, separator);
    if (separator == ' ' && *text == '\n') return text + 1;
    struct cell cell;
    text = *text == '"' ? cut_quoted(&cell, text, end, separator, &record->lines)
                        : cut_plain(&cell, text, separator);
    if (!text) return nullptr;
    keep_cell(record, record->count++, cell);
  } while (*text++ != '\n');
  return text;
}

bool cell_missing(struct cell cell) {
  static const char WORDS[][8] = {"",     "?",    "NA",   "N/A",  "n/a",  "NaN", "nan",
                                  "-nan", "NULL", "null", "#N/A", "<NA>", "NAN", "\\N"};
  if (cell.length > LONGEST_GAP_WORD) return false;
  char word[8] = {};
  for (int32_t index = 0; index < cell.length; index++) word[index] = cell.text[index];
  for (int index = 0; index < COUNT_OF(WORDS); index++)
    if (!memcmp(word, WORDS[index], sizeof word)) return true;
  return false;
}

char *cell_text(struct cell cell) {
  char *plain = malloc((size_t)cell.length + 1);
  if (!plain) return nullptr;
  size_t length = 0;
  bool gap = false;
  bool ascii = true;
  for (int32_t index = 0; index < cell.length; index++) {
    unsigned char byte = (unsigned char)cell.text[index];
    bool no_break_space = byte == 0xC2 && index + 1 < cell.length && cell.text[index + 1] == '\xA0';
    index += no_break_space || (cell.escaped && byte == '"');
    if (byte <= ' ' || no_break_space) {
      gap = length > 0;
      continue;
    }
    if (gap) plain[length++] = ' ';
    plain[length++] = (char)byte;
    gap = false;
    ascii &= byte < 0x80;
  }
  plain[length] = '\0';
  if (ascii) return plain;
  char *composed = (char *)utf8proc_NFC((const utf8proc_uint8_t *)plain);
  free(plain);
  return composed;
}

char *text_folded(const char *text) {
  char *folded = (char *)utf8proc_NFKC_Casefold((const utf8proc_uint8_t *)text);
  for (char *letter = folded; letter && *letter; letter++) {
    if (*letter == '_') *letter = ' ';
    if (*letter == '.' && !letter[1]) *letter = '\0';
  }
  return folded;
}

bool text_starts_as_utf8(const char *text, size_t bytes) {
  const char *end = memrchr(text, '\n', bytes);
  if (end) bytes = (size_t)(end - text);
  return !memchr(text, '\0', bytes) &&
         utf8proc_decompose((const utf8proc_uint8_t *)text, (utf8proc_ssize_t)bytes, nullptr, 0, 0) >= 0;
}

struct excerpt cell_excerpt(struct cell cell) {
  struct excerpt excerpt = {};
  int32_t done = 0;
  while (done < cell.length && done < (int32_t)sizeof excerpt.text - 8) {
    utf8proc_int32_t point = 0;
    utf8proc_ssize_t bytes =
        utf8proc_iterate((const utf8proc_uint8_t *)cell.text + done, cell.length - done, &point);
    if (bytes < 1 || utf8proc_category(point) == UTF8PROC_CATEGORY_CC) {
      excerpt.text[done++] = '?';
    } else {
      memcpy(excerpt.text + done, cell.text + done, (size_t)bytes);
      done += (int32_t)bytes;
    }
  }
  if (done < cell.length) memcpy(excerpt.text + done, "...", 4);
  return excerpt;
}

struct excerpt text_excerpt(const char *text) {
  return cell_excerpt((struct cell){.text = text, .length = (int32_t)strnlen(text, sizeof(struct excerpt))});
}
