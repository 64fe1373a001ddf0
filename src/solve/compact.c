/* A method on rows that leave most of their columns empty, as hashed features do. The work on vectors
 * would dwarf that on the rows, so the method runs on a copy without those columns, and with the commonest
 * together, where they share cache lines. */
#include "base/vector.h"
#include "solve/costs.h"
#include "solve/methods.h"
#include "solve/narrowing.h"

struct compaction {
  struct run *run;
  struct narrowing narrowing;
};

/* Whatever the device, so that a checkpoint can move. */
bool compaction_may_pay(const struct objective *objective) {
  return objective->linear && objective->shard->sparse && objective->size >= 1 << 16 &&
         2 * vector_cost(objective) >= rows_cost(objective, (double)objective->rows.total);
}

/* Lists the columns that have values, by falling powers of two of their counts. */
static int32_t list_columns(const int64_t *counts, int32_t count, int32_t *columns) {
  constexpr int BITS = 64;
  int32_t starts[BITS + 1] = {};
  for (int32_t column = 0; column < count; column++)
    if (counts[column] > 0) starts[__builtin_clzll((uint64_t)counts[column]) + 1]++;
  for (int bit = 0; bit < BITS; bit++) starts[bit + 1] += starts[bit];
  for (int32_t column = 0; column < count; column++)
    if (counts[column] > 0) columns[starts[__builtin_clzll((uint64_t)counts[column])]++] = column;
  return starts[BITS];
}

static bool plan_copy(struct run *run, struct subset_plan *plan, lockstep_error *error) {
  struct pool pool = {};
  struct column_counts counts;
  int32_t *columns = pool_array(&run->pool, int32_t, run->objective->columns, error);
  bool counted = count_columns(run->objective, &pool, &counts, error);
  if (counted) {
    *plan = (struct subset_plan){.columns = columns,
                                 .count = list_columns(counts.everywhere, run->objective->columns, columns)};
    count_planned_values(&counts, plan);
  }
  pool_free(&pool);
  return counted;
}

/* If few columns turn out to be empty, the run becomes one of the method itself. */
static void *create(struct run *run, lockstep_error *error) {
  const struct method *method = direct_method(run->options, run->objective);
  struct subset_plan plan;
  struct compaction *self = pool_array(&run->pool, struct compaction, 1, error);
  if (!plan_copy(run, &plan, error)) return nullptr;
  if (plan.count == 0 || plan.count > 0.6 * run->objective->columns) {
    run->method = method;
    return method->create(run, error);
  }
  self->run = run;
  if (narrowing_open(&self->narrowing, run, &plan, method, error))
    state_nest(&run->state, "compact", &self->narrowing.run.state, error);
  return self;
}

static void show_setup(const struct compaction *self) {
  self->run->setup.batch = self->narrowing.run.setup.batch;
  self->run->setup.step = self->narrowing.run.setup.step;
}

/* An empty column's coefficient changes no margin, so zero is as good as any. */
static bool start(void *context, lockstep_error *error) {
  struct compaction *self = context;
  struct run *run = self->run;
  if (!narrowing_start(&self->narrowing, error)) return false;
  if (run->options->init) vector_zero(run->point, run->objective->size);
  narrowing_spread(&self->narrowing, self->narrowing.run.point, run->point);
  run->value = run->gap = NAN;
  show_setup(self);
  return true;
}

static bool advance(void *context, int64_t limit, lockstep_error *error) {
  struct compaction *self = context;
  struct run *run = self->run;
  struct run *narrow = &self->narrowing.run;
  narrow->stop = run->stop;
  narrow->passes = run->passes;
  if (!narrowing_advance(&self->narrowing, limit, error)) return false;
  narrowing_spread(&self->narrowing, narrow->point, run->point);
  run->step = narrow->step;
  run->epochs = narrow->epochs;
  run->epoch_part = narrow->epoch_part;
  run->value = narrow->value;
  run->gap = narrow->gap;
  run->evidence = narrow->evidence;
  run->stop = narrow->stop;
  return true;
}

static const double *answer(void *context, double *scratch) {
  const struct compaction *self = context;
  const struct run *narrow = &self->narrowing.run;
  if (!narrow->method->answer) return self->run->point;
  vector_zero(scratch, self->run->objective->size);
  narrowing_spread(&self->narrowing, run_answer(narrow), scratch);
  return scratch;
}

static void resumed(void *context, bool same_order) {
  struct compaction *self = context;
  narrowing_resumed(&self->narrowing, same_order);
  self->run->epoch_part = self->narrowing.run.epoch_part;
  show_setup(self);
}

static void destroy(void *context) { narrowing_close(&((struct compaction *)context)->narrowing); }

#define COMPACT(to_tolerance, diverges)                                                                      \
  {.runs_to_tolerance = (to_tolerance),                                                                      \
   .may_diverge = (diverges),                                                                                \
   .wraps = true,                                                                                            \
   .create = create,                                                                                         \
   .start = start,                                                                                           \
   .advance = advance,                                                                                       \
   .answer = answer,                                                                                         \
   .resumed = resumed,                                                                                       \
   .destroy = destroy}

const struct method *compacted(const struct method *method) {
  static const struct method searching = COMPACT(true, false);
  static const struct method converging = COMPACT(true, true);
  static const struct method budgeted = COMPACT(false, true);
  if (!method->may_diverge) return &searching;
  return method->runs_to_tolerance ? &converging : &budgeted;
}
