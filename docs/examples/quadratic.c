/* Minimises a noisy 1.25 (x1 + 6)^2 + (x2 - 8)^2: each term has its own minimum, scattered about (-6, 8).
 *
 *   cc -std=c23 quadratic.c $(pkg-config --cflags --libs lockstep) -lm -o quadratic
 *   mpirun -n 2 ./quadratic */
#include <lockstep/lockstep.h>

#include <math.h>

constexpr int TERMS = 1000;

static const char *evaluate(const double *x, const int64_t *rows, int64_t count, double *value,
                            double *gradient, void *context) {
  double noise = *(const double *)context;
  for (int64_t i = 0; i < count; i++) {
    double angle = 2 * acos(-1) * (double)rows[i] / TERMS;
    double a = x[0] + 6 + noise * cos(angle);
    double b = x[1] - 8 + noise * sin(angle);
    *value += 1.25 * a * a + b * b;
    if (!gradient) continue;
    gradient[0] += 2.5 * a;
    gradient[1] += 2 * b;
  }
  return nullptr; /* or a message, to end the run on every rank */
}

static void show(int64_t step, const double *x, void *) {
  if ((step & (step - 1)) == 0) printf("step %4lld: (%.4f, %.4f)\n", (long long)step, x[0], x[1]);
}

int main(int count, char **words) {
  lockstep_prepare();
  MPI_Init(&count, &words);
  double noise = 2;
  double x[2] = {10, -10};
  lockstep_sum sum = {
      .parameters = 2, .rows = TERMS, .evaluate = evaluate, .on_iterate = show, .context = &noise};
  lockstep_options options = lockstep_default_options();
  options.method = LOCKSTEP_SGD; /* without this line, L-BFGS */

  lockstep_error error;
  lockstep_progress result = {};
  if (lockstep_check_gradient(MPI_COMM_WORLD, &sum, x, &error) == LOCKSTEP_OK)
    lockstep_minimize(MPI_COMM_WORLD, &sum, &options, x, &result, &error);

  int rank = 0;
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  if (rank == 0 && error.status != LOCKSTEP_OK) puts(error.message);
  if (rank == 0 && error.status == LOCKSTEP_OK)
    printf("F(%.4f, %.4f) = %.4f\n", x[0], x[1], result.objective);
  MPI_Finalize();
  return (int)error.status;
}
