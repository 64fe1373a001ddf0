/* auto reaches the optimum of drawn problems, and `converged` is true. */
#include "base/random.h"
#include "support/optimum.h"

#include <stdlib.h>

struct dice {
  uint64_t key, count;
};

static int roll(struct dice *dice, int sides) { return (int)random_below(dice->key, dice->count++, sides); }

/* Gives columns the faults of raw data: wild scales, large means, and copies. */
static void roughen(struct problem *problem, struct dice *dice) {
  for (int64_t j = 0; j < problem->columns; j++) {
    int fault = roll(dice, 8);
    double scale = exp2(roll(dice, 28) - 10);
    for (int64_t i = 0; i < problem->rows; i++) {
      double *x = &problem->x[i * problem->columns + j];
      if (fault < 3) *x *= scale;
      if (fault == 3 && problem->zeros == 0) *x = (float)(1000 + *x / 64);
      if (fault == 4 && j > 0) *x = x[-1];
    }
  }
}

static void check_drawn_problem(uint64_t seed) {
  static const int32_t heights[] = {6, 40, 300, 2000};
  static const int32_t widths[] = {1, 3, 12, 45};
  static const char *const penalties[] = {"",        "",        "l2=1e-6",         "l2=10",
                                          "l1=1e-3", "l1=0.03", "l1=3e-3 l2=1e-2", "radius=0.7"};
  struct dice dice = {random_bits(seed, 0), 0};
  lockstep_loss loss = (lockstep_loss)(LOCKSTEP_LOGISTIC + roll(&dice, 6));
  struct problem problem = {.loss = {.kind = loss}, .seed = seed};
  problem.rows = heights[roll(&dice, COUNT_OF(heights))];
  problem.columns = widths[roll(&dice, COUNT_OF(widths))];
  if (seed % 5 == 4 && problem.rows <= 300)
    problem.columns = 130 + 4 * problem.columns; /* l1 then works on subsets */
  problem.outputs = loss == LOCKSTEP_SOFTMAX ? 3 + roll(&dice, 2) : 1;
  problem.zeros = roll(&dice, 2) ? 0.9 : 0;
  problem.weighted = roll(&dice, 3) == 0;
  problem.offset = roll(&dice, 3) == 0 && loss != LOCKSTEP_SOFTMAX;
  problem_draw(&problem);
  bool rough = roll(&dice, 2);
  if (rough) roughen(&problem, &dice);
  const char *penalty = penalties[roll(&dice, COUNT_OF(penalties))];
  const char *intercept = roll(&dice, 4) ? "" : "no-intercept";
  const char *standardize = roll(&dice, 4) ? "" : "standardize";
  bool sparse = roll(&dice, 2);
  lockstep_precision stored = roll(&dice, 2) ? LOCKSTEP_F32 : LOCKSTEP_F64;
  lockstep_options options = options_from(&problem, "%s %s %s", penalty, intercept, standardize);
  describe_case("seed %d: %s, %d x %d, zeros %g, rough %d, sparse %d, stored %d, %s %s %s", (int)seed,
                lockstep_loss_name(loss), problem.rows, problem.columns, problem.zeros, rough, sparse, stored,
                penalty, intercept, standardize);
  assert_reaches_optimum(&problem, MPI_COMM_WORLD, sparse, stored, &options);
  pool_free(&problem.pool);
}

/* Each rank count draws its own problems. LOCKSTEP_TEST_SEEDS=FIRST,COUNT draws others. */
static void drawn_problems_reach_their_optima(void **) {
  int ranks = world_size();
  char *chosen = getenv("LOCKSTEP_TEST_SEEDS");
  uint64_t first = chosen ? strtoull(chosen, &chosen, 10) : 1000 * (uint64_t)ranks;
  uint64_t count = chosen ? strtoull(chosen + 1, nullptr, 10) : 240 / (uint64_t)(ranks * ranks);
  for (uint64_t seed = first; seed < first + count; seed++) check_drawn_problem(seed);
}

int main() {
  const struct CMUnitTest tests[] = {cmocka_unit_test(drawn_problems_reach_their_optima)};
  return run_mpi_tests(tests);
}
