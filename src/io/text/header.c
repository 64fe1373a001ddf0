/* The data begin at the first row that is mostly numbers where the table has numbers; full rows just above it
 * head the table, and all before them is a title. */
#include "io/text/sample.h"

#include "base/numbers.h"

#include <stdlib.h>
#include <string.h>

/* What one record holds in the columns of numbers. */
struct tally {
  int numbers, words;
  bool ascending; /* as years or wavelengths in a header are */
  bool counting;  /* 0, 1, 2, ..., as pandas names columns */
};

static struct tally tally(struct sample *sample, int index) {
  const struct cell *cells = cells_of(sample, &sample->record, index);
  bool aligned = sample->record.count == sample->dialect->width;
  struct tally tally = {.ascending = true, .counting = true};
  double previous = 0;
  for (int32_t column = 0; column < least(sample->record.count, sample->dialect->width); column++) {
    if (aligned && sample->dialect->contents[column] != CONTENT_NUMBERS) continue;
    enum content content = content_of(cells[column]);
    tally.words += content == CONTENT_WORDS;
    if (content != CONTENT_NUMBERS) continue;
    double value = 0;
    bool plain = cell_number(cells[column], '.', &value);
    tally.ascending &= plain && (!tally.numbers || value > previous);
    tally.counting &=
        plain && value == tally.numbers && !memchr(cells[column].text, '.', (size_t)cells[column].length);
    tally.numbers++;
    previous = value;
  }
  return tally;
}

static bool is_full(const struct sample *sample, int index) {
  return is_row(sample, index) && 2 * sample->records[index].filled > sample->dialect->width;
}

/* A row of another width that is mostly numbers is faulty data, not a title. */
static bool is_data(struct sample *sample, int index) {
  if (is_comment(sample, index)) return false;
  struct tally found = tally(sample, index);
  const struct sampled *record = &sample->records[index];
  if (record->count != sample->dialect->width)
    return found.numbers > 3 * found.words && content_of(sample->record.cells[0]) != CONTENT_WORDS;
  return found.numbers > found.words;
}

/* The first record of the table: its header, or its first row. */
static int find_top(struct sample *sample) {
  int top = 0;
  while (top < sample->count && !is_data(sample, top)) top++;
  if (top == sample->count)
    for (top = 0; top < sample->count && !is_full(sample, top);) top++;
  if (top == sample->count) return 0;
  /* A sparse row is taken for a title only when no full row stands above it. */
  for (int index = top - 1; index >= 0 && (is_row(sample, index) || is_comment(sample, index)); index--)
    if (is_full(sample, index)) top = index;
  return top;
}

/* A column's name is hardly ever one of its values, though the whole header may come again. */
static bool recurs(struct sample *sample, int top) {
  const struct cell *names = cells_of(sample, &sample->other, top);
  for (int index = top + 1; index < sample->count; index++) {
    if (!is_row(sample, index)) continue;
    const struct cell *cells = cells_of(sample, &sample->record, index);
    int32_t same = 0;
    for (int32_t column = 0; column < sample->dialect->width; column++)
      same += names[column].length && same_cell(names[column], cells[column]);
    if (same && (same < sample->dialect->width || same == 1)) return true;
  }
  return false;
}

static bool holds_known_name(struct sample *sample, int top, const char *const *known, int known_count) {
  const struct cell *cells = cells_of(sample, &sample->record, top);
  for (int32_t column = 0; column < sample->dialect->width; column++)
    for (int index = 0; index < known_count && content_of(cells[column]) == CONTENT_WORDS; index++)
      if (same_cell(cells[column],
                    (struct cell){.text = known[index], .length = (int32_t)strlen(known[index])}))
        return true;
  return false;
}

/* Whether most of a record's numbers lie further from those below them than the latter spread. */
static bool stands_apart(struct sample *sample, int top) {
  constexpr int ENOUGH_ROWS = 8;
  constexpr int COLUMNS = 16;
  int32_t width = (int32_t)least(sample->dialect->width, COLUMNS);
  struct {
    double first, low, high;
    int count;
  } spans[COLUMNS] = {};
  for (int index = top; index < sample->count; index++) {
    if (!is_row(sample, index)) continue;
    const struct cell *cells = cells_of(sample, &sample->record, index);
    for (int32_t column = 0; column < width; column++) {
      auto span = &spans[column];
      double value = 0;
      if (!cell_number(cells[column], '.', &value) && !cell_number(cells[column], ',', &value)) continue;
      if (index == top) {
        span->first = value;
        continue;
      }
      if (!span->count || value < span->low) span->low = value;
      if (!span->count || value > span->high) span->high = value;
      span->count++;
    }
  }
  int lead = 0;
  for (auto span = spans; span < spans + width; span++) {
    double spread = span->high - span->low;
    if (span->count >= ENOUGH_ROWS)
      lead += span->first > span->high + spread || span->first < span->low - spread ? 1 : -1;
  }
  return lead > 0;
}

static bool is_header(struct sample *sample, int top, const char *const *known, int known_count) {
  if (!is_row(sample, top)) return false;
  if (holds_known_name(sample, top, known, known_count)) return true;
  struct tally found = tally(sample, top);
  if (found.words > found.numbers || (found.words && found.ascending)) return true;
  if (!found.numbers) return !recurs(sample, top);
  bool counts = found.numbers >= 3 && found.counting;
  bool graded = found.numbers >= 2 && found.ascending && stands_apart(sample, top);
  if (!counts && !graded) return false;
  return !cells_of(sample, &sample->record, top)[0].length ||
         refuse(sample->error, AT_LINE " %s and could be names or data; give --header yes or no",
                sample->lines->input->name, sample->records[top].line,
                counts ? "counts 0, 1, 2, ..." : "holds rising numbers unlike those below it,");
}

/* Cell `column + shift` names each column. */
static bool take_names(struct sample *sample, int index, int shift) {
  struct dialect *dialect = sample->dialect;
  struct pool *pool = &sample->lines->input->pool;
  const struct cell *cells = cells_of(sample, &sample->record, index);
  dialect->names = pool_array(pool, char *, dialect->width, sample->error);
  for (int32_t column = 0; !failed(sample->error) && column < dialect->width; column++) {
    int32_t place = column + shift;
    char *name = cell_text(place >= 0 && place < sample->record.count ? cells[place] : (struct cell){});
    if (!name)
      return refuse(sample->error, AT_LINE NOT_UTF8, sample->lines->input->name, sample->records[index].line);
    size_t mark = place == 0 && name[0] == '#' && name[1] ? 1 + (name[1] == ' ') : 0;
    dialect->names[column] = pool_text(pool, name + mark, sample->error);
    free(name);
  }
  return !failed(sample->error);
}

/* Whether the first cells from record `first` on count 0, 1, 2, ... or 1, 2, 3, ... */
static bool rows_are_numbered(struct sample *sample, int first) {
  constexpr int ENOUGH = 8;
  double start = 0;
  double number = 0;
  if (sample->count - first < ENOUGH) return false;
  for (int index = 0; index < ENOUGH; index++)
    if (!cell_number(*cells_of(sample, &sample->other, first + index), '.', index ? &number : &start) ||
        (index && number != start + index))
      return false;
  return start == 0 || start == 1;
}

/* A line above the data that does not have the table's width, or is a comment, can still be its header. */
static bool take_odd_header(struct sample *sample, int index) {
  const struct sampled *line = &sample->records[index];
  int32_t width = sample->dialect->width;
  const struct cell *cells = cells_of(sample, &sample->record, index);
  struct tally found = tally(sample, index);
  if (found.numbers < found.words) {
    bool tagged =
        cells[0].length && strchr("#:", cells[0].text[cells[0].length - 1]); /* "# x y", "Data: y x" */
    if (line->count == width + 1 && (tagged || !cells[width].length))
      return take_names(sample, index, tagged);
    if (line->count == width) return !tagged && line->filled == width && take_names(sample, index, 0);
    /* Either every row ends with a separator, or as in R the rows have names and the header none for them. */
    bool trailing = sample->dialect->contents[width - 1] == CONTENT_NONE;
    bool row_names = sample->dialect->contents[0] == CONTENT_WORDS || line[1].text[0] == '"' ||
                     rows_are_numbered(sample, index + 1);
    if (line->count == width - 1 && line->filled > 1 && !is_comment(sample, index) && (trailing || row_names))
      return take_names(sample, index, trailing ? 0 : -1);
  }
  bool apart = line->line + 1 < line[1].line && (sample->dialect->separator == ' ' || found.numbers);
  if (is_comment(sample, index) || line->filled < 2 || line->count == width || apart) return false;
  return refuse(sample->error,
                AT_LINE " has %d cells, but the rows below have %d. If it is a title, give --skip %" PRId64
                        "; if cells hold the separator (as decimal commas can), quote them",
                sample->lines->input->name, line->line, line->count, width, line->line);
}

int sample_find_data(struct sample *sample, const lockstep_options *options, const char *const *known,
                     int known_count) {
  int top = options->skip ? 0 : find_top(sample);
  sample->dialect->title_lines = top;
  if (options->header == LOCKSTEP_HEADER_NO) return top;
  if (is_header(sample, top, known, known_count)) return top + take_names(sample, top, 0);
  if (options->header == LOCKSTEP_HEADER_YES) error_clear(sample->error);
  if (!is_row(sample, top) && top + 1 < sample->count && !is_data(sample, top)) top++;
  if (top > 0 && !failed(sample->error) && take_odd_header(sample, top - 1)) {
    sample->dialect->title_lines = top - 1;
    return top;
  }
  return options->header == LOCKSTEP_HEADER_YES ? top + take_names(sample, top, 0) : top;
}
