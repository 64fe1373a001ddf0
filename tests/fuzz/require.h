#ifndef FUZZ_REQUIRE_H
#define FUZZ_REQUIRE_H

#include <stdio.h>
#include <stdlib.h>

static inline void require(bool condition, const char *claim) {
  if (condition) return;
  (void)fprintf(stderr, "broken: %s\n", claim);
  abort();
}

#endif
