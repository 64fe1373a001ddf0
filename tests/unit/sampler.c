/* The batches: what they hold, that no split of the rows changes them, and that they are fair. */
#include "data/sampler.h"
#include "base/permutation.h"
#include "support/fit.h"

#include <string.h>

static void permutations_are_bijections(void **) {
  const int64_t large[] = {1023, 1024, 1025, 16383, 16384, 16385, 65537, 1000003};
  for (int index = 0; index < 300 + COUNT_OF(large); index++) {
    int64_t count = index < 300 ? index + 1 : large[index - 300];
    struct problem memory = {};
    bool *seen = (bool *)problem_numbers(&memory, count / 8 + 1);
    struct permutation permutation = permutation_of(count, (uint64_t)index);
    for (int64_t number = 0; number < count; number++) {
      int64_t place = permuted(&permutation, number);
      assert_true(place >= 0 && place < count && !seen[place]);
      seen[place] = true;
    }
    pool_free(&memory.pool);
  }
}

/* Pearson's statistic lies within five deviations of its mean. */
static void assert_uniform(const double *tallies, int cells, int freedom) {
  double total = 0;
  for (int cell = 0; cell < cells; cell++) total += tallies[cell];
  double statistic = 0;
  for (int cell = 0; cell < cells; cell++) statistic += pow(tallies[cell] - total / cells, 2) * cells / total;
  assert_true(fabs(statistic - freedom) < 5 * sqrt(2 * freedom));
}

static void every_order_of_five_rows_is_as_likely(void **) {
  double tallies[120] = {};
  for (uint64_t key = 0; key < 12000; key++) {
    struct permutation permutation = permutation_of(5, random_bits(key, 0));
    int order = 0;
    for (int i = 0; i < 5; i++) {
      order *= 5 - i;
      for (int later = i + 1; later < 5; later++)
        order += permuted(&permutation, later) < permuted(&permutation, i);
    }
    tallies[order]++;
  }
  assert_uniform(tallies, 120, 119);
}

/* A sorted file is the reason for shuffling: where a row lands must say nothing of where its neighbour does.
 */
static void neighbours_part_company(void **) {
  const int64_t counts[] = {5000, 100000, 3000000000};
  const int64_t gaps[] = {1, 512};
  for (int index = 0; index < 2 * COUNT_OF(counts); index++) {
    int64_t count = counts[index / 2];
    struct permutation permutation = permutation_of(count, 7);
    double tallies[64] = {};
    for (int64_t row = 0; row < least(count / 4, 20000); row++)
      tallies[permuted(&permutation, row) * 8 / count * 8 +
              permuted(&permutation, row + gaps[index % 2]) * 8 / count]++;
    assert_uniform(tallies, 64, 63);
  }
}

/* For each step a hash of its rows in any order, and their number; for each row, how often it was drawn. */
struct epoch {
  int64_t steps;
  double *hashes, *counts, *sizes, *draws;
};

static struct epoch draw_epoch(struct problem *memory, struct sampler whole, int64_t number, int64_t batch,
                               int ranks) {
  int64_t total = whole.rows.total;
  int64_t steps = divide_up(total, batch);
  struct epoch epoch = {steps, problem_numbers(memory, steps), problem_numbers(memory, steps),
                        problem_numbers(memory, steps), problem_numbers(memory, total)};
  for (int rank = 0; rank < ranks; rank++) {
    struct sampler sampler = whole;
    sampler.threads = rank % 3 + 1;
    sampler.rows.first = total * rank * rank / ((int64_t)ranks * ranks);
    sampler.rows.count =
        (int32_t)(total * (rank + 1) * (rank + 1) / ((int64_t)ranks * ranks) - sampler.rows.first);
    lockstep_error error = {};
    /* What was planned before must leave no trace. */
    assert_true(sampler_plan(&sampler, number + 1, rank % 2 ? batch : 1, &error));
    assert_true(sampler_plan(&sampler, number, batch, &error));
    assert_int_equal(sampler.steps, steps);
    for (int64_t step = 0; step < steps; step++) {
      struct batch drawn = sampler_batch(&sampler, step);
      assert_true(rank == 0 || epoch.sizes[step] == drawn.size);
      epoch.sizes[step] = drawn.size;
      epoch.counts[step] += drawn.rows.count;
      for (int32_t position = 0; position < drawn.rows.count; position++) {
        int64_t row = selected_row(&drawn.rows, position);
        assert_true(row >= 0 && row < sampler.rows.count);
        epoch.hashes[step] += (double)(random_bits(0, (uint64_t)(sampler.rows.first + row)) >> 36);
        epoch.draws[sampler.rows.first + row]++;
      }
    }
    sampler_free(&sampler);
  }
  return epoch;
}

static bool same_batches(struct epoch a, struct epoch b) {
  return memcmp(a.hashes, b.hashes, (size_t)a.steps * sizeof(double)) == 0;
}

static void check_rule(struct sampler whole, int64_t batch) {
  struct problem memory = {};
  int64_t total = whole.rows.total;
  struct epoch alone = draw_epoch(&memory, whole, 3, batch, 1);
  for (int ranks = 2; ranks < 9; ranks += ranks - 1)
    assert_true(same_batches(alone, draw_epoch(&memory, whole, 3, batch, ranks)));
  for (int64_t step = 0; !whole.distinct && step < alone.steps; step++) {
    assert_true(alone.counts[step] == alone.sizes[step]);
    if (whole.rule == LOCKSTEP_RANDOM) assert_int_equal(alone.counts[step], batch);
    if (whole.rule == LOCKSTEP_SHUFFLE)
      assert_int_equal(alone.counts[step], least(batch, total - step * batch));
  }
  for (int64_t row = 0; whole.rule != LOCKSTEP_RANDOM && row < total; row++)
    assert_true(alone.draws[row] == 1);
  if (total > 50 && alone.steps > 1) {
    bool fixed = whole.rule == LOCKSTEP_CYCLIC;
    assert_int_equal(same_batches(alone, draw_epoch(&memory, whole, 4, batch, 1)), fixed);
    whole.key++;
    assert_int_equal(same_batches(alone, draw_epoch(&memory, whole, 3, batch, 1)), fixed);
  }
  pool_free(&memory.pool);
}

static void any_split_gives_the_same_batches(void **) {
  const int64_t shapes[][2] = {{1, 1},     {3, 1},    {3, 2},     {100, 1},    {100, 7},     {100, 99},
                               {100, 100}, {1000, 3}, {4096, 64}, {20011, 49}, {20011, 5000}};
  const struct sampler rules[] = {{.rule = LOCKSTEP_SHUFFLE},
                                  {.rule = LOCKSTEP_RANDOM},
                                  {.rule = LOCKSTEP_RANDOM, .distinct = true},
                                  {.rule = LOCKSTEP_CYCLIC},
                                  {.rule = LOCKSTEP_CYCLIC, .run = 5}};
  for (int shape = 0; shape < COUNT_OF(shapes); shape++)
    for (int rule = 0; rule < COUNT_OF(rules); rule++) {
      struct sampler whole = rules[rule];
      whole.rows.total = shapes[shape][0];
      whole.key = 11;
      check_rule(whole, shapes[shape][1]);
    }
}

static void cyclic_step_k_takes_every_row_k_modulo_the_steps(void **) {
  for (int64_t batch = 1; batch <= 23; batch++) {
    struct sampler sampler = {.rows = {.total = 23, .count = 23}, .rule = LOCKSTEP_CYCLIC, .threads = 1};
    lockstep_error error = {};
    assert_true(sampler_plan(&sampler, 2, batch, &error));
    for (int64_t step = 0; step < sampler.steps; step++) {
      struct selection rows = sampler_batch(&sampler, step).rows;
      assert_int_equal(rows.count, divide_up(23 - step, sampler.steps));
      for (int32_t i = 0; i < rows.count; i++)
        assert_int_equal(selected_row(&rows, i), step + i * sampler.steps);
    }
    sampler_free(&sampler);
  }
}

static void random_draws_are_uniform_and_repeat(void **) {
  for (int distinct = 0; distinct < 2; distinct++) {
    struct problem memory = {};
    struct sampler whole = {.rows = {.total = 50}, .rule = LOCKSTEP_RANDOM, .distinct = distinct};
    double tallies[50] = {};
    double most = 0;
    double drawn = 0;
    double promised = 0;
    for (int64_t number = 0; number < 1000; number++) {
      struct epoch epoch = draw_epoch(&memory, whole, number, 50, 1);
      for (int row = 0; row < 50; row++) {
        tallies[row] += epoch.draws[row];
        most = fmax(most, epoch.draws[row]);
      }
      drawn += epoch.counts[0];
      promised += epoch.sizes[0];
    }
    assert_uniform(tallies, 50, 49);
    assert_int_equal(most > 1, !distinct);
    assert_close(drawn, promised, 0.01);
    pool_free(&memory.pool);
  }
}

static void samples_are_spread_and_ignore_the_split(void **) {
  struct pool pool = {};
  lockstep_error error = {};
  struct selection whole = sample_rows((struct holding){.total = 1003, .count = 1003}, 100, 5, &pool, &error);
  assert_between(whole.count, 100, 101);
  for (int32_t i = 0; i < whole.count; i++) assert_int_equal(selected_row(&whole, i) / 10, i);
  const int32_t cuts[] = {0, 3, 3, 4, 417, 1003};
  int32_t found = 0;
  for (int rank = 0; rank + 1 < COUNT_OF(cuts); rank++) {
    struct holding rows = {.total = 1003, .first = cuts[rank], .count = cuts[rank + 1] - cuts[rank]};
    struct selection part = sample_rows(rows, 100, 5, &pool, &error);
    for (int32_t i = 0; i < part.count; i++)
      assert_int_equal(cuts[rank] + selected_row(&part, i), selected_row(&whole, found++));
  }
  assert_int_equal(found, whole.count);
  pool_free(&pool);
}

/* A step of length 1 from zero lands at minus the estimate, so the mean over seeds shows its bias. */
static void single_rows_estimate_the_weighted_gradient(void **) {
  constexpr int ROWS = 6;
  constexpr int SEEDS = 900;
  struct problem problem = {.loss.kind = LOCKSTEP_SQUARED, .rows = ROWS, .columns = 2, .weighted = true};
  problem_draw(&problem);
  problem.weights[2] = 1000;
  const double zeros[3] = {};
  double steps[ROWS][3] = {};
  double mean[3] = {};
  double truth[3];
  for (int row = 0; row < ROWS; row++) {
    add_row_gradient(&problem, row, zeros, -ROWS / total_weight(&problem), steps[row]);
    for (int j = 0; j < 3; j++) mean[j] -= steps[row][j] / ROWS;
  }
  plain_objective(&problem, 0, zeros, truth);
  assert_all_close(mean, truth, 3, 1e-15);
  for (lockstep_sampling rule = LOCKSTEP_SHUFFLE; rule <= LOCKSTEP_RANDOM; rule++) {
    double tallies[ROWS] = {};
    for (int seed = 0; seed < SEEDS; seed++) {
      lockstep_options options =
          options_from(&problem, "method=sgd step=1 batch=1 max-steps=1 seed=%d", seed);
      options.sampling = rule;
      const double *point = fit(&problem, MPI_COMM_NULL, false, &options).point;
      int row = 0;
      while (row < ROWS - 1 && fabs(point[2] - steps[row][2]) > 1e-12) row++;
      assert_all_close(point, steps[row], 3, 1e-14);
      tallies[row]++;
    }
    assert_uniform(tallies, ROWS, ROWS - 1);
  }
  pool_free(&problem.pool);
}

int main() {
  const struct CMUnitTest tests[] = {cmocka_unit_test(permutations_are_bijections),
                                     cmocka_unit_test(every_order_of_five_rows_is_as_likely),
                                     cmocka_unit_test(neighbours_part_company),
                                     cmocka_unit_test(any_split_gives_the_same_batches),
                                     cmocka_unit_test(cyclic_step_k_takes_every_row_k_modulo_the_steps),
                                     cmocka_unit_test(random_draws_are_uniform_and_repeat),
                                     cmocka_unit_test(samples_are_spread_and_ignore_the_split),
                                     cmocka_unit_test(single_rows_estimate_the_weighted_gradient)};
  return cmocka_run_group_tests(tests, nullptr, nullptr);
}
