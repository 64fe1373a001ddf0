/* A pool owns allocations that are freed together. A zeroed struct is an empty pool. */
#ifndef BASE_POOL_H
#define BASE_POOL_H

#include "base/error.h"

/* The readers' buffers are measured in this. Fuzzing shrinks it, so that short inputs cross their ends. */
#ifndef KILOBYTE
#define KILOBYTE 1024
#endif

struct pool {
  struct allocation *newest;
};

/* Zeroed memory aligned to a cache line, on huge pages when it is large, and not resident until touched.
 * Null, with the error set, only when memory runs out: take several arrays and then test the error once. */
void *pool_take(struct pool *pool, int64_t count, size_t size, lockstep_error *error);
#define pool_array(pool, type, count, error) ((type *)pool_take(pool, count, sizeof(type), error))

/* A copy of the text; null for null. */
char *pool_text(struct pool *pool, const char *text, lockstep_error *error);

/* Leaves the pool empty and usable. The pool may lie inside one of its own allocations. */
void pool_free(struct pool *pool);

#endif
