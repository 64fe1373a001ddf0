/* The separator is the one that cuts the most lines to one width. The data begin at the first row that is
 * mostly numbers where the table has numbers; full rows just above it head the table, and all before them is
 * a title. */
#include "io/text/dialect.h"

#include "base/numbers.h"

#include <stdlib.h>
#include <string.h>

constexpr int SAMPLE_RECORDS = 2000;

/* In the order of lockstep_separator. An earlier one is less likely to occur inside a cell. */
static const char SEPARATORS[] = "\t;|, ";

struct sampled {
  const char *text;
  int64_t line;
  int32_t count, filled;
};

struct sample {
  const struct lines *lines;
  struct dialect *dialect;
  int count;
  struct sampled records[SAMPLE_RECORDS + 1]; /* those that are not empty, and then where the sample ends */
  int32_t widths[SAMPLE_RECORDS];
  struct record record, other;
  lockstep_error *error;
};

static const struct cell *cells_of(struct sample *sample, struct record *record, int index) {
  record_split(record, sample->records[index].text, sample->lines->end, sample->dialect->separator);
  return record->cells;
}

/* "#N/A" and "#12" can start a row. */
static bool is_comment(const struct sample *sample, int index) {
  const struct sampled *record = &sample->records[index];
  return record->text[0] == '#' && (record->text[1] == ' ' || record->count != sample->dialect->width);
}

static bool is_row(const struct sample *sample, int index) {
  return sample->records[index].count == sample->dialect->width && !is_comment(sample, index);
}

static enum content content_of(struct cell cell) {
  double value = 0;
  if (cell_number(cell, '.', &value) || cell_number(cell, ',', &value)) return CONTENT_NUMBERS;
  return cell_missing(cell) ? CONTENT_NONE : CONTENT_WORDS;
}

static int compare_widths(const void *first, const void *second) {
  return *(const int32_t *)first - *(const int32_t *)second;
}

/* Cuts the sample with this separator, takes the commonest width (the last record's in a tie), and returns
 * how many records have it. */
static int cut(struct sample *sample, char separator) {
  struct record record = {};
  const char *text = sample->lines->cursor;
  int64_t line = sample->lines->number;
  int counted = 0;
  sample->count = 0;
  for (const char *next; sample->count < SAMPLE_RECORDS && text < sample->lines->end; text = next) {
    next = record_split(&record, text, sample->lines->end, separator);
    if (!next) break;
    if (record.filled)
      sample->records[sample->count++] = (struct sampled){text, line, record.count, record.filled};
    if (record.filled && strncmp(text, "# ", 2) != 0) sample->widths[counted++] = record.count;
    line += record.lines;
  }
  sample->records[sample->count] = (struct sampled){.text = text, .line = line};

  int32_t last = counted ? sample->widths[counted - 1] : 0;
  qsort(sample->widths, (size_t)counted, sizeof *sample->widths, compare_widths);
  int most = 0;
  sample->dialect->separator = separator;
  sample->dialect->width = 1;
  for (int index = 0, run = 0; index < counted; index++) {
    run = index && sample->widths[index] == sample->widths[index - 1] ? run + 1 : 1;
    if (run < most || (run == most && sample->dialect->width == last)) continue;
    most = run;
    sample->dialect->width = sample->widths[index];
  }
  return most;
}

static void choose_separator(struct sample *sample, lockstep_separator stated) {
  int choice = (int)stated - 1;
  if (!stated) {
    int fitting[sizeof SEPARATORS - 1];
    int most = 0;
    for (int index = 0; index < COUNT_OF(fitting); index++) {
      size_t bytes = (size_t)(sample->lines->end - sample->lines->cursor);
      bool occurs = memchr(sample->lines->cursor, SEPARATORS[index], bytes);
      fitting[index] = occurs ? cut(sample, SEPARATORS[index]) : 0;
      if (sample->dialect->width == 1) fitting[index] = 0;
      most = (int)greatest(most, fitting[index]);
    }
    for (choice = 0; 3 * fitting[choice] < 2 * most;) choice++;
  }
  if (sample->dialect->separator != SEPARATORS[choice]) cut(sample, SEPARATORS[choice]);
}

/* By the majority of rows from record `first` on; numbers win a tie. */
static void judge_contents(struct sample *sample, int first, int *leads) {
  struct dialect *dialect = sample->dialect;
  memset(leads, 0, (size_t)dialect->width * sizeof *leads);
  memset(dialect->contents, 0, (size_t)dialect->width * sizeof *dialect->contents);
  for (int index = first; index < sample->count; index++) {
    if (!is_row(sample, index)) continue;
    const struct cell *cells = cells_of(sample, &sample->record, index);
    for (int32_t column = 0; column < dialect->width; column++) {
      enum content content = content_of(cells[column]);
      if (content == CONTENT_NONE) continue;
      leads[column] += content == CONTENT_NUMBERS ? 1 : -1;
      dialect->contents[column] = leads[column] >= 0 ? CONTENT_NUMBERS : CONTENT_WORDS;
    }
  }
}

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

static bool same_cell(struct cell first, struct cell second) {
  return first.length == second.length && !memcmp(first.text, second.text, (size_t)first.length);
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

static bool is_header(struct sample *sample, int top, const char *const *known, int known_count) {
  if (!is_row(sample, top)) return false;
  if (holds_known_name(sample, top, known, known_count)) return true;
  struct tally found = tally(sample, top);
  if (found.words > found.numbers || (found.words && found.ascending)) return true;
  if (!found.numbers) return !recurs(sample, top);
  if (found.numbers < 3 || !found.counting) return false;
  return !cells_of(sample, &sample->record, top)[0].length ||
         refuse(sample->error,
                AT_LINE " counts 0, 1, 2, ... and could be names or data; give --header yes or no",
                sample->lines->input->name, sample->records[top].line);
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

/* Returns the first record of data. */
static int find_data(struct sample *sample, const lockstep_options *options, const char *const *known,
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

/* "1,234" and "1.234" are a thousand and more in one country and little more than one in another. */
static bool could_be_thousands(struct cell cell, char mark) {
  const char *first = cell.text + (*cell.text == '-');
  const char *found = memchr(cell.text, mark, (size_t)cell.length);
  return *first != '0' && found > first && found - first <= 3 && cell.text + cell.length - found == 4;
}

/* A doubtful point counts only where commas would be possible and its column also has whole numbers. */
static void choose_mark(struct sample *sample, int first, int *has_whole) {
  struct dialect *dialect = sample->dialect;
  int points = 0;
  int commas = 0;
  struct cell doubtful = {};
  int64_t doubtful_line = 0;
  memset(has_whole, 0, (size_t)dialect->width * sizeof *has_whole);
  for (int index = first; index < sample->count; index++) {
    const struct cell *cells = cells_of(sample, &sample->record, index);
    for (int32_t column = 0; is_row(sample, index) && column < dialect->width; column++) {
      double value = 0;
      bool point = cell_number(cells[column], '.', &value);
      bool comma = cell_number(cells[column], ',', &value);
      has_whole[column] |= point && comma;
      if (dialect->contents[column] != CONTENT_NUMBERS || point == comma) continue;
      if (!could_be_thousands(cells[column], point ? '.' : ',') || (point && dialect->separator == ',')) {
        points += point;
        commas += comma;
      } else if (!doubtful_line && (comma || has_whole[column])) {
        doubtful = cells[column];
        doubtful_line = sample->records[index].line;
      }
    }
  }
  dialect->mark = commas > points ? ',' : '.';
  if (doubtful_line && !points && !commas)
    (void)refuse(sample->error,
                 AT_LINE
                 ": \"%s\" could have a decimal mark or a thousands separator. Give --decimal %s if it is a "
                 "fraction; if not, save the numbers without separators",
                 sample->lines->input->name, doubtful_line, cell_excerpt(doubtful).text,
                 memchr(doubtful.text, '.', (size_t)doubtful.length) ? "point" : "comma");
}

bool dialect_detect(struct dialect *dialect, struct lines *lines, const lockstep_options *options,
                    const char *const *known, int known_count, lockstep_error *error) {
  struct pool *pool = &lines->input->pool;
  struct sample *sample = pool_array(pool, struct sample, 1, error);
  if (!sample) return false;
  *dialect = (struct dialect){.mark = options->decimal == LOCKSTEP_DECIMAL_COMMA ? ',' : '.'};
  sample->lines = lines;
  sample->dialect = dialect;
  sample->error = error;

  choose_separator(sample, options->separator);
  if (!sample->count)
    return refuse(error, "%s has no rows%s", lines->input->name,
                  sample->records[0].text < lines->end ? ", or a quote in the first is never closed" : "");
  int32_t width = dialect->width;
  if (width > MOST_TABLE_COLUMNS)
    return refuse(error, "%s has %d columns; a table can have at most %d", lines->input->name, width,
                  MOST_TABLE_COLUMNS);
  sample->record = (struct record){pool_array(pool, struct cell, width + 1, error), .capacity = width + 1};
  sample->other = (struct record){pool_array(pool, struct cell, width + 1, error), .capacity = width + 1};
  dialect->contents = pool_array(pool, enum content, width, error);
  int *scratch = pool_array(pool, int, width, error);
  if (failed(error)) return false;

  /* The later half of the sample is past any title. */
  judge_contents(sample, sample->count / 2, scratch);
  int first = find_data(sample, options, known, known_count);
  if (failed(error)) return false;
  judge_contents(sample, first, scratch);
  size_t bytes = (size_t)(sample->records[sample->count].text - lines->cursor);
  bool commas_in_cells = dialect->separator != ',' || memchr(lines->cursor, '"', bytes);
  if (!options->decimal && commas_in_cells) choose_mark(sample, first, scratch);
  lines->cursor = sample->records[first].text;
  lines->number = sample->records[first].line;
  return !failed(error);
}

/* As where files were joined with cat. The first cell may have gained a byte-order mark. */
static bool repeats_header(const struct dialect *dialect, const struct record *record) {
  if (!dialect->names || record->count != dialect->width) return false;
  bool words = false;
  for (int32_t place = 0; place < least(record->count, record->capacity); place++) {
    struct cell cell = record->cells[place];
    if (!place && !strncmp(cell.text, "\xEF\xBB\xBF", 3)) continue;
    if (!same_cell(cell, (struct cell){.text = dialect->names[place],
                                       .length = (int32_t)strlen(dialect->names[place])}))
      return false;
    words |= content_of(cell) == CONTENT_WORDS;
  }
  return words;
}

bool dialect_ignores(const struct dialect *dialect, const struct record *record, const char *text) {
  return !record->filled || repeats_header(dialect, record) ||
         (*text == '#' && (record->count != dialect->width || (dialect->separator == ' ' && text[1] == ' ')));
}
