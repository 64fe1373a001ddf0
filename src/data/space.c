#include "data/space.h"

int64_t space_bytes(const struct shard *shard, int64_t rows, int64_t values) {
  int64_t size = (int64_t)precision_bytes(shard->precision);
  /* Room for weights is counted whether or not the labels turn out to need it. */
  int64_t per_row = (int64_t)sizeof(double) * (2 + shard->offset + shard->sparse);
  return rows * per_row +
         (shard->sparse ? values * (size + (int64_t)sizeof(int32_t)) : rows * shard->schema.columns * size);
}

bool space_take_labels(struct row_space *space, const struct shard *shard, int64_t rows, struct pool *pool,
                       lockstep_error *error) {
  if (shard->labelled && !space->labels) space->labels = pool_array(pool, double, rows, error);
  if (shard->offset && !space->offsets) space->offsets = pool_array(pool, double, rows, error);
  if (shard->weighted && !space->weights) {
    space->weights = pool_array(pool, double, rows, error);
    for (int64_t row = 0; space->weights && row < rows; row++) space->weights[row] = 1;
  }
  return !failed(error);
}

bool space_take_features(struct row_space *space, const struct shard *shard, int64_t rows, int64_t values,
                         struct pool *pool, lockstep_error *error) {
  space->precision = shard->precision;
  space->capacity = shard->sparse ? values : rows * shard->schema.columns;
  space->values = pool_take(pool, space->capacity, precision_bytes(shard->precision), error);
  if (shard->sparse) {
    space->starts = pool_array(pool, int64_t, rows + 1, error);
    space->indices = pool_array(pool, int32_t, values, error);
  }
  return !failed(error);
}

row_block space_rows(const struct row_space *space, int64_t count, int32_t columns) {
  return (row_block){.count = count,
                     .columns = columns,
                     .precision = space->precision,
                     .values = space->values,
                     .starts = space->starts,
                     .indices = space->indices,
                     .labels = space->labels,
                     .weights = space->weights,
                     .offsets = space->offsets};
}
