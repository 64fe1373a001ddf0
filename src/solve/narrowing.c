#include "solve/narrowing.h"

#include "data/census.h"

bool count_columns(const struct objective *objective, struct pool *pool, struct column_counts *counts,
                   lockstep_error *error) {
  bool alone = objective->comm->size == 1;
  counts->here = pool_array(pool, int64_t, objective->columns, error);
  counts->everywhere = alone ? counts->here : pool_array(pool, int64_t, objective->columns, error);
  if (!failed(error)) count_column_values(objective->shard, counts->here, error);
  if (!comm_agree(objective->comm, error)) return false;
  for (int32_t column = 0; !alone && column < objective->columns; column++)
    counts->everywhere[column] = counts->here[column];
  comm_sum_integers(objective->comm, counts->everywhere, objective->columns);
  return true;
}

void count_planned_values(const struct column_counts *counts, struct subset_plan *plan) {
  plan->values = plan->total_values = 0;
  for (int32_t j = 0; j < plan->count; j++) {
    plan->values += counts->here[plan->columns[j]];
    plan->total_values += counts->everywhere[plan->columns[j]];
  }
}

/* Where the wide parameters have the narrow column `place`, or the intercepts. */
static int64_t wide_start(const struct narrowing *self, int64_t place) {
  const struct objective *wide = self->wide->objective;
  return (int64_t)(place < self->plan.count ? self->plan.columns[place] : wide->columns) * wide->outputs;
}

static void gather(const struct narrowing *self, const double *wide, double *narrow) {
  int64_t outputs = self->objective.outputs;
  for (int64_t place = 0; place <= self->plan.count; place++)
    for (int64_t k = 0; k < outputs; k++) narrow[place * outputs + k] = wide[wide_start(self, place) + k];
}

void narrowing_spread(const struct narrowing *self, const double *narrow, double *wide) {
  int64_t outputs = self->objective.outputs;
  for (int64_t place = 0; place <= self->plan.count; place++)
    for (int64_t k = 0; k < outputs; k++) wide[wide_start(self, place) + k] = narrow[place * outputs + k];
}

/* A path changes these between fits, and a checkpoint restores only the wide ones. */
static void take_settings(struct narrowing *self) {
  const struct objective *wide = self->wide->objective;
  struct objective *narrow = &self->objective;
  self->shard.escape = wide->shard->escape;
  narrow->mask = wide->mask;
  narrow->total_weight = wide->total_weight;
  narrow->precision = wide->precision;
  narrow->l2 = wide->l2;
  narrow->l1 = wide->l1;
  narrow->radius = wide->radius;
  narrow->alarm = wide->alarm;
  narrow->called = wide->called;
}

/* A pass over the copy counts for its share of the values. */
static void report_back(struct narrowing *self) {
  struct objective *wide = self->wide->objective;
  double share = (double)self->plan.total_values / (double)greatest(wide->shard->total_values, 1);
  wide->rows_read += (int64_t)(share * (double)self->objective.rows_read);
  wide->precision = self->objective.precision;
  wide->called = self->objective.called;
  self->objective.rows_read = 0;
}

bool narrowing_open(struct narrowing *self, struct run *wide, const struct subset_plan *plan,
                    const struct method *method, lockstep_error *error) {
  self->wide = wide;
  self->plan = *plan;
  subset_create(&self->shard, wide->objective->shard, plan, error);
  if (!comm_agree(wide->comm, error) ||
      !linear_open_subset(&self->objective, wide->objective, &self->shard, wide->options, error))
    return false;
  take_settings(self);
  gather(self, wide->objective->penalty, self->objective.penalty);
  run_create(&self->run, method, nullptr, wide->options, &self->objective, error);
  return comm_agree(wide->comm, error);
}

void narrowing_close(struct narrowing *self) {
  run_destroy(&self->run);
  objective_close(&self->objective);
  pool_free(&self->shard.pool);
}

bool narrowing_start(struct narrowing *self, lockstep_error *error) {
  take_settings(self);
  run_rewind(&self->run);
  gather(self, self->wide->point, self->run.point);
  bool started = self->run.method->start(self->run.self, error);
  report_back(self);
  return started;
}

void narrowing_resumed(struct narrowing *self, bool same_order) {
  take_settings(self);
  if (self->run.method->resumed) self->run.method->resumed(self->run.self, same_order);
}

bool narrowing_advance(struct narrowing *self, int64_t limit, lockstep_error *error) {
  take_settings(self);
  bool advanced = run_advance(&self->run, limit, error);
  report_back(self);
  return advanced;
}
