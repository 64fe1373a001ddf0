/* Users' text and our numbers, written so that the reader takes them for what they are. */
#ifndef IO_PRINT_H
#define IO_PRINT_H

#include "io/output.h"

#include <locale.h>
#include <stdio.h>

/* One CSV field of our `prefix` and a user's `text`, quoted if need be. One that a spreadsheet would run as a
 * formula gets an apostrophe in front. */
void print_field(FILE *file, const char *prefix, const char *text);

/* With the fewest digits, from 15 on, that read back as the same number. */
struct number_text {
  char text[32];
};
struct number_text number_text(double number);

/* Until the end, this thread writes a decimal point whatever locale the caller's program has set. */
static inline locale_t plain_numbers_begin() { return uselocale(newlocale(LC_ALL_MASK, "C", (locale_t)0)); }
static inline void plain_numbers_end(locale_t before) {
  locale_t plain = uselocale(before);
  if (plain != before) freelocale(plain);
}

/* Text on its way to an atomic file or to the caller's stream. A zeroed struct has not begun. */
struct printout {
  FILE *file;
  const char *name; /* borrowed */
  struct output output;
};

/* True for the paths that mean the stream: null and "-". */
bool names_stream(const char *path);

bool printout_begin(struct printout *printout, const char *path, bool replace, FILE *stream,
                    lockstep_error *error);

/* As output_end. */
bool printout_end(struct printout *printout, lockstep_error *error);

/* Whether the path ends in this, in either case. False for null. */
bool has_extension(const char *path, const char *extension);

#endif
