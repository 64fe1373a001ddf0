#include "data/memory.h"

#include "base/numbers.h"

#include <limits.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* The resident size of a process that has started MPI, HDF5 and BLAS and holds no rows. */
constexpr int PROCESS_BYTES = 48 << 20;

constexpr int LEAST_ROW_BYTES = 16 << 20;

/* The least limit on the way from a control group up to the root. `group` is consumed. */
static int64_t hierarchy_limit(const char *mount, char *group, const char *setting) {
  int64_t limit = INT64_MAX;
  for (char *end = group + strlen(group); end; end = strrchr(group, '/')) {
    *end = '\0';
    char path[2 * PATH_MAX];
    char text[32];
    (void)snprintf(path, sizeof path, "%s%s/%s", mount, group, setting);
    FILE *file = fopen(path, "re");
    if (!file) continue;
    int64_t bytes = fgets(text, sizeof text, file) ? strtoll(text, nullptr, 10) : 0; /* "max" reads as 0 */
    if (bytes > 0) limit = least(limit, bytes);
    (void)fclose(file);
  }
  return limit;
}

static int64_t control_group_limit() {
  int64_t limit = INT64_MAX;
  FILE *file = fopen("/proc/self/cgroup", "re");
  if (!file) return limit;
  char line[PATH_MAX];
  while (fgets(line, sizeof line, file)) {
    line[strcspn(line, "\n")] = '\0';
    char *version1 = strstr(line, ":memory:");
    if (version1)
      limit = least(limit, hierarchy_limit("/sys/fs/cgroup/memory", version1 + strlen(":memory:"),
                                           "memory.limit_in_bytes"));
    else if (strncmp(line, "0::", 3) == 0)
      limit = least(limit, hierarchy_limit("/sys/fs/cgroup", line + 3, "memory.max"));
  }
  (void)fclose(file);
  return limit;
}

int64_t memory_share(const struct comm *comm) {
  /* Installed memory, not free memory, so that a resumed run is laid out as it was before. */
  return least(sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE), control_group_limit()) / comm->host_size;
}

int64_t memory_limit(const struct comm *comm, const lockstep_options *options) {
  return options->memory > 0 ? options->memory : memory_share(comm);
}

bool memory_check_model(const struct comm *comm, int64_t limit, double parameters, const char *model,
                        lockstep_error *error) {
  double bytes = 4.0 * sizeof(double) * parameters;
  double room = (double)greatest(limit, memory_share(comm));
  return bytes <= room || refuse(error, "%s needs at least %.3g GB of memory, and a rank has %.3g GB", model,
                                 bytes / 1e9, room / 1e9);
}

int64_t memory_for_rows(int64_t limit) { return (limit - least(PROCESS_BYTES, limit / 2)) / 3 * 2; }

int64_t memory_for_method(const struct schema *schema, const lockstep_options *options) {
  bool history =
      !options->hidden[0] && (options->method == LOCKSTEP_METHOD_AUTO || options->method == LOCKSTEP_LBFGS);
  double parameters =
      (double)schema->columns * (options->hidden[0] ? options->hidden[0] : schema_outputs(schema));
  return (int64_t)fmin((history ? 32 : 12) * parameters * sizeof(double), 1e18);
}

int64_t memory_ceded(int64_t limit, int64_t method_bytes) {
  int64_t rows = memory_for_rows(limit);
  return clamp(method_bytes - rows / 2, 0, greatest(rows - greatest(rows / 8, LEAST_ROW_BYTES), 0));
}
