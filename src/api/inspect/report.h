/* Named facts, written as lines for people or as one JSON object. Underscores in a key read as spaces. */
#ifndef API_INSPECT_REPORT_H
#define API_INSPECT_REPORT_H

#include "base/error.h"

struct report {
  FILE *file;
  bool json;
  bool begun;
};

/* Values lie `stride` apart. A list with neither texts nor numbers counts from `first`. */
struct list {
  const char *key;
  char *const *texts;
  const double *numbers;
  int64_t stride, first;
};

void report_text(struct report *report, const char *key, const char *text);
void report_number(struct report *report, const char *key, double number);
void report_flag(struct report *report, const char *key, bool flag);
void report_bytes(struct report *report, const char *key, double bytes);

/* People are shown only the start of a long list or table. */
constexpr int REPORT_SHOWN = 30;
void report_list(struct report *report, struct list list, int64_t count);

/* In JSON, an array with an object for each row. */
void report_table(struct report *report, const char *key, const struct list *columns, int column_count,
                  int64_t rows);

/* JSON only. Element [row][column] is numbers[column * rows + row]. */
void report_transposed(struct report *report, const char *key, const double *numbers, int64_t rows,
                       int64_t columns);

void report_end(struct report *report);

#endif
