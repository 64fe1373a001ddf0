#include "data/share.h"

#include <string.h>

void *share_bytes(struct comm *comm, struct pool *pool, const void *mine, int64_t bytes, int64_t *total,
                  lockstep_error *error) {
  int64_t *starts = pool_array(pool, int64_t, comm->size + 1, error);
  if (!comm_agree(comm, error)) return nullptr;
  comm_gather_equal(comm, &bytes, sizeof bytes, starts + 1);
  for (int rank = 0; rank < comm->size; rank++) starts[rank + 1] += starts[rank];
  *total = starts[comm->size];
  char *all = pool_array(pool, char, *total, error);
  if (!comm_agree(comm, error)) return nullptr;
  if (mine) memcpy(all + starts[comm->rank], mine, (size_t)bytes);
  comm_gather(comm, all, starts);
  return all;
}

char **share_words(struct comm *comm, struct pool *pool, char *const *mine, int32_t count, int32_t *total,
                   lockstep_error *error) {
  struct pool scratch = {};
  int64_t bytes = 0;
  char *packed = failed(error) ? nullptr : words_pack(&scratch, mine, count, &bytes, error);
  packed = share_bytes(comm, pool, packed, bytes, &bytes, error);
  pool_free(&scratch);
  char **words = packed ? words_unpack(pool, packed, bytes, total, error) : nullptr;
  return comm_agree(comm, error) ? words : nullptr;
}

char *words_pack(struct pool *pool, char *const *words, int32_t count, int64_t *bytes,
                 lockstep_error *error) {
  *bytes = 0;
  for (int32_t i = 0; i < count; i++) *bytes += (int64_t)strlen(words[i]) + 1;
  char *packed = pool_array(pool, char, *bytes, error);
  char *end = packed;
  for (int32_t i = 0; packed && i < count; i++) end = stpcpy(end, words[i]) + 1;
  return packed;
}

char **words_unpack(struct pool *pool, char *packed, int64_t bytes, int32_t *count, lockstep_error *error) {
  *count = 0;
  for (int64_t i = 0; i < bytes; i++) *count += packed[i] == '\0';
  char **words = pool_array(pool, char *, *count, error);
  for (int32_t i = 0; words && i < *count; i++) {
    words[i] = packed;
    packed += strlen(packed) + 1;
  }
  return words;
}
