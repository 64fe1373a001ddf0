/* Passing lists of unknown length between ranks. The pool owns every result, and null means failure. */
#ifndef DATA_SHARE_H
#define DATA_SHARE_H

#include "base/pool.h"
#include "comm/comm.h"

/* Collective, and agrees on any earlier error. Every rank's bytes, in rank order; *total counts them. */
void *share_bytes(struct comm *comm, struct pool *pool, const void *mine, int64_t bytes, int64_t *total,
                  lockstep_error *error);

/* Collective. The same for words. */
char **share_words(struct comm *comm, struct pool *pool, char *const *mine, int32_t count, int32_t *total,
                   lockstep_error *error);

/* Local. Words end to end, each with its terminator; and a list that points into such bytes. */
char *words_pack(struct pool *pool, char *const *words, int32_t count, int64_t *bytes, lockstep_error *error);
char **words_unpack(struct pool *pool, char *packed, int64_t bytes, int32_t *count, lockstep_error *error);

#endif
