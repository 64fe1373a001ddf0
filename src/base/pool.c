#include "base/pool.h"

#include <stdckdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

constexpr int CACHE_LINE = 64;
constexpr int SMALLEST_MAPPING = 128 << 10;
constexpr int HUGE_PAGE = 2 << 20;

/* Stands in the cache line before the memory that it describes. */
struct allocation {
  struct allocation *older;
  void *mapping; /* null for heap memory */
  size_t mapped_bytes;
};

static struct allocation *from_heap(size_t bytes) {
  void *memory = nullptr;
  return posix_memalign(&memory, CACHE_LINE, bytes) ? nullptr : memset(memory, 0, bytes);
}

/* Shuffled rows and scattered columns miss the TLB on small pages, and each small page costs a fault. The two
 * ends stay on small pages, so that an array costs no more than is used of it. */
static struct allocation *from_pages(size_t bytes, size_t lead) {
  size_t length = bytes + lead + HUGE_PAGE;
  char *mapping = mmap(nullptr, length, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (mapping == MAP_FAILED) return nullptr;
  char *boundary = mapping + lead + (-(uintptr_t)(mapping + lead) % HUGE_PAGE);
  if (bytes >= HUGE_PAGE) (void)madvise(boundary, (bytes - lead) / HUGE_PAGE * HUGE_PAGE, MADV_HUGEPAGE);
  struct allocation *allocation = (void *)(boundary - lead);
  *allocation = (struct allocation){.mapping = mapping, .mapped_bytes = length};
  return allocation;
}

void *pool_take(struct pool *pool, int64_t count, size_t size, lockstep_error *error) {
  struct allocation *allocation = nullptr;
  size_t bytes = 0;
  if (count >= 0 && !ckd_mul(&bytes, count, size) && bytes < SIZE_MAX / 2) {
    /* Arrays that are walked side by side must not start in the same cache set. */
    size_t stagger = ((uintptr_t)pool->newest + bytes / 1024 * CACHE_LINE + (size_t)17 * CACHE_LINE) % 8192;
    bytes += CACHE_LINE;
    allocation = bytes < SMALLEST_MAPPING ? from_heap(bytes) : from_pages(bytes, stagger + CACHE_LINE);
  }
  if (!allocation) {
    error_record(error, LOCKSTEP_FAILED, "out of memory: %.3g GB more could not be allocated",
                 (double)count * (double)size / 1e9);
    return nullptr;
  }
  allocation->older = pool->newest;
  pool->newest = allocation;
  return (char *)allocation + CACHE_LINE;
}

char *pool_text(struct pool *pool, const char *text, lockstep_error *error) {
  if (!text) return nullptr;
  size_t size = strlen(text) + 1;
  char *copy = pool_take(pool, 1, size, error);
  return copy ? memcpy(copy, text, size) : nullptr;
}

void pool_free(struct pool *pool) {
  struct allocation *next = pool->newest;
  pool->newest = nullptr;
  while (next) {
    struct allocation allocation = *next;
    if (allocation.mapping)
      (void)munmap(allocation.mapping, allocation.mapped_bytes);
    else
      free(next);
    next = allocation.older;
  }
}
