#include "data/census.h"

#include <math.h>

void count_column_values(struct shard *shard, int64_t *counts, lockstep_error *error) {
  for (int32_t column = 0; !shard->sparse && column < shard->schema.columns; column++)
    counts[column] += shard->rows;
  const row_block *block = nullptr;
  for (int index = 0; shard->sparse && (block = shard_block_in_turn(shard, index, error)); index++)
    for (int64_t row = 0; row < block->count; row++)
      for (int64_t at = block->starts[row], end = block->starts[row + 1]; at < end; at++)
        counts[block->indices[at]]++;
}

void count_sampled_values(const struct shard *shard, struct selection rows, int32_t *counts) {
  const row_block *block = &shard->resident;
  for (int32_t position = 0; position < rows.count; position++) {
    const int64_t *start = block->starts + selected_row(&rows, position);
    for (int64_t at = start[0]; at < start[1]; at++) counts[block->indices[at]]++;
  }
}

void find_column_peaks(struct shard *shard, double enough, double *peaks, lockstep_error *error) {
  int32_t short_of_it = shard->schema.columns;
  const row_block *block = nullptr;
  for (int index = 0; short_of_it > 0 && (block = shard_block_in_turn(shard, index, error)); index++)
    for (int64_t row = 0; short_of_it > 0 && row < block->count; row++) {
      int64_t first = row_start(block, row);
      int64_t end = row_start(block, row + 1);
      for (int64_t at = first; at < end; at++) {
        double *peak = &peaks[block->starts ? block->indices[at] : at - first];
        if (*peak >= enough) continue;
        *peak = fmax(*peak, fabs(row_value(block, at)));
        short_of_it -= *peak >= enough;
      }
    }
}

void sum_row_sizes(const struct shard *shard, bool by_norm, double sums[2]) {
  constexpr int SAMPLED = 8;
  const row_block *block = &shard->resident;
  double total = 0;
  double squares = 0;
  for (int64_t row = 0; row < block->count; row++) {
    int64_t length = block->starts[row + 1] - block->starts[row];
    int64_t sampled = by_norm ? least(length, SAMPLED) : 0;
    double square = 0;
    for (int64_t at = block->starts[row]; at < block->starts[row] + sampled; at++)
      square += row_value(block, at) * row_value(block, at);
    double size = (double)length * (sampled ? square / (double)sampled : 1);
    total += size;
    squares += size * size;
  }
  sums[0] += total;
  sums[1] += squares;
}
