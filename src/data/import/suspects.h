/* Columns of numbers that may not be quantities: dates and identifiers by their names, and counters under any
 * name. */
#ifndef DATA_IMPORT_SUSPECTS_H
#define DATA_IMPORT_SUSPECTS_H

#include "data/import/draft.h"

/* Of one file. */
struct suspects {
  int32_t count;
  struct suspect *list; /* [count], in the pool */
  int64_t first_row, first_number;
};

bool suspects_list(struct suspects *suspects, const struct draft *draft, struct pool *pool,
                   lockstep_error *error);

/* Looks at draft->row, which is about to be added. */
void suspects_watch(struct suspects *suspects, const struct draft *draft);

/* After the file's last row. */
bool suspects_judge(const struct suspects *suspects, const struct draft *draft, const char *path,
                    lockstep_error *error);

#endif
