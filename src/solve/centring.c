#include "solve/centring.h"

#include "base/vector.h"

void centring_create(struct centring *self, struct run *run, lockstep_error *error) {
  const struct objective *objective = run->objective;
  *self = (struct centring){.objective = objective};
  if (!objective_has_intercept(objective) || run->options->step > 0) return;
  int64_t room = objective->columns;
  self->columns = pool_array(&run->pool, int32_t, room, error);
  self->means = pool_array(&run->pool, double, room, error);
  if (device_is_apart(objective->device)) self->spread = pool_array(&run->pool, double, room, error);
  const struct state_entry entries[] = {
      {.name = "run/centred", .type = STATE_I64, .values = &self->count, .count = 1},
      {.name = "run/centred_columns",
       .type = STATE_I32,
       .values = self->columns,
       .count = room,
       .live = &self->count},
      {.name = "run/centred_means", .values = self->means, .count = room, .live = &self->count}};
  for (int i = 0; i < COUNT_OF(entries); i++) state_declare(&run->state, entries[i], error);
}

void centring_spread(const struct centring *self) {
  if (!self->spread) return;
  vector_zero(self->spread, self->objective->columns);
  for (int64_t i = 0; i < self->count; i++) self->spread[self->columns[i]] = self->means[i];
}

void centring_gradient(const struct centring *self, double *gradient) {
  int64_t outputs = self->objective->outputs;
  const double *restrict intercepts = gradient + self->objective->size - outputs;
  for (int64_t i = 0; i < self->count; i++) {
    double *restrict column = gradient + self->columns[i] * outputs;
    for (int64_t k = 0; k < outputs; k++) column[k] -= self->means[i] * intercepts[k];
  }
}

/* c.w for one output, in four running sums so that no addition waits for the last. */
static double mean_margin(const struct centring *self, const double *coefficients) {
  int64_t outputs = self->objective->outputs;
  double sums[4] = {};
  int64_t i = 0;
  for (; i + 4 <= self->count; i += 4)
    for (int lane = 0; lane < 4; lane++)
      sums[lane] += self->means[i + lane] * coefficients[self->columns[i + lane] * outputs];
  double sum = sums[0] + sums[1] + sums[2] + sums[3];
  for (; i < self->count; i++) sum += self->means[i] * coefficients[self->columns[i] * outputs];
  return sum;
}

static void shift_intercepts(const struct centring *self, double sign, double *point, double *total) {
  int64_t first = self->objective->size - self->objective->outputs;
  for (int64_t k = 0; self->count > 0 && k < self->objective->outputs; k++) {
    double shift = sign * mean_margin(self, point + k);
    point[first + k] += shift;
    if (total) total[first + k] += shift;
  }
}

void centring_enter(const struct centring *self, double *point) { shift_intercepts(self, 1, point, nullptr); }

void centring_leave(const struct centring *self, double *point, double *total) {
  shift_intercepts(self, -1, point, total);
}
