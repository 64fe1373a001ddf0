/* An option's value to and from text, and the range that it must lie in. */
#include "base/names.h"
#include "base/numbers.h"
#include "base/options.h"

#include <ctype.h>
#include <errno.h>
#include <inttypes.h>
#include <limits.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static bool is_whole(lockstep_value kind) {
  return kind == LOCKSTEP_VALUE_INT || kind == LOCKSTEP_VALUE_COUNT || kind == LOCKSTEP_VALUE_WIDTHS;
}

/* Numbers of every kind pass through a double, which is exact up to the bound that in_range sets. */
static double load_number(lockstep_value kind, const void *field) {
  switch (kind) {
  case LOCKSTEP_VALUE_INT: return *(const int *)field;
  case LOCKSTEP_VALUE_COUNT:
  case LOCKSTEP_VALUE_BYTES: return (double)*(const int64_t *)field;
  default: return *(const double *)field;
  }
}

static void store_number(lockstep_value kind, void *field, double number) {
  switch (kind) {
  case LOCKSTEP_VALUE_INT: *(int *)field = (int)number; break;
  case LOCKSTEP_VALUE_COUNT:
  case LOCKSTEP_VALUE_BYTES: *(int64_t *)field = (int64_t)number; break;
  default: *(double *)field = number;
  }
}

static bool in_range(const lockstep_option *option, double number) {
  double largest = option->kind == LOCKSTEP_VALUE_INT    ? INT_MAX
                   : option->kind == LOCKSTEP_VALUE_REAL ? INFINITY
                                                         : 0x1p53;
  if (!isfinite(number) || number > largest || (is_whole(option->kind) && number != floor(number)))
    return false;
  if (option->above ? number <= option->least : number < option->least) return false;
  return option->greatest == 0 || (option->below ? number < option->greatest : number <= option->greatest);
}

/* A negative unset value stands for every negative number. */
static bool is_unset(const lockstep_option *option, double number) {
  if (!option->unset) return false;
  if (isnan(option->unset_value)) return isnan(number);
  return option->unset_value < 0 ? number < 0 : number == option->unset_value;
}

static void describe_values(const lockstep_option *option, FILE *text) {
  switch (option->kind) {
  case LOCKSTEP_VALUE_CHOICE:
    for (const char *const *choice = option->choices; *choice; choice++)
      fprintf(text, "%s%s", choice == option->choices ? "" : choice[1] ? ", " : " or ", *choice);
    break;
  case LOCKSTEP_VALUE_TEXT: fputs("a value", text); break;
  case LOCKSTEP_VALUE_SEED: fputs("a whole number from 0 to 2^64 - 1", text); break;
  case LOCKSTEP_VALUE_BYTES: fputs("a size such as 512M or 4G", text); break;
  case LOCKSTEP_VALUE_SECONDS: fputs("a time such as 90s, 10m, 2h or 1:30:00", text); break;
  case LOCKSTEP_VALUE_INTERVAL: fputs("a time such as 30s or 10m, or a number of steps", text); break;
  case LOCKSTEP_VALUE_WIDTHS:
    fprintf(text, "up to %d widths such as 128,64, each from 1 to %.0f", LOCKSTEP_MAX_HIDDEN - 1,
            option->greatest);
    break;
  default:
    fputs(is_whole(option->kind) ? "a whole number" : "a number", text);
    if (isfinite(option->least))
      fprintf(text, " %s %.15g", option->above ? "above" : "of at least", option->least);
    if (option->greatest != 0)
      fprintf(text, " and %s %.15g", option->below ? "below" : "at most", option->greatest);
  }
}

static bool refuse_value(const lockstep_option *option, const char *given, lockstep_error *error) {
  char values[256] = "another value";
  FILE *text = fmemopen(values, sizeof values, "w");
  if (text) {
    describe_values(option, text);
    if (option->unset) fprintf(text, " (or %s)", option->unset);
    (void)fclose(text);
  }
  return refuse(error, "--%s needs %s, not '%s'", option->name, values, given);
}

/* Each reader gives NaN for text that it does not understand. */
static double read_plain(const char *text) {
  char *end = nullptr;
  double number = strtod(text, &end);
  return end == text || *end ? NAN : number;
}

static double read_bytes(const char *text) {
  static const char units[] = "KMGT";
  char *end = nullptr;
  double number = strtod(text, &end);
  if (end == text) return NAN;
  const char *unit = *end ? strchr(units, toupper((unsigned char)*end)) : nullptr;
  if (unit) {
    number = ldexp(number, 10 * (int)(unit - units + 1));
    end += end[1] == 'i' ? 2 : 1;
  }
  return !*end || strcasecmp(end, "B") == 0 ? floor(number) : NAN;
}

/* Slurm's clock forms: minutes:seconds, hours:minutes:seconds, days-hours:minutes:seconds. */
static double read_clock(const char *text) {
  double parts[4];
  char marks[4] = "";
  int count = 0;
  for (char *end = nullptr; count == 0 || marks[count - 1]; text = end + 1) {
    if (count == COUNT_OF(parts) || !isdigit((unsigned char)*text)) return NAN;
    parts[count] = strtod(text, &end);
    marks[count++] = *end;
  }
  if (strcmp(marks, ":") != 0 && strcmp(marks, "::") != 0 && strcmp(marks, "-::") != 0) return NAN;
  static const double seconds_in[] = {1, 60, 3600, 86400};
  double seconds = 0;
  for (int part = 0; part < count; part++) seconds += parts[count - 1 - part] * seconds_in[part];
  return seconds;
}

static double read_seconds(const char *text) {
  static const char *const units[] = {"", "ms", "s", "m", "min", "h", "d", nullptr};
  static const double seconds_in[] = {1, 1e-3, 1, 60, 60, 3600, 86400};
  if (strchr(text, ':')) return read_clock(text);
  char *end = nullptr;
  double number = strtod(text, &end);
  int unit = name_index(units, end);
  return end == text || unit < 0 ? NAN : number * seconds_in[unit];
}

static bool parse_number(const lockstep_option *option, const char *text, void *field) {
  bool unset = option->unset && strcmp(text, option->unset) == 0;
  double number = unset                                    ? option->unset_value
                  : option->kind == LOCKSTEP_VALUE_BYTES   ? read_bytes(text)
                  : option->kind == LOCKSTEP_VALUE_SECONDS ? read_seconds(text)
                                                           : read_plain(text);
  if (!unset && !in_range(option, number)) return false;
  store_number(option->kind, field, number + 0.0); /* the sum turns -0 into 0 */
  return true;
}

static bool parse_widths(const lockstep_option *option, const char *text, int *widths) {
  memset(widths, 0, LOCKSTEP_MAX_HIDDEN * sizeof *widths);
  if (option->unset && strcmp(text, option->unset) == 0) return true;
  for (int layer = 0; layer < LOCKSTEP_MAX_HIDDEN - 1; layer++) {
    char *end = nullptr;
    double width = strtod(text, &end);
    if (!in_range(option, width)) return false;
    widths[layer] = (int)width;
    if (*end != ',') return !*end;
    text = end + 1;
  }
  return false;
}

static bool parse_interval(const lockstep_option *option, const char *text, lockstep_options *options) {
  double steps = read_plain(text);
  double number = isnan(steps) ? read_seconds(text) : steps;
  if (!in_range(option, number) || steps > floor(steps)) return false;
  options->checkpoint_steps = isnan(steps) ? 0 : (int64_t)steps;
  if (isnan(steps)) options->checkpoint_seconds = number;
  return true;
}

static bool parse_value(const lockstep_option *option, const char *text, void *settings) {
  void *field = (char *)settings + option->offset;
  switch (option->kind) {
  case LOCKSTEP_VALUE_FLAG: *(bool *)field = true; return true;
  case LOCKSTEP_VALUE_TEXT: *(const char **)field = text; return *text;
  case LOCKSTEP_VALUE_CHOICE: {
    int choice = name_index(option->choices, text);
    if (choice >= 0) *(int *)field = choice;
    return choice >= 0;
  }
  case LOCKSTEP_VALUE_SEED: {
    char *end = nullptr;
    errno = 0;
    *(uint64_t *)field = strtoull(text, &end, 10);
    return isdigit((unsigned char)*text) && !*end && errno == 0;
  }
  case LOCKSTEP_VALUE_WIDTHS: return parse_widths(option, text, field);
  case LOCKSTEP_VALUE_INTERVAL: return parse_interval(option, text, settings);
  default: return parse_number(option, text, field);
  }
}

lockstep_status lockstep_option_parse(const lockstep_option *option, const char *text, void *settings,
                                      lockstep_error *error) {
  error_clear(error);
  if (!text) text = "";
  if (!parse_value(option, text, settings)) refuse_value(option, text, error);
  return error->status;
}

/* With the fewest digits that read back as the same number. */
static void format_number(double number, const char *unit, char *text, size_t size) {
  char digits[32];
  for (int precision = 15; precision <= 17; precision++) {
    snprintf(digits, sizeof digits, "%.*g", precision, number);
    if (strtod(digits, nullptr) == number) break;
  }
  snprintf(text, size, "%s%s", digits, unit);
}

static void format_widths(const lockstep_option *option, const int *widths, char *text, size_t size) {
  snprintf(text, size, "%s", option->unset ? option->unset : "");
  size_t used = 0;
  for (int layer = 0; layer < LOCKSTEP_MAX_HIDDEN && widths[layer] && used < size; layer++)
    used += (size_t)snprintf(text + used, size - used, "%s%d", layer ? "," : "", widths[layer]);
}

static void format_interval(const lockstep_options *options, char *text, size_t size) {
  double seconds = options->checkpoint_seconds;
  if (options->checkpoint_steps != 0)
    snprintf(text, size, "%" PRId64, options->checkpoint_steps);
  else if (fmod(seconds, 60) == 0)
    format_number(seconds / 60, "m", text, size);
  else
    format_number(seconds, "s", text, size);
}

void lockstep_option_format(const lockstep_option *option, const void *settings, char *text, size_t size) {
  const void *field = (const char *)settings + option->offset;
  const char *word = nullptr;
  switch (option->kind) {
  case LOCKSTEP_VALUE_FLAG: word = *(const bool *)field ? "yes" : "no"; break;
  case LOCKSTEP_VALUE_TEXT: word = *(const char *const *)field ? *(const char *const *)field : ""; break;
  case LOCKSTEP_VALUE_CHOICE:
    word = name_at(option->choices, *(const int *)field);
    if (!word) snprintf(text, size, "%d", *(const int *)field);
    break;
  case LOCKSTEP_VALUE_SEED: snprintf(text, size, "%" PRIu64, *(const uint64_t *)field); break;
  case LOCKSTEP_VALUE_WIDTHS: format_widths(option, field, text, size); break;
  case LOCKSTEP_VALUE_INTERVAL: format_interval(settings, text, size); break;
  default: {
    double number = load_number(option->kind, field);
    if (is_unset(option, number))
      word = option->unset;
    else
      format_number(number, "", text, size);
  }
  }
  if (word) snprintf(text, size, "%s", word);
}

static bool holds_valid(const lockstep_option *option, const void *settings) {
  const void *field = (const char *)settings + option->offset;
  switch (option->kind) {
  case LOCKSTEP_VALUE_FLAG:
  case LOCKSTEP_VALUE_SEED: return true;
  case LOCKSTEP_VALUE_TEXT: return !*(const char *const *)field || **(const char *const *)field;
  case LOCKSTEP_VALUE_CHOICE: return name_at(option->choices, *(const int *)field);
  case LOCKSTEP_VALUE_WIDTHS: {
    const int *widths = field;
    int layer = 0;
    while (layer < LOCKSTEP_MAX_HIDDEN - 1 && in_range(option, widths[layer])) layer++;
    return widths[layer] == 0;
  }
  case LOCKSTEP_VALUE_INTERVAL: {
    const lockstep_options *options = settings;
    return in_range(option, options->checkpoint_steps != 0 ? (double)options->checkpoint_steps
                                                           : options->checkpoint_seconds);
  }
  default: {
    double number = load_number(option->kind, field);
    return is_unset(option, number) || in_range(option, number);
  }
  }
}

bool option_check(const lockstep_option *option, const void *settings, lockstep_error *error) {
  if (holds_valid(option, settings)) return true;
  char text[256];
  lockstep_option_format(option, settings, text, sizeof text);
  return refuse_value(option, text, error);
}
