/* The separator is the one that cuts the most lines to one width. */
#include "io/text/dialect.h"

#include "base/numbers.h"
#include "io/text/sample.h"

#include <stdlib.h>
#include <string.h>

/* In the order of lockstep_separator. An earlier one is less likely to occur inside a cell. */
static const char SEPARATORS[] = "\t;|, ";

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
  int first = sample_find_data(sample, options, known, known_count);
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
