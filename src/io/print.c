#include "io/print.h"

#include <stdlib.h>
#include <string.h>

/* A spreadsheet computes nothing from a signed number or a lone sign, and both are common labels. */
static bool is_formula(const char *text) {
  text += strspn(text, " \t\r\n");
  if (*text == '=' || *text == '@') return true;
  if ((*text != '+' && *text != '-') || !text[1]) return false;
  char *end = nullptr;
  (void)strtod(text, &end);
  return *end || !strchr("0123456789.", text[1]);
}

void print_field(FILE *file, const char *prefix, const char *text) {
  size_t length = strlen(text);
  bool quoted = length == 0 || strpbrk(text, ",;\t\r\n\"") || text[0] == ' ' || text[length - 1] == ' ';
  if (quoted) (void)putc('"', file);
  (void)fputs(!*prefix && is_formula(text) ? "'" : prefix, file);
  for (const char *quote; (quote = strchr(text, '"')); text = quote + 1) {
    (void)fwrite(text, 1, (size_t)(quote - text), file);
    (void)fputs("\"\"", file);
  }
  (void)fputs(text, file);
  if (quoted) (void)putc('"', file);
}

struct number_text number_text(double number) {
  struct number_text digits;
  for (int precision = 15; precision <= 17; precision++) {
    (void)snprintf(digits.text, sizeof digits.text, "%.*g", precision, number);
    if (strtod(digits.text, nullptr) == number) break;
  }
  return digits;
}

bool names_stream(const char *path) { return !path || !strcmp(path, "-"); }

bool printout_begin(struct printout *printout, const char *path, bool replace, FILE *stream,
                    lockstep_error *error) {
  if (names_stream(path)) {
    *printout = (struct printout){.file = stream, .name = "the output"};
    return stream || refuse(error, "there is neither an output file nor a stream to write to");
  }
  *printout = (struct printout){.name = path};
  if (!output_begin(&printout->output, path, replace, error)) return false;
  printout->file = fopen(printout->output.temporary, "we");
  return printout->file || fail(error, "cannot write %s: %m", path);
}

bool printout_end(struct printout *printout, lockstep_error *error) {
  FILE *file = printout->file;
  printout->file = nullptr;
  if (file && (fflush(file) || ferror(file))) (void)fail(error, "cannot write %s: %m", printout->name);
  if (file && printout->output.temporary[0] && fclose(file))
    (void)fail(error, "cannot write %s: %m", printout->name);
  return output_end(&printout->output, error);
}

bool has_extension(const char *path, const char *extension) {
  const char *dot = path ? strrchr(path, '.') : nullptr;
  return dot && !strcasecmp(dot, extension);
}
