/* Problems large enough to call on each of auto's parts. The rank counts 1 to 4 take turns. */
#include "support/optimum.h"

/* Between them these take the stochastic phase, every preconditioner, a split history, empty columns and
 * every kind of l1 step. */
static void larger_shapes_reach_their_optima(void **) {
  static const struct {
    lockstep_loss loss;
    int32_t rows, columns, outputs;
    double zeros;
    const char *options;
  } cases[] = {
      {LOCKSTEP_LOGISTIC, 400000, 8, 1, 0, "seed=1"},
      {LOCKSTEP_POISSON, 60000, 180, 1, 0, "seed=1"},
      {LOCKSTEP_SOFTMAX, 3000, 120, 5, 0, "no-intercept"},
      {LOCKSTEP_SQUARED, 1500, 1400, 1, 0, "seed=1"},
      {LOCKSTEP_LOGISTIC, 1500, 1400, 1, 0, "no-intercept"},
      {LOCKSTEP_LOGISTIC, 1500, 4200, 1, 0.99, "l2=1e-6"},
      {LOCKSTEP_LOGISTIC, 1000, 4200, 1, 0.99, "l1=3e-4"},
      {LOCKSTEP_LOGISTIC, 600, 4200, 1, 0.99, "standardize epochs=300"},
      {LOCKSTEP_LOGISTIC, 12000, 900, 1, 0, "l1=2e-4"},
      {LOCKSTEP_SQUARED, 12000, 900, 1, 0, "l1=2e-4 no-intercept"},
      {LOCKSTEP_LOGISTIC, 8000, 1200, 1, 0.8, "l1=1e-4 no-intercept"},
      {LOCKSTEP_SOFTMAX, 200, 6000, 6, 0, "seed=1"},
      {LOCKSTEP_SQUARED_HINGE, 2000, 200, 1, 0.5, "method=lbfgs"},
      {LOCKSTEP_SOFTMAX, 400, 420, 80, 0, "l2=0.01"},
      {LOCKSTEP_LOGISTIC, 50, 70000, 1, 0.998, "seed=1"},
      {LOCKSTEP_HUBER, 50, 70000, 1, 0.998, "radius=0.5"},
      {LOCKSTEP_SOFTMAX, 50, 25000, 3, 0.998, "l1=2e-3 standardize"},
  };
  int ranks = world_size();
  for (int i = (ranks - 1) % 4; i < COUNT_OF(cases); i += 4) {
    struct problem problem = {.loss = {.kind = cases[i].loss},
                              .rows = cases[i].rows,
                              .columns = cases[i].columns,
                              .outputs = cases[i].outputs,
                              .zeros = cases[i].zeros,
                              .uneven = true,
                              .seed = (uint64_t)i};
    problem_draw(&problem);
    lockstep_options options = options_from(&problem, "%s", cases[i].options);
    describe_case("shape %d", i);
    assert_reaches_optimum(&problem, MPI_COMM_WORLD, cases[i].zeros > 0, LOCKSTEP_F32, &options);
    pool_free(&problem.pool);
  }
}

int main() {
  const struct CMUnitTest tests[] = {cmocka_unit_test(larger_shapes_reach_their_optima)};
  return run_mpi_tests(tests);
}
