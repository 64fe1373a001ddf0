/* The update rules as loops: over every coordinate, or lazily over the columns that a batch touched. */
#include "kernels/cpu/lanes.h"
#include "kernels/kernels.h"

PORTABLE void update_range(const struct update *update, enum rule rule, int64_t begin, int64_t end) {
  const struct update u = *update;
  if (is_bare(&u)) {
#pragma omp simd
    for (int64_t j = begin; j < end; j++)
      u.parameters[j] =
          updated_as(&u, rule, true, j, u.parameters[j], u.gradient[j], u.penalty[j], u.scale[j]);
  } else {
#pragma omp simd
    for (int64_t j = begin; j < end; j++)
      u.parameters[j] = updated(&u, rule, j, u.parameters[j], u.gradient[j], u.penalty[j], u.scale[j]);
  }
}

static void update_all(const struct update *update, int64_t begin, int64_t end) {
  switch (update->rule) {
  case RULE_PLAIN: update_range(update, RULE_PLAIN, begin, end); break;
  case RULE_MOMENTUM: update_range(update, RULE_MOMENTUM, begin, end); break;
  case RULE_REDUCED: update_range(update, RULE_REDUCED, begin, end); break;
  case RULE_ADAGRAD: update_range(update, RULE_ADAGRAD, begin, end); break;
  case RULE_ADAM: update_range(update, RULE_ADAM, begin, end); break;
  case RULE_ADAMAX: update_range(update, RULE_ADAMAX, begin, end); break;
  }
  for (int64_t j = begin; update->total && j < end; j++) update->total[j] += update->parameters[j];
}

PORTABLE void update_columns(const struct update *update, enum rule rule, const struct lazy *clock,
                             const int32_t *columns, const double *sums, int64_t count, int64_t outputs) {
  enum { AHEAD = 16 };
  const struct update u = *update;
  const struct lazy lazy = *clock;
  double decay = lazy.ticks[lazy.now].decay;
  double growth = 1 / lazy.ticks[lazy.now + 1].decay;
  for (int64_t slot = 0; slot < count; slot++) {
    int32_t column = columns[slot];
    __builtin_prefetch(u.parameters + columns[least(slot + AHEAD, count - 1)] * outputs, 1);
    for (int64_t j = column * outputs, k = 0; k < outputs; j++, k++) {
      double missed = 0;
      double w = decay * lazy_catch_up(&lazy, column, j, u.parameters[j], &missed);
      w = updated(&u, rule, j, w, *sums++, lazy.scale ? u.penalty[j] : 1, lazy.scale ? u.scale[j] : 1);
      u.parameters[j] = w * growth;
      if (u.total) u.total[j] += missed + w;
    }
    if (lazy.stamps) lazy.stamps[column] = lazy.now + 1;
  }
}

static void update_listed(const struct update *update, const struct lazy *lazy, const int32_t *columns,
                          const double *sums, int64_t count, int32_t outputs) {
  if (update->rule == RULE_PLAIN && outputs == 1)
    update_columns(update, RULE_PLAIN, lazy, columns, sums, count, 1);
  else if (update->rule == RULE_REDUCED)
    update_columns(update, RULE_REDUCED, lazy, columns, sums, count, outputs);
  else
    update_columns(update, update->rule, lazy, columns, sums, count, outputs);
}

const struct step_kernels IN_VARIANT(steps) = {update_all, update_listed};
