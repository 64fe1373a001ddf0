/* The first records of a table, from which its dialect is judged. */
#ifndef IO_TEXT_SAMPLE_H
#define IO_TEXT_SAMPLE_H

#include "io/text/dialect.h"

#include <string.h>

constexpr int SAMPLE_RECORDS = 2000;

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

static inline const struct cell *cells_of(struct sample *sample, struct record *record, int index) {
  record_split(record, sample->records[index].text, sample->lines->end, sample->dialect->separator);
  return record->cells;
}

/* "#N/A" and "#12" can start a row. */
static inline bool is_comment(const struct sample *sample, int index) {
  const struct sampled *record = &sample->records[index];
  return record->text[0] == '#' && (record->text[1] == ' ' || record->count != sample->dialect->width);
}

static inline bool is_row(const struct sample *sample, int index) {
  return sample->records[index].count == sample->dialect->width && !is_comment(sample, index);
}

static inline enum content content_of(struct cell cell) {
  double value = 0;
  if (cell_number(cell, '.', &value) || cell_number(cell, ',', &value)) return CONTENT_NUMBERS;
  return cell_missing(cell) ? CONTENT_NONE : CONTENT_WORDS;
}

static inline bool same_cell(struct cell first, struct cell second) {
  return first.length == second.length && !memcmp(first.text, second.text, (size_t)first.length);
}

/* The first record of data. Gives the dialect the names and the count of title lines above it. */
int sample_find_data(struct sample *sample, const lockstep_options *options, const char *const *known,
                     int known_count);

#endif
