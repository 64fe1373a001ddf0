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

/* One list's entries in one bucket. */
struct entries {
  const int32_t *columns;
  const void *values;
  int64_t begin, end, outputs;
  bool narrow;
};

static struct entries entries_in(const struct touched *touched, struct column_list *list, int bucket) {
  return (struct entries){listed_columns(touched, list),
                          listed_values(touched, list),
                          list->starts[bucket],
                          list->starts[bucket + 1],
                          touched->outputs,
                          touched->precision == LOCKSTEP_F32};
}

PORTABLE double value_at(const struct entries *entries, int64_t index) {
  return number_at(entries->values, entries->narrow ? LOCKSTEP_F32 : LOCKSTEP_F64, index);
}

PORTABLE int32_t coming_column(const struct entries *entries, int64_t entry, int64_t ahead) {
  return entries->columns[least(entry + ahead, entries->end - 1)];
}

PORTABLE void add_single_entries(struct entries entries, bool narrow, double factor, double *restrict sums) {
  constexpr int AHEAD = 128;
  entries.narrow = narrow;
  int64_t entry = entries.begin;
  for (; entry + AHEAD < entries.end; entry++) {
    __builtin_prefetch(sums + entries.columns[entry + AHEAD], 1);
    sums[entries.columns[entry]] += factor * value_at(&entries, entry);
  }
  for (; entry < entries.end; entry++) sums[entries.columns[entry]] += factor * value_at(&entries, entry);
}

/* Adds `count` consecutive values, from the given one on. */
PORTABLE void add_run(const struct entries *entries, int64_t first, int64_t count, double factor,
                      double *restrict sums) {
  if (entries->narrow)
    for (int64_t k = 0; k < count; k++) sums[k] += factor * ((const float *)entries->values)[first + k];
  else
    for (int64_t k = 0; k < count; k++) sums[k] += factor * ((const double *)entries->values)[first + k];
}

static void add_entries(struct entries entries, double factor, double *restrict sums) {
  int64_t outputs = entries.outputs;
  if (outputs == 1 && entries.narrow) add_single_entries(entries, true, factor, sums);
  if (outputs == 1 && !entries.narrow) add_single_entries(entries, false, factor, sums);
  for (int64_t entry = entries.begin; outputs > 1 && entry < entries.end; entry++) {
    fetch_column(sums, coming_column(&entries, entry, 8), outputs);
    add_run(&entries, entry * outputs, outputs, factor, sums + entries.columns[entry] * outputs);
  }
}

/* Takes in a part of coordinate j's sum over the batch. Returns the kick for each unit of the clock's time.
 */
PORTABLE double kick_of(const struct update *u, enum rule rule, int64_t j, double sum, double scale) {
  if (rule == RULE_ADAGRAD) {
    double gradient = scale * batch_mean(u, true, sum, scale);
    u->second[j] += gradient * gradient;
    return adagrad_rate(-scale * gradient, u->second[j], u->epsilon);
  }
  if (rule != RULE_REDUCED) return -scale * scale * u->gradient_factor * sum;
  u->first[j] += u->absorb * sum; /* and so the glide takes that part */
  return -scale * scale * (u->gradient_factor - u->absorb) * sum;
}

PORTABLE void kick_entries(const struct kick *kick, enum rule rule, struct entries entries,
                           struct lazy_norm *norm) {
  const struct update u = *kick->update;
  const struct lazy lazy = kick->lazy;
  for (int64_t entry = entries.begin; entry < entries.end; entry++) {
    int32_t column = entries.columns[entry];
    lazy_fetch(&lazy, u.parameters, coming_column(&entries, entry, 16), entries.outputs);
    for (int64_t j = column * entries.outputs, k = 0; k < entries.outputs; j++, k++) {
      double sum = rule == RULE_ADAGRAD ? kick->sums[j] : value_at(&entries, entry * entries.outputs + k);
      if (rule == RULE_ADAGRAD) kick->sums[j] = 0;
      double stored_value = lazy_catch_up(&lazy, column, j, u.parameters[j], u.total ? u.total + j : nullptr);
      if (norm) lazy_norm_add(norm, &lazy, j, stored_value, -1);
      u.parameters[j] =
          stored_value + kick->duration * kick_of(&u, rule, j, sum, lazy.scale ? lazy.scale[j] : 1);
      if (norm) lazy_norm_add(norm, &lazy, j, u.parameters[j], 1);
    }
    if (lazy.stamps) lazy.stamps[column] = lazy.now;
  }
}

/* Where only decay acts, a kick is one addition. */
static void kick_plainly(const struct kick *kick, struct entries entries) {
  double factor = kick->duration * kick_of(kick->update, RULE_PLAIN, 0, 1, 1);
  int64_t common = kick->touched->common.count;
  add_run(&entries, -common, common, factor, kick->common);
  add_entries(entries, factor, kick->update->parameters);
}

static void kick_bucket(const struct kick *kick, int bucket, struct lazy_norm *norm) {
  const struct update *update = kick->update;
  const struct touched *touched = kick->touched;
  /* Adagrad alone is not linear in the sum. A column's first entry takes all of it, and the rest meet 0. */
  for (struct column_list *list = touched->lists; update->rule == RULE_ADAGRAD && list; list = list->next)
    add_entries(entries_in(touched, list, bucket), 1, kick->sums);
  for (struct column_list *list = touched->lists; list; list = list->next) {
    struct entries entries = entries_in(touched, list, bucket);
    if (update->rule == RULE_ADAGRAD)
      kick_entries(kick, RULE_ADAGRAD, entries, nullptr);
    else if (update->rule == RULE_REDUCED)
      kick_entries(kick, RULE_REDUCED, entries, norm);
    else if (kick->lazy.stamps || kick->lazy.scale || norm)
      kick_entries(kick, RULE_PLAIN, entries, norm);
    else
      kick_plainly(kick, entries);
  }
}

const struct step_kernels IN_VARIANT(steps) = {update_all, kick_bucket};
