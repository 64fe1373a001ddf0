/* A window of whole lines that moves through a text file. The text is UTF-8 with no byte-order mark, and
 * every line ends with one '\n', so a scanner that stops at '\n' needs no other bound. LINES_MARGIN
 * bytes on either side of the text may be looked at. */
#ifndef IO_TEXT_LINES_H
#define IO_TEXT_LINES_H

#include "io/text/inflow.h"

#include <iconv.h>
#include <inttypes.h>

constexpr int LONGEST_LINE = 128 * KILOBYTE * KILOBYTE;
constexpr int LINES_MARGIN = 64;

struct lines {
  struct inflow *input;
  const char *cursor, *end; /* the reader advances the cursor, */
  int64_t number;           /* and counts its line from 1 */
  bool ended;               /* the window reaches the end of the file */

  char *window;
  size_t filled; /* bytes in the window, with the start of a line beyond `end` */
  struct step {
    bool waiting; /* it lies beyond `filled` */
    bool last;
    size_t bytes;
    lockstep_error error;
  } step;
  bool after_return;
  const char *encoding; /* null for UTF-8 */
  iconv_t converter;
  char *encoded;
  size_t encoded_bytes;
};

/* The first window holds enough lines to judge the format by. Call lines_close even if this fails. */
bool lines_open(struct lines *lines, struct inflow *input, const char *encoding, lockstep_error *error);
void lines_close(struct lines *lines);

/* Keeps the text from the cursor on, perhaps at another address, and adds at least one line to it.
 * False at the end of the file, and on an error. */
bool lines_extend(struct lines *lines, lockstep_error *error);

/* Does the reading for the next lines_extend, which reports any error. Other threads may use the window and
 * advance the cursor meanwhile. */
void lines_read_ahead(struct lines *lines);

/* Passes over the first lines of the file. */
bool lines_skip(struct lines *lines, int64_t count, lockstep_error *error);

/* For messages that begin with a place: refuse(error, AT_LINE ": ...", LINE_OF(lines)). */
#define AT_LINE "%s, line %" PRId64
#define LINE_OF(lines) (lines)->input->name, (lines)->number

#endif
