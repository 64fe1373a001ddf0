/* libFuzzer target for the quick ways through a table's lines, which must agree with the plain ones: each
 * cell's number with strtod's, and each scanned row with its record. The input is the lines. */
#include "data/import/scan.h"
#include "require.h"

#include <math.h>

constexpr int WIDTH = 3;
constexpr int LONGEST = 512;

static bool same_number(double first, double second) {
  return isnan(first) ? isnan(second) : first == second && signbit(first) == signbit(second);
}

static void check_number(struct cell cell, double value) {
  char text[LONGEST + 1] = "";
  for (int32_t index = 0; index < cell.length; index++)
    text[index] = is_exponent_letter(cell.text[index]) ? 'e' : cell.text[index];
  char *end = nullptr;
  require(same_number(strtod(text, &end), value) && !*end, "a number is strtod's");
}

/* Two columns of numbers, and one of levels that is also the identifier. */
static void check_row(const struct scan *scan, struct record *record, const struct scanned_row *row,
                      const double *values) {
  require(record_split(record, row->start, row->end, scan->dialect->separator) == row->end &&
              record_fits(record) && !dialect_ignores(scan->dialect, record, row->start),
          "a scanned row is a record");
  struct cell word = record->cells[WIDTH - 1];
  require(row->id.length == word.length && (!word.length || row->id.text == word.text),
          "the identifier is its cell");
  int32_t code = levels_find(scan->columns[WIDTH - 1].field->levels, word);
  bool gaps = false;
  for (int place = 0; place < WIDTH; place++) {
    double truth = place < WIDTH - 1 ? record->numbers[place] : code == NO_WORD ? NAN : (double)code;
    require(same_number(values[place], truth), "a scanned value is the record's");
    require(!isnan(truth) || cell_missing(record->cells[place]), "only a missing cell is a gap");
    if (place < WIDTH - 1 && !isnan(truth)) check_number(record->cells[place], truth);
    gaps |= isnan(truth);
  }
  require(gaps == row->gaps, "gaps are flagged");
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
  if (size >= LONGEST) return 0;
  char room[LINES_MARGIN + LONGEST + LINES_MARGIN] = {};
  char *text = memcpy(room + LINES_MARGIN, data, size);
  text[size++] = '\n';

  lockstep_error error = {};
  struct pool pool = {};
  struct levels levels = {.closed = true};
  lexicon_add(&levels.words, "a", &error);
  lexicon_add(&levels.words, "a b", &error);
  struct field fields[WIDTH] = {{.place = 0, .content = CONTENT_NUMBERS},
                                {.place = 1, .content = CONTENT_NUMBERS},
                                {.place = 2, .content = CONTENT_WORDS, .levels = &levels}};
  struct dialect dialect = {.separator = ",\t "[size % 3], .mark = '.', .width = WIDTH};
  struct scan scan;
  struct record record;
  require(scan_open(&scan, &dialect, WIDTH, WIDTH, (int64_t)size, 1, &pool, &error) &&
              record_open(&record, WIDTH, '.', &pool, &error),
          error.message);
  for (; scan.count < WIDTH; scan.count++)
    scan.columns[scan.count] = (struct scan_column){&fields[scan.count], .slot = scan.count};
  scan.id_place = WIDTH - 1;
  scan_divide(&scan, text, text + size);
  for (struct scan_piece *piece = scan.pieces; piece < scan.pieces + SCAN_PIECES; piece++) {
    scan_piece(&scan, 0, piece);
    for (ptrdiff_t row = 0; row < piece->count; row++)
      check_row(&scan, &record, &piece->room.rows[row], piece->room.values + row * WIDTH);
  }
  levels_free(&levels);
  pool_free(&pool);
  return 0;
}
