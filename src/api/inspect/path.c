#include "api/inspect/describe.h"
#include "base/numbers.h"

#include <math.h>

static bool applies(const double *figures, int64_t count) {
  for (int64_t index = 0; index < count; index++)
    if (!isnan(figures[index])) return true;
  return false;
}

void describe_path(struct report *report, const char *path, lockstep_error *error) {
  static const char *const keys[] = {
      "l2", "l1", "steps", "norm", "nonzeros", "validation_loss", "standard_error", "validation_accuracy"};
  struct pool pool = {};
  struct store store;
  store_open(&store, path, PATH_FORMAT, error);
  store_verify(&store);
  struct store_word varies = store_word(&store, "varies");
  int64_t best = store_integer(&store, "best");
  int64_t count = store_shape(&store, "norm").rows;
  int64_t folds = store_shape(&store, "fold_loss").rows;
  struct list table[1 + COUNT_OF(keys)] = {{.key = "point"}};
  int shown = 1;
  for (int index = 0; index < COUNT_OF(keys); index++) {
    double *figures = pool_array(&pool, double, count, error);
    if (store_get(&store, keys[index], (struct store_shape){.rows = count}, figures) &&
        applies(figures, count))
      table[shown++] = (struct list){keys[index], .numbers = figures};
  }
  if (store_close(&store)) {
    report_text(report, "kind", "path");
    report_text(report, "varies", varies.text);
    report_number(report, "folds", (double)folds);
    report_number(report, "best", (double)best);
    report_table(report, "points", table, shown, count);
  }
  pool_free(&pool);
}
