#include "data/schema.h"

#include "data/share.h"

#include <string.h>

static char **copy_words(struct pool *pool, char *const *words, int32_t count, lockstep_error *error) {
  int64_t bytes = 0;
  char *packed = words ? words_pack(pool, words, count, &bytes, error) : NULL;
  return packed ? words_unpack(pool, packed, bytes, &count, error) : NULL;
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
