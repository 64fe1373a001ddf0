#include "solve/checkpoint.h"
#include "api/inspect/describe.h"
#include "base/numbers.h"
#include "base/options.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

/* Moves the options that differ from their defaults to the front, and counts them. */
static int64_t keep_chosen(char **names, char **texts, int64_t count, struct pool *pool,
                           lockstep_error *error) {
  lockstep_options options = lockstep_default_options();
  const struct option_value *defaults = options_altering_path(&options, pool, error);
  int64_t kept = 0;
  for (int64_t index = 0; index < count && !failed(error); index++) {
    const struct option_value *usual = defaults;
    while (usual->name && strcmp(usual->name, names[index]) != 0) usual++;
    if (usual->name && !strcmp(usual->text, texts[index])) continue;
    names[kept] = names[index];
    texts[kept++] = texts[index];
  }
  return kept;
}

void describe_checkpoint(struct report *report, const char *path, lockstep_error *error) {
  static const char *const keys[] = {"rows",  "columns", "ranks",   "step",
                                     "epoch", "passes",  "seconds", "objective"};
  struct pool pool = {};
  struct store store;
  store_open(&store, path, checkpoint_format, error);
  store_verify(&store);
  double numbers[COUNT_OF(keys)];
  for (int index = 0; index < COUNT_OF(keys); index++) numbers[index] = store_real(&store, keys[index]);
  char fingerprint[17];
  (void)snprintf(fingerprint, sizeof fingerprint, "%016" PRIx64,
                 (uint64_t)store_integer(&store, "fingerprint"));
  bool streaming = store_integer(&store, "layout");
  char **job = store_texts(&store, "job", 1, &pool);
  int64_t count = store_shape(&store, "option_names").rows;
  char **names = store_texts(&store, "option_names", count, &pool);
  char **texts = store_texts(&store, "option_values", count, &pool);
  count = keep_chosen(names, texts, count, &pool, error);
  if (store_close(&store)) {
    report_text(report, "kind", "checkpoint");
    report_text(report, "job", *job);
    for (int index = 0; index < COUNT_OF(keys); index++)
      if (!isnan(numbers[index])) report_number(report, keys[index], numbers[index]);
    report_flag(report, "streaming", streaming);
    report_text(report, "fingerprint", fingerprint);
    struct list options[] = {{"option", .texts = names}, {"value", .texts = texts}};
    if (count > 0 || report->json) report_table(report, "options", options, COUNT_OF(options), count);
  }
  pool_free(&pool);
}
