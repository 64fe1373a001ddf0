#include "io/text/libsvm.h"

#include "io/text/cell.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

constexpr int JUDGED_LINES = 200;

static bool ends_word(char letter) { return (unsigned char)letter <= ' ' || letter == '#'; }
static bool ends_row(char letter) { return letter == '\n' || letter == '#'; }

static const char *next_word(const char *text) {
  while (is_blank(*text)) text++;
  return text;
}

static struct cell word_at(const char *text) {
  int32_t length = 0;
  while (!ends_word(text[length])) length++;
  return (struct cell){.text = text, .length = length};
}

static const char *next_line(const struct lines *lines, const char *text) {
  return (const char *)memchr(text, '\n', (size_t)(lines->end - text)) + 1;
}

static bool is_query(const char *text) { return !strncmp(text, "qid:", 4); }

static bool is_entry(const char *text) {
  const char *colon = text + strspn(text, "0123456789");
  double value = 0;
  return colon > text && *colon == ':' && cell_number(word_at(colon + 1), '.', &value);
}

/* 1 for a line with entries, 0 for one with only a label or a comment, and -1 for any other. */
static int judge_line(const char *line) {
  struct cell first = word_at(next_word(line));
  const char *second = next_word(first.text + first.length);
  const char *third = next_word(second + word_at(second).length);
  double label = 0;
  bool numeric = cell_number(first, '.', &label);
  if (ends_row(*second) && (numeric || !first.length)) return 0;
  if (is_entry(first.text)) return ends_row(*second) || is_entry(second) ? 1 : -1;
  if (!is_entry(second) && !is_query(second)) return -1;
  /* A table's row can end with a date and a time of day. */
  return is_entry(third) ||
                 (numeric && (ends_row(*third) || memchr(third, ':', (size_t)word_at(third).length)))
             ? 1
             : -1;
}

int libsvm_evidence(const struct lines *lines) {
  int lead = 0;
  int count = 0;
  for (const char *line = lines->cursor; count < JUDGED_LINES && line < lines->end;
       line = next_line(lines, line)) {
    int vote = judge_line(line);
    lead += vote;
    count += vote != 0;
  }
  return count && !lead ? 1 : lead;
}

/* An entry takes at least 4 bytes of its line. */
static bool make_room(struct libsvm_row *row, ptrdiff_t line_bytes, lockstep_error *error) {
  if (row->capacity > line_bytes / 4) return true;
  pool_free(&row->pool);
  row->capacity = (int32_t)(line_bytes / 2 + 1);
  row->indices = pool_array(&row->pool, int32_t, row->capacity, error);
  row->values = pool_array(&row->pool, double, row->capacity, error);
  return !failed(error);
}

struct entry {
  int32_t index;
  double value;
};

static int compare_entries(const void *first, const void *second) {
  return ((const struct entry *)first)->index - ((const struct entry *)second)->index;
}

static bool sort_entries(const struct lines *lines, struct libsvm_row *row, lockstep_error *error) {
  struct entry *entries = malloc((size_t)row->count * sizeof *entries);
  if (!entries) return fail(error, "out of memory");
  for (int32_t place = 0; place < row->count; place++)
    entries[place] = (struct entry){row->indices[place], row->values[place]};
  qsort(entries, (size_t)row->count, sizeof *entries, compare_entries);
  for (int32_t place = 0; place < row->count; place++) {
    row->indices[place] = entries[place].index;
    row->values[place] = entries[place].value;
    if (place && row->indices[place] == row->indices[place - 1])
      (void)refuse(error, AT_LINE ": index %d occurs twice", LINE_OF(lines), row->indices[place]);
  }
  free(entries);
  return !failed(error);
}

static bool read_entries(const struct lines *lines, const char *text, struct libsvm_row *row,
                         lockstep_error *error) {
  bool ascending = true;
  int64_t previous = -1;
  int32_t count = 0;
  for (; !ends_row(*text); count++) {
    const char *cursor = text;
    int64_t index = 0;
    for (; is_digit(*cursor) && index < INT32_MAX; cursor++) index = 10 * index + (*cursor - '0');
    if (index >= INT32_MAX)
      return refuse(error, AT_LINE ": the index of \"%s\" is past the limit of %d", LINE_OF(lines),
                    cell_excerpt(word_at(text)).text, INT32_MAX - 1);
    double value = 0;
    cursor = cursor > text && *cursor == ':' ? decimal_read(cursor + 1, lines->end, '.', &value) : nullptr;
    if (!cursor || !ends_word(*cursor) || isinf(value))
      return refuse(error, AT_LINE ": \"%s\" is not INDEX:VALUE with a finite value", LINE_OF(lines),
                    cell_excerpt(word_at(text)).text);
    row->indices[count] = (int32_t)index;
    row->values[count] = value;
    ascending &= index > previous;
    previous = index;
    text = next_word(cursor);
  }
  row->count = count;
  return ascending || sort_entries(lines, row, error);
}

static bool read_row(const struct lines *lines, const char *text, struct libsvm_row *row,
                     lockstep_error *error) {
  struct cell label = word_at(text);
  row->line = lines->number;
  row->labelled = !memchr(text, ':', (size_t)label.length);
  if (row->labelled && (!cell_number(label, '.', &row->label) || isinf(row->label)))
    return refuse(error, AT_LINE ": the label \"%s\" is not %s", LINE_OF(lines), cell_excerpt(label).text,
                  memchr(text, ',', (size_t)label.length) ? "one number; a row can have only one label"
                                                          : "a finite number");
  if (row->labelled) text = next_word(text + label.length);
  if (is_query(text)) text = next_word(text + word_at(text).length);
  return read_entries(lines, text, row, error);
}

bool libsvm_read(struct lines *lines, struct libsvm_row *row, lockstep_error *error) {
  bool found = false;
  while (!found && (lines->cursor < lines->end || lines_extend(lines, error))) {
    const char *text = next_word(lines->cursor);
    lines->cursor = next_line(lines, text);
    found = !ends_row(*text);
    if (found && !(make_room(row, lines->cursor - text, error) && read_row(lines, text, row, error)))
      return false;
    lines->number++;
  }
  return found;
}
