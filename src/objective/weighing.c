#include "objective/weighing.h"

#include "base/vector.h"

constexpr int PIECE_ENTRIES = 1 << 16;

struct weighing *weighing_create(struct objective *objective, struct request request, bool couplings,
                                 struct pool *pool, lockstep_error *error) {
  struct weighing *self = pool_array(pool, struct weighing, 1, error);
  if (!self) return nullptr;
  int64_t longest = request.rows.count;
  int64_t first_block = objective->shard->block_starts[1];
  if (!request.rows.list && longest > first_block)
    longest = clamp(PIECE_ENTRIES / request.outputs, 1, first_block);
  request.curvatures = pool_array(pool, double, longest *request.outputs, error);
  if (couplings) request.couplings = pool_array(pool, double, longest *request.outputs, error);
  *self = (struct weighing){.objective = objective,
                            .rows = request.rows,
                            .longest = (int32_t)longest,
                            .request = request,
                            .weights = request.outputs == 1 ? request.curvatures
                                                            : pool_array(pool, double, longest, error),
                            .totals = pool_array(pool, double, request.outputs, error)};
  return failed(error) ? nullptr : self;
}

static void weigh(struct weighing *self, lockstep_error *error) {
  struct sums sums = {};
  struct request request = self->request;
  request.sums = &sums;
  self->objective->rows_read += request.rows.count;
  device_evaluate(self->objective->device, &request, error);
  sums_add(&self->sums, sums);
  int64_t outputs = request.outputs;
  for (int64_t i = 0; i < request.rows.count; i++) {
    double sum = 0;
    for (int64_t k = 0; k < outputs; k++) {
      sum += request.curvatures[i * outputs + k];
      self->totals[k] += request.curvatures[i * outputs + k];
    }
    self->weights[i] = self->omitted && self->omitted[selected_row(&request.rows, (int32_t)i)] ? 0 : sum;
  }
  self->weighed = true;
}

/* A piece ends with its block, so that the caller's work on it needs no second reading. */
static bool cut_piece(struct weighing *self, int piece, lockstep_error *error) {
  struct selection *rows = &self->request.rows;
  int32_t first = piece == 0 ? self->rows.first : rows->first + rows->count;
  int64_t left = self->rows.first + self->rows.count - first;
  *rows = (struct selection){.first = first, .count = (int32_t)least(left, self->longest)};
  struct stretch stretch = {};
  bool found = next_stretch(self->objective->shard, rows, &stretch, error);
  rows->count = stretch.end;
  return found;
}

bool weigh_piece(struct weighing *self, int piece, lockstep_error *error) {
  if (failed(error)) return false;
  bool single = self->longest == self->rows.count;
  if (single && self->weighed) return piece == 0;
  if (!single && !cut_piece(self, piece, error)) return false;
  if (piece == 0) {
    self->sums = (struct sums){};
    vector_zero(self->totals, self->request.outputs);
  }
  weigh(self, error);
  return !failed(error);
}
