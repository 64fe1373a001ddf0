#include "data/import/finder.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

constexpr int TWICE = -2;

static void enter(struct lexicon *lexicon, int32_t *places, const char *word, int32_t place,
                  lockstep_error *error) {
  int32_t known = lexicon->count;
  int32_t number = word ? lexicon_add(lexicon, word, error) : NO_WORD;
  if (number != NO_WORD) places[number] = number == known ? place : TWICE;
}

bool finder_open(struct finder *finder, const struct heading *heading, lockstep_error *error) {
  *finder = (struct finder){.heading = heading};
  if (!heading->names) return true;
  finder->exact_places = pool_array(&finder->exact.pool, int32_t, heading->width, error);
  finder->folded_places = pool_array(&finder->folded.pool, int32_t, heading->width, error);
  for (int32_t place = 0; !failed(error) && place < heading->width; place++) {
    char *folded = text_folded(heading->names[place]);
    enter(&finder->exact, finder->exact_places, heading->names[place], place, error);
    enter(&finder->folded, finder->folded_places, folded, place, error);
    free(folded);
  }
  return !failed(error);
}

void finder_close(struct finder *finder) {
  pool_free(&finder->exact.pool);
  pool_free(&finder->folded.pool);
}

int32_t finder_name(const struct finder *finder, const char *name, lockstep_error *error) {
  int32_t number = lexicon_find(&finder->exact, name);
  int32_t place = number == NO_WORD ? NOWHERE : finder->exact_places[number];
  if (place == NOWHERE && finder->heading->names) {
    char *folded = text_folded(name);
    number = folded ? lexicon_find(&finder->folded, folded) : NO_WORD;
    place = number == NO_WORD ? NOWHERE : finder->folded_places[number];
    free(folded);
  }
  if (place != TWICE) return place;
  (void)refuse(error, "%s has two columns named \"%s\"; rename one, or --drop it by its number",
               finder->heading->path, text_excerpt(name).text);
  return NOWHERE;
}

bool finder_lacks(const struct finder *finder, const char *name, const char *purpose, lockstep_error *error) {
  const struct heading *heading = finder->heading;
  char list[1024];
  int used = snprintf(list, sizeof list, "It has no header, so its columns are 1 to %d", heading->width);
  for (int32_t place = 0; heading->names && place < heading->width; place++) {
    bool full = place && used > (int)(sizeof list - 2 * sizeof(struct excerpt));
    if (!place) used = 0;
    used += snprintf(list + used, sizeof list - (size_t)used, "%s %s", place ? "," : "Its columns are",
                     full ? "..."
                          : text_excerpt(*heading->names[place] ? heading->names[place] : "(no name)").text);
    if (full) break;
  }
  return refuse(error, "%s has no column \"%s\" for %s. %s", heading->path, text_excerpt(name).text, purpose,
                list);
}

/* "3" or "column3". Leaves `text` after it. */
static int32_t numbered(const struct finder *finder, const char **text) {
  if (!strncmp(*text, "column", strlen("column"))) *text += strlen("column");
  if (!is_digit(**text)) return NOWHERE;
  char *end = nullptr;
  long number = strtol(*text, &end, 10);
  *text = end;
  return number >= 1 && number <= finder->heading->width ? (int32_t)number - 1 : NOWHERE;
}

/* Sets `last` too, which is another column only for a range. */
static int32_t find_range(const struct finder *finder, const char *option, const char *text, int32_t *last,
                          lockstep_error *error) {
  int32_t first = *last = finder_name(finder, text, error);
  if (first != NOWHERE) return first;
  const char *rest = text;
  first = *last = numbered(finder, &rest);
  if (*rest == '-') {
    rest++;
    *last = numbered(finder, &rest);
  }
  if (first != NOWHERE && *last >= first && !*rest) return first;
  char purpose[32];
  (void)snprintf(purpose, sizeof purpose, "--%s", option);
  finder_lacks(finder, text, purpose, error);
  return *last = NOWHERE;
}

int32_t finder_column(const struct finder *finder, const char *option, const char *text,
                      lockstep_error *error) {
  int32_t last = NOWHERE;
  int32_t first = find_range(finder, option, text, &last, error);
  if (first != last) (void)refuse(error, "--%s takes one column", option);
  return failed(error) ? NOWHERE : first;
}

int32_t finder_list(const struct finder *finder, const char *option, const char *list, int32_t *places,
                    lockstep_error *error) {
  struct pool pool = {};
  char *rest = pool_text(&pool, list, error);
  bool *listed = pool_array(&pool, bool, finder->heading->width, error);
  int32_t count = 0;
  for (const char *item; !failed(error) && (item = strsep(&rest, ","));) {
    int32_t last = NOWHERE;
    int32_t first = find_range(finder, option, item + strspn(item, " "), &last, error);
    for (int32_t place = first; first != NOWHERE && place <= last; place++) {
      if (!listed[place]) places[count++] = place;
      listed[place] = true;
    }
  }
  pool_free(&pool);
  return count;
}
