#include "api/inspect/report.h"

#include "base/numbers.h"
#include "io/print.h"

#include <math.h>
#include <string.h>
#include <utf8proc.h>

constexpr int KEY_WIDTH = 20;
constexpr int WIDEST_CELL = 40;

/* A user's text may hold control characters, which a terminal would obey, and bytes that are not UTF-8, which
 * JSON cannot hold. Returns the width on a screen, and only measures if `file` is null. */
static int write_text(FILE *file, const char *text, bool json) {
  int width = 0;
  for (utf8proc_ssize_t length = 0; *text; text += length) {
    utf8proc_int32_t point = 0;
    length = utf8proc_iterate((const utf8proc_uint8_t *)text, -1, &point);
    char shown[8];
    if (length < 0) {
      length = 1;
      width += 1;
      (void)snprintf(shown, sizeof shown, "\xef\xbf\xbd");
    } else if (utf8proc_category(point) == UTF8PROC_CATEGORY_CC) {
      width += snprintf(shown, sizeof shown, "\\u%04x", (unsigned)point & 0xff);
    } else {
      width += utf8proc_charwidth(point);
      (void)snprintf(shown, sizeof shown, "%s%.*s", json && (point == '"' || point == '\\') ? "\\" : "",
                     (int)length, text);
    }
    if (file) (void)fputs(shown, file);
  }
  return width;
}

static struct number_text shown_number(double number, bool json) {
  struct number_text shown = {"null"};
  if (json) return isfinite(number) ? number_text(number) : shown;
  bool whole = number == floor(number) && fabs(number) < 1e15;
  (void)snprintf(shown.text, sizeof shown.text, whole ? "%.0f" : "%.7g", number);
  return shown;
}

/* As write_text. */
static int write_item(FILE *file, struct list list, int64_t index, bool json) {
  if (!list.texts) {
    double number =
        list.numbers ? list.numbers[index * greatest(list.stride, 1)] : (double)(list.first + index);
    return write_text(file, shown_number(number, json).text, false);
  }
  if (json) (void)putc('"', file);
  int width = write_text(file, list.texts[index], json);
  if (json) (void)putc('"', file);
  return width;
}

static void write_key(struct report *report, const char *key, int width) {
  if (report->json) {
    (void)fprintf(report->file, "%s\n  \"%s\": ", report->begun ? "," : "{", key);
  } else {
    if (report->begun) (void)putc('\n', report->file);
    for (; *key; key++, width--) (void)putc(*key == '_' ? ' ' : *key, report->file);
    (void)fprintf(report->file, "%*s", (int)greatest(width, 0), "");
  }
  report->begun = true;
}

void report_text(struct report *report, const char *key, const char *text) {
  write_key(report, key, KEY_WIDTH);
  write_item(report->file, (struct list){.texts = (char *const *)&text}, 0, report->json);
}

void report_number(struct report *report, const char *key, double number) {
  write_key(report, key, KEY_WIDTH);
  (void)fputs(shown_number(number, report->json).text, report->file);
}

void report_flag(struct report *report, const char *key, bool flag) {
  write_key(report, key, KEY_WIDTH);
  (void)fputs(report->json ? (flag ? "true" : "false") : (flag ? "yes" : "no"), report->file);
}

void report_bytes(struct report *report, const char *key, double bytes) {
  write_key(report, key, KEY_WIDTH);
  int unit = (int)fmin(floor(log2(fmax(bytes, 1)) / 10), 5);
  if (report->json || unit == 0)
    (void)fprintf(report->file, report->json ? "%.0f" : "%.0f bytes", ceil(bytes));
  else
    (void)fprintf(report->file, "%.1f %ciB", ldexp(bytes, -10 * unit), " KMGTP"[unit]);
}

static void write_list(const struct report *report, struct list list, int64_t count) {
  int64_t shown = report->json ? count : least(count, REPORT_SHOWN);
  if (report->json) (void)putc('[', report->file);
  for (int64_t index = 0; index < shown; index++) {
    if (index > 0) (void)fputs(", ", report->file);
    write_item(report->file, list, index, report->json);
  }
  (void)fputs(report->json ? "]" : shown < count ? ", ..." : "", report->file);
}

void report_list(struct report *report, struct list list, int64_t count) {
  write_key(report, list.key, KEY_WIDTH);
  write_list(report, list, count);
}

void report_transposed(struct report *report, const char *key, const double *numbers, int64_t rows,
                       int64_t columns) {
  write_key(report, key, 0);
  for (int64_t row = 0; row < rows; row++) {
    (void)fputs(row ? ",\n    " : "[\n    ", report->file);
    write_list(report, (struct list){.numbers = numbers + row, .stride = rows}, columns);
  }
  (void)putc(']', report->file);
}

static void write_objects(FILE *file, const struct list *columns, int column_count, int64_t rows) {
  (void)putc('[', file);
  for (int64_t row = 0; row < rows; row++) {
    (void)fputs(row ? ",\n    " : "\n    ", file);
    for (int column = 0; column < column_count; column++) {
      (void)fprintf(file, "%s\"%s\": ", column ? ", " : "{", columns[column].key);
      write_item(file, columns[column], row, true);
    }
    (void)putc('}', file);
  }
  (void)putc(']', file);
}

static int column_width(struct list column, int64_t rows) {
  int64_t width = (int64_t)strlen(column.key);
  for (int64_t row = 0; row < rows; row++) width = greatest(width, write_item(nullptr, column, row, false));
  return (int)least(width, WIDEST_CELL);
}

static void write_lines(FILE *file, const struct list *columns, int column_count, int64_t rows) {
  int64_t shown = least(rows, REPORT_SHOWN);
  for (int64_t row = -1; row < shown; row++) {
    (void)putc('\n', file);
    int gap = 0;
    for (const struct list *column = columns; column < columns + column_count; column++) {
      (void)fprintf(file, "%*s", 2 + (int)greatest(gap, 0), "");
      gap = column_width(*column, shown) -
            (row < 0 ? write_text(file, column->key, false) : write_item(file, *column, row, false));
    }
  }
  if (shown < rows) (void)fprintf(file, "\n  and %lld more, which --json lists", (long long)(rows - shown));
}

void report_table(struct report *report, const char *key, const struct list *columns, int column_count,
                  int64_t rows) {
  write_key(report, key, 0);
  (report->json ? write_objects : write_lines)(report->file, columns, column_count, rows);
}

void report_end(struct report *report) { (void)fputs(report->json ? "\n}\n" : "\n", report->file); }
