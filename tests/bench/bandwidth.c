/* Prints the bytes a second that the OpenMP threads together read from main memory: the best of several
 * passes over an array far larger than any cache, in huge pages. */
#include <omp.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>

constexpr int WORDS = 1 << 27;
constexpr int HUGE_PAGE = 1 << 21;
constexpr int STREAMS = 4;
constexpr int PASSES = 12;

/* A core reads faster from several places at once, since each gets a hardware prefetcher. */
static uint64_t sum_words(const uint64_t *words) {
  const size_t length = WORDS / STREAMS;
  uint64_t sum = 0;
#pragma omp parallel for simd schedule(static) reduction(+ : sum)
  for (size_t i = 0; i < length; i++)
    for (size_t stream = 0; stream < STREAMS; stream++) sum += words[stream * length + i];
  return sum;
}

int main() {
  const size_t bytes = WORDS * sizeof(uint64_t);
  uint64_t *words = aligned_alloc(HUGE_PAGE, bytes);
  if (!words) return EXIT_FAILURE;
  madvise(words, bytes, MADV_HUGEPAGE);
#pragma omp parallel for schedule(static)
  for (size_t i = 0; i < WORDS; i++) words[i] = 1;

  double best = 0;
  uint64_t total = 0;
  for (int pass = 0; pass < PASSES; pass++) {
    const double start = omp_get_wtime();
    total += sum_words(words);
    const double rate = (double)bytes / (omp_get_wtime() - start);
    if (rate > best) best = rate;
  }
  free(words);
  printf("%.0f\n", best);
  return total == (uint64_t)PASSES * WORDS ? EXIT_SUCCESS : EXIT_FAILURE;
}
