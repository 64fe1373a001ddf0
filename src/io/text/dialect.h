/* How a table is written, judged from its first lines. */
#ifndef IO_TEXT_DIALECT_H
#define IO_TEXT_DIALECT_H

#include "io/text/cell.h"
#include "io/text/lines.h"

constexpr int MOST_TABLE_COLUMNS = 1 << 20;

/* What most of a column's first cells hold. */
enum content { CONTENT_NONE, CONTENT_NUMBERS, CONTENT_WORDS };

/* The arrays live in the input's pool. */
struct dialect {
  char separator, mark;
  int32_t width;
  char **names;           /* [width], "" where the header has none; null without a header */
  enum content *contents; /* [width] */
  int64_t title_lines;    /* lines with text above the table */
};

/* Leaves the cursor on the first row of data. What the options state is not second-guessed. `known` lists the
 * names that a header would probably hold. */
bool dialect_detect(struct dialect *dialect, struct lines *lines, const lockstep_options *options,
                    const char *const *known, int known_count, lockstep_error *error);

/* Whether the record at `text` is to be passed over: an empty row, or a comment that is no row of the table.
 */
bool dialect_ignores(const struct dialect *dialect, const struct record *record, const char *text);

#endif
