/* Cells of a table: cutting a line into them, and telling what they hold. */
#ifndef IO_TEXT_CELL_H
#define IO_TEXT_CELL_H

#include "base/pool.h"
#include "io/text/decimal.h"

/* Borrowed text without its quotes and the blanks around it. */
struct cell {
  const char *text;
  int32_t length;
  bool escaped; /* it holds doubled quotes */
};

/* Accepts null. */
static inline struct cell cell_of(const char *text) {
  return (struct cell){.text = text, .length = text ? (int32_t)strlen(text) : 0};
}

/* A stray NUL or end-of-file mark counts as a blank. */
static inline bool is_blank(char letter) { return (unsigned char)letter <= ' ' && letter != '\n'; }

/* Without the blanks and single quotes around it. */
static inline struct cell cell_between(const char *text, const char *end) {
  while (text < end && (unsigned char)*text <= ' ') text++;
  while (text < end && (unsigned char)end[-1] <= ' ') end--;
  if (end - text >= 2 && *text == '\'' && end[-1] == '\'')
    return (struct cell){.text = text + 1, .length = (int32_t)(end - text - 2)};
  return (struct cell){.text = text, .length = (int32_t)(end - text)};
}

struct record {
  struct cell *cells; /* [capacity]; cells past it are counted but not kept */
  int32_t capacity;
  /* If not null, [capacity]: where to put each cell's number, which is NaN if it holds none.  */
  double *numbers;
  char mark; /* decimal */
  int32_t count;
  int32_t filled; /* cells that are not empty */
  int32_t lines;  /* more than 1 if a quoted cell holds a line break */
};

/* Makes room for cells and their numbers. */
bool record_open(struct record *record, int32_t capacity, char mark, struct pool *pool,
                 lockstep_error *error);

/* Whether it has `capacity` cells, apart from empty ones at its end. */
bool record_fits(const struct record *record);

/* Cuts one record from the whole lines in [text, end). The separator ' ' stands for any run of blanks.
 * Returns where the next record starts, or null if a quote is still open at `end`. */
const char *record_split(struct record *record, const char *text, const char *end, char separator);

static inline bool cell_number(struct cell cell, char mark, double *value) {
  return decimal_read(cell.text, cell.text + cell.length, mark, value) == cell.text + cell.length;
}

/* Empty, or a usual word for a missing value. */
constexpr int LONGEST_GAP_WORD = 4;
bool cell_missing(struct cell cell);

/* The text as a C string in composed Unicode form, with each run of blanks as one space, so that cells that
 * look alike are equal. The caller frees it. Null if the cell is not UTF-8. */
char *cell_text(struct cell cell);
#define NOT_UTF8 " is not UTF-8; name its encoding, such as --encoding CP1252"

/* Whether cell_text would surely leave it as it is. */
static inline bool cell_is_clean(struct cell cell) {
  bool clean = !cell.escaped;
  for (int32_t index = 0; index < cell.length; index++) clean &= (int8_t)cell.text[index] > ' ';
  return clean;
}

/* A form of UTF-8 text that ignores letter case, character width, a last full stop, and the difference
 * between a space and an underscore. The caller frees it. Null if the text is not UTF-8. */
char *text_folded(const char *text);

/* Whether the whole lines among the bytes are UTF-8 without a NUL. */
bool text_starts_as_utf8(const char *text, size_t bytes);

/* The start of a cell, safe to put in a message. */
struct excerpt {
  char text[64];
};
struct excerpt cell_excerpt(struct cell cell);
struct excerpt text_excerpt(const char *text);

#endif
