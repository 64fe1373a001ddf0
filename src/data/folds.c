/* The rows are put in line by class, shuffled within each, and dealt out like cards. A regression has one
 * class. Rows of weight 0 stay out of the line. */
#include "data/folds.h"

#include "base/permutation.h"

constexpr int NO_CLASS = -1;

struct class {
  int64_t start, count; /* in the line */
  int64_t next;         /* how many of its rows come before the one in hand */
  struct permutation order;
};

struct dealing {
  struct shard *shard;
  struct fold_plan plan;
  struct folds *folds;
  /* Until a row has its fold, that byte holds its class plus one: streamed rows leave little room for more.
   */
  int32_t *high_bits; /* [row]: the rest of it; null if there are few classes */
  int64_t *counts;    /* [class]: this rank's rows */
  struct class *classes;
};

typedef void row_visitor(struct dealing *dealing, int32_t row, double label, double weight);

static void visit_rows(struct dealing *dealing, row_visitor *visit, lockstep_error *error) {
  struct shard *shard = dealing->shard;
  for (int index = 0; index < shard->block_count && !failed(error); index++) {
    const row_block *block = shard_block_in_turn(shard, index, error);
    for (int32_t i = 0, row = shard->block_starts[index]; block && i < block->count; i++, row++)
      visit(dealing, row, block->labels[i], block->weights ? block->weights[i] : 1);
  }
}

static void note_class(struct dealing *dealing, int32_t row, double label, double weight) {
  int32_t class = weight == 0 ? NO_CLASS : dealing->shard->schema.class_count ? (int32_t)label : 0;
  if (class != NO_CLASS) dealing->counts[class]++;
  dealing->folds->of_row[row] = (uint8_t)(class + 1);
  if (dealing->high_bits) dealing->high_bits[row] = (class + 1) >> 8;
}

static int32_t noted_class(const struct dealing *dealing, int32_t row) {
  return (dealing->high_bits ? dealing->high_bits[row] << 8 : 0) + dealing->folds->of_row[row] - 1;
}

static void weigh_fold(struct dealing *dealing, int32_t row, double, double weight) {
  dealing->folds->weights[dealing->folds->of_row[row]] += weight;
}

static void line_up(struct dealing *dealing, struct comm *comm, int64_t class_count, int64_t *all_counts) {
  comm_gather_equal(comm, dealing->counts, (int)(class_count * (int64_t)sizeof *all_counts), all_counts);
  int64_t start = 0;
  for (int64_t index = 0; index < class_count; index++) {
    struct class *class = &dealing->classes[index];
    for (int rank = 0; rank < comm->size; rank++) {
      if (rank == comm->rank) class->next = class->count;
      class->count += all_counts[rank * class_count + index];
    }
    class->start = start;
    class->order = permutation_of(class->count, random_bits(dealing->plan.key, (uint64_t)index));
    start += class->count;
  }
}

static int32_t next_fold(const struct fold_plan *plan, struct class *class) {
  int64_t place = plan->ordered ? class->next : permuted(&class->order, class->next);
  class->next++;
  if (plan->count > 1) return class->count > 1 ? (int32_t)((class->start + place) % plan->count) : FOLD_KEPT;
  int64_t held = llround(plan->fraction * (double)(class->start + class->count)) -
                 llround(plan->fraction * (double)class->start);
  return place < least(held, class->count - 1) ? 0 : FOLD_KEPT;
}

static bool check_weights(const struct folds *folds, struct fold_plan plan, lockstep_error *error) {
  for (int fold = 0; fold < plan.count; fold++)
    if (folds->weights[fold] == 0)
      return plan.count > 1 ? refuse(error, "the data has too few rows for %d folds", plan.count)
                            : refuse(error, "--validation-fraction %g holds out no row", plan.fraction);
  return true;
}

bool folds_deal(struct folds *folds, lockstep_data *data, struct fold_plan plan, struct pool *pool,
                lockstep_error *error) {
  struct shard *shard = &data->shard;
  int64_t class_count = greatest(shard->schema.class_count, 1);
  struct pool scratch = {};
  *folds = (struct folds){.of_row = pool_array(pool, uint8_t, shard->rows, error)};
  struct dealing dealing = {
      .shard = shard,
      .plan = plan,
      .folds = folds,
      .high_bits = class_count > UINT8_MAX ? pool_array(&scratch, int32_t, shard->rows, error) : nullptr,
      .counts = pool_array(&scratch, int64_t, class_count, error),
      .classes = pool_array(&scratch, struct class, class_count, error)};
  int64_t *all_counts = pool_array(&scratch, int64_t, data->comm.size *class_count, error);
  visit_rows(&dealing, note_class, error);
  if (comm_agree(&data->comm, error)) {
    line_up(&dealing, &data->comm, class_count, all_counts);
    for (int64_t global_row = shard->first_row; global_row < shard->first_row + shard->rows; global_row++) {
      int32_t row = shard_local_row(shard, global_row);
      int32_t class = noted_class(&dealing, row);
      folds->of_row[row] =
          (uint8_t)(class == NO_CLASS ? FOLD_KEPT : next_fold(&plan, &dealing.classes[class]));
    }
    visit_rows(&dealing, weigh_fold, error);
    comm_sum(&data->comm, folds->weights, COUNT_OF(folds->weights));
  }
  pool_free(&scratch);
  return comm_agree(&data->comm, error) && check_weights(folds, plan, error);
}
