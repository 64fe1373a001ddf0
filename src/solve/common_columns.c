/* Each rank counts the columns in a sample of its rows, and the greatest count claims each place in the
 * table. */
#include "solve/common_columns.h"

#include "data/census.h"
#include "solve/sorting.h"

constexpr int LEAST_LIST_VALUES = 1 << 13;
constexpr int SAMPLE_VALUES = 1 << 20;
constexpr int MOST_COUNT = 1 << 20;

/* A fixed slot takes half the bytes of an entry, and less than a tenth of the time. */
constexpr double worthwhile_share = 0.3;

/* A claim is count 2^32 + column, which a double holds exactly. */
static void lodge_claims(const int32_t *counts, int32_t columns, double enough, int32_t mask,
                         double *claims) {
  for (int32_t column = 0; column < columns; column++) {
    if (counts[column] < enough) continue;
    double *claim = &claims[column & mask];
    *claim = larger(*claim, (double)(least(counts[column], MOST_COUNT) << 32 | column));
  }
}

/* The commonest come first, to share cache lines. */
static struct common_columns grant_claims(double *claims, int32_t mask, int32_t *columns, int32_t *table) {
  int32_t count = 0;
  for (int32_t place = 0; place <= mask; place++) {
    table[place] = place ^ mask;
    if (claims[place] > 0) claims[count++] = claims[place];
  }
  sort_descending(claims, count);
  count = (int32_t)least(count, mask) / 2 * 2;
  for (int32_t slot = 0; slot < count; slot++) {
    columns[slot] = (int32_t)((int64_t)claims[slot] & INT32_MAX);
    table[columns[slot] & mask] = columns[slot] ^ slot;
  }
  return (struct common_columns){count, mask, columns, table};
}

bool find_common_columns(struct objective *objective, int64_t list_rows, struct pool *pool,
                         struct common_columns *common, lockstep_error *error) {
  const struct shard *shard = objective->shard;
  double row_values = (double)shard->total_values / (double)shard->total_rows;
  double list_values = row_values * (double)list_rows;
  *common = (struct common_columns){};
  if (shard->streaming || list_values < LEAST_LIST_VALUES) return true;
  int32_t places = (int32_t)fmin(exp2(logb(list_values) - 1), MOST_COMMON);
  int64_t sample_size = clamp((int64_t)(SAMPLE_VALUES / row_values), 1, 16 * list_rows);
  struct pool scratch = {};
  struct selection sample =
      sample_rows(objective->rows, sample_size * objective->comm->size, 0, &scratch, error);
  int32_t *counts = pool_array(&scratch, int32_t, objective->columns, error);
  double *claims = pool_array(&scratch, double, places, error);
  int32_t *columns = pool_array(pool, int32_t, places, error);
  int32_t *table = pool_array(pool, int32_t, places, error);
  bool found = comm_agree(objective->comm, error);
  if (found) {
    count_sampled_values(shard, sample, counts);
    lodge_claims(counts, objective->columns, larger(3, worthwhile_share * sample.count / (double)list_rows),
                 places - 1, claims);
    comm_max(objective->comm, claims, places);
    *common = grant_claims(claims, places - 1, columns, table);
  }
  pool_free(&scratch);
  return found;
}
