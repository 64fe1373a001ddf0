#include "io/text/lines.h"

#include <errno.h>
#include <string.h>

constexpr int STEP_BYTES = KILOBYTE * KILOBYTE;
constexpr int SPENT_BYTES = 3 * STEP_BYTES; /* before the text moves back to the start of the window */
constexpr int WINDOW_BYTES = LONGEST_LINE + SPENT_BYTES + 3 * STEP_BYTES;
constexpr int SAMPLE_BYTES = STEP_BYTES;
constexpr int SAMPLE_LINES = KILOBYTE / 10 + 1;
constexpr int LARGEST_SAMPLE = LONGEST_LINE / 4;

static size_t read_converted(struct lines *lines, char *text, lockstep_error *error) {
  /* A byte becomes at most 4 of UTF-8. */
  size_t wanted = STEP_BYTES / 4 - lines->encoded_bytes;
  size_t count = inflow_read(lines->input, lines->encoded + lines->encoded_bytes, wanted, error);
  lines->step.last = count < wanted;
  lines->encoded_bytes += count;
  char *from = lines->encoded;
  size_t room = STEP_BYTES;
  if (iconv(lines->converter, &from, &lines->encoded_bytes, &text, &room) == (size_t)-1 &&
      (errno != EINVAL || lines->step.last))
    (void)refuse(error, "%s is not %s text; check --encoding", lines->input->name, lines->encoding);
  memmove(lines->encoded, from, lines->encoded_bytes);
  return STEP_BYTES - room;
}

/* CRLF and a lone CR become LF. Returns the new length. */
static size_t unify_line_ends(struct lines *lines, char *text, size_t count) {
  const char *end = text + count;
  const char *from = text;
  char *to = text;
  while (from < end) {
    if (lines->after_return && *from == '\n') from++;
    const char *found = memchr(from, '\r', (size_t)(end - from));
    size_t run = (size_t)((found ? found : end) - from);
    if (to != from) memmove(to, from, run);
    to += run;
    from += run;
    lines->after_return = found;
    if (found) {
      *to++ = '\n';
      from++;
    }
  }
  return (size_t)(to - text);
}

void lines_read_ahead(struct lines *lines) {
  struct step *step = &lines->step;
  if (step->waiting || step->last) return;
  char *text = lines->window + lines->filled;
  size_t count = 0;
  if (lines->encoding) {
    count = read_converted(lines, text, &step->error);
  } else {
    count = inflow_read(lines->input, text, STEP_BYTES, &step->error);
    step->last = count < STEP_BYTES;
  }
  step->bytes = unify_line_ends(lines, text, count);
  if (step->last) text[step->bytes++] = '\n';
  step->waiting = true;
}

/* Appends one step's text, and moves `end` past its last whole line. */
static bool append(struct lines *lines, lockstep_error *error) {
  char *text = lines->window + lines->filled;
  if (text - lines->cursor > LONGEST_LINE)
    return refuse(error, AT_LINE " is longer than the limit of %d MB, or has a quote that is never closed",
                  LINE_OF(lines), LONGEST_LINE >> 20);
  lines_read_ahead(lines);
  lines->step.waiting = false;
  lines->ended = lines->step.last;
  lines->filled += lines->step.bytes;
  error_merge(error, &lines->step.error);
  const char *last = memrchr(text, '\n', lines->step.bytes);
  if (last) lines->end = last + 1;
  return !failed(error);
}

bool lines_extend(struct lines *lines, lockstep_error *error) {
  if (lines->ended) return false;
  size_t kept = (size_t)(lines->end - lines->cursor);
  if (!lines->step.waiting || lines->cursor - lines->window > SPENT_BYTES) {
    lines->filled -= (size_t)(lines->cursor - lines->window);
    memmove(lines->window, lines->cursor, lines->filled + (lines->step.waiting ? lines->step.bytes : 0));
    lines->cursor = lines->window;
    lines->end = lines->window + kept;
  }
  /* Doubling keeps the time linear for a reader that scans a long record again after each call. */
  while (!lines->ended && (size_t)(lines->end - lines->cursor) <= 2 * kept)
    if (!append(lines, error)) return false;
  return true;
}

static bool take_sample(struct lines *lines, lockstep_error *error) {
  int count = 0;
  const char *counted = lines->cursor;
  while (!lines->ended &&
         (!count || lines->filled < (count < SAMPLE_LINES ? LARGEST_SAMPLE : SAMPLE_BYTES))) {
    if (!append(lines, error)) return false;
    for (; count < SAMPLE_LINES && counted < lines->end; count++)
      counted = (const char *)memchr(counted, '\n', (size_t)(lines->end - counted)) + 1;
  }
  return true;
}

/* Text has next to no control characters; UTF-16 and binary files have many. */
static bool check_text(const struct lines *lines, lockstep_error *error) {
  size_t count = lines->filled < 4096 ? lines->filled : 4096;
  size_t controls = 0;
  for (size_t index = 0; index < count; index++) {
    unsigned char byte = (unsigned char)lines->window[index];
    controls += byte < ' ' && byte != '\n' && byte != '\t';
  }
  return controls <= 2 + count / 25 ||
         refuse(error,
                "%s is not HDF5, .npy, IDX or %s text. For text in another encoding, give one such as "
                "--encoding UTF-16",
                lines->input->name, lines->encoding ? lines->encoding : "UTF-8");
}

bool lines_open(struct lines *lines, struct inflow *input, const char *encoding, lockstep_error *error) {
  *lines = (struct lines){.input = input, .number = 1};
  if (encoding) {
    lines->converter = iconv_open("UTF-8", encoding);
    if ((intptr_t)lines->converter == -1)
      return refuse(error, "--encoding %s is unknown; `iconv --list` shows the choices", encoding);
    lines->encoding = encoding;
    lines->encoded = pool_array(&input->pool, char, STEP_BYTES / 4, error);
  }
  char *room = pool_array(&input->pool, char, LINES_MARGIN + WINDOW_BYTES, error);
  if (failed(error)) return false;
  lines->cursor = lines->end = lines->window = room + LINES_MARGIN;
  if (!take_sample(lines, error)) return false;
  if (!memcmp(lines->cursor, "\xEF\xBB\xBF", 3)) lines->cursor += 3;
  return check_text(lines, error);
}

bool lines_skip(struct lines *lines, int64_t count, lockstep_error *error) {
  while (lines->number <= count) {
    if (lines->cursor == lines->end && !lines_extend(lines, error))
      return refuse(error, "%s has fewer than the %" PRId64 " lines of --skip", lines->input->name, count);
    lines->cursor = (const char *)memchr(lines->cursor, '\n', (size_t)(lines->end - lines->cursor)) + 1;
    lines->number++;
  }
  if (count) lines_extend(lines, error);
  return !failed(error);
}

void lines_close(struct lines *lines) {
  if (lines->encoding) (void)iconv_close(lines->converter);
  lines->encoding = nullptr;
}
