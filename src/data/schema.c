#include "data/schema.h"

#include "data/share.h"

#include <string.h>

static char **copy_words(struct pool *pool, char *const *words, int32_t count, lockstep_error *error) {
  int64_t bytes = 0;
  char *packed = words ? words_pack(pool, words, count, &bytes, error) : nullptr;
  return packed ? words_unpack(pool, packed, bytes, &count, error) : nullptr;
}

bool schema_copy(struct schema *to, const struct schema *from, lockstep_error *error) {
  to->loss = from->loss;
  to->columns = from->columns;
  to->class_count = from->class_count;
  to->names = copy_words(&to->pool, from->names, from->columns, error);
  to->class_names = copy_words(&to->pool, from->class_names, from->class_count, error);
  to->recipe = pool_text(&to->pool, from->recipe, error);
  if (from->class_values) to->class_values = pool_array(&to->pool, double, from->class_count, error);
  if (from->class_values && to->class_values)
    memcpy(to->class_values, from->class_values, (size_t)from->class_count * sizeof(double));
  return !failed(error);
}

static bool same_words(char *const *one, char *const *other, int32_t count) {
  for (int32_t index = 0; index < count; index++)
    if (strcmp(one[index], other[index]) != 0) return false;
  return true;
}

bool same_columns(const struct schema *one, const struct schema *other) {
  return one->columns == other->columns &&
         (!one->names || !other->names || same_words(one->names, other->names, one->columns));
}

bool same_classes(const struct schema *one, const struct schema *other) {
  if (one->class_count != other->class_count || !one->class_names != !other->class_names) return false;
  if (one->class_names) return same_words(one->class_names, other->class_names, one->class_count);
  for (int32_t k = 0; k < one->class_count; k++)
    if (one->class_values[k] != other->class_values[k]) return false;
  return true;
}
