/* usage: plane logistic|quadratic map|gd|sgd|mean
 * Two sums of two parameters. Prints a map of one over the plane, or a method's iterates on it. */
#include <lockstep/lockstep.h>

#include <math.h>
#include <string.h>

constexpr int STEPS = 60;
constexpr int RUNS = 500;
constexpr int GRID = 120;

/* Returns one term's value, and sets its gradient. */
typedef double term(int64_t row, const double *x, double *gradient);

static double logistic(int64_t row, const double *x, double *gradient) {
  /* Each row's features, times its label of +1 or -1. No line through the origin separates them. */
  static const double rows[10][2] = {{1.9, 0.4},  {0.6, 1.5},   {1.2, -0.7}, {-0.8, 0.9}, {2.1, 1.1},
                                     {0.3, -1.0}, {-0.9, -0.3}, {0.9, 0.8},  {-0.2, 1.7}, {1.4, -0.1}};
  double odds = exp(-rows[row][0] * x[0] - rows[row][1] * x[1]);
  for (int j = 0; j < 2; j++) gradient[j] = -rows[row][j] * odds / (1 + odds);
  return log1p(odds);
}

/* The terms differ in centre and in steepness. Their mean is 1.25 (x1 + 6)^2 + (x2 - 8)^2 and a constant. */
static double quadratic(int64_t row, const double *x, double *gradient) {
  double angle = 2 * acos(-1) * (double)row / 100;
  double reach = 1.5 * (double)(1 + row % 4);
  double steepness = 1 + 0.5 * sin(3 * angle);
  double a = x[0] + 6 + reach * cos(angle);
  double b = x[1] - 8 + reach * sin(angle);
  gradient[0] = steepness * 2.5 * a;
  gradient[1] = steepness * 2 * b;
  return steepness * (1.25 * a * a + b * b);
}

struct plane {
  term *term;
  int64_t rows;
  double step, start[2], low[2], high[2];
  double path[STEPS + 1][2]; /* summed over runs */
};

static const char *evaluate(const double *x, const int64_t *rows, int64_t count, double *value,
                            double *gradient, void *context) {
  const struct plane *plane = context;
  for (int64_t i = 0; i < count; i++) {
    double own[2];
    *value += plane->term(rows[i], x, own);
    for (int j = 0; gradient && j < 2; j++) gradient[j] += own[j];
  }
  return nullptr;
}

static void record(int64_t step, const double *x, void *context) {
  for (int j = 0; j < 2; j++) ((struct plane *)context)->path[step][j] += x[j];
}

/* Prints x1, x2, F, the gradient's variance, and the share of terms whose step would raise F. */
static void print_point(const struct plane *plane, const double *x) {
  double n = (double)plane->rows;
  double own[2];
  double mean[2] = {};
  double value = 0;
  for (int64_t row = 0; row < plane->rows; row++) {
    value += plane->term(row, x, own) / n;
    for (int j = 0; j < 2; j++) mean[j] += own[j] / n;
  }
  double variance = 0;
  double uphill = 0;
  for (int64_t row = 0; row < plane->rows; row++) {
    plane->term(row, x, own);
    variance += (pow(own[0] - mean[0], 2) + pow(own[1] - mean[1], 2)) / n;
    uphill += (own[0] * mean[0] + own[1] * mean[1] < 0) / n;
  }
  printf("%g %g %g %g %g\n", x[0], x[1], value, variance, uphill);
}

static void print_map(const struct plane *plane) {
  for (int i = 0; i <= GRID; i++) {
    for (int j = 0; j <= GRID; j++)
      print_point(plane, (double[]){plane->low[0] + (plane->high[0] - plane->low[0]) * j / GRID,
                                    plane->low[1] + (plane->high[1] - plane->low[1]) * i / GRID});
    puts("");
  }
}

static int print_mean_path(struct plane *plane, lockstep_method method, int runs) {
  lockstep_sum sum = {
      .parameters = 2, .rows = plane->rows, .evaluate = evaluate, .on_iterate = record, .context = plane};
  lockstep_options options = lockstep_default_options();
  options.method = method;
  options.step = plane->step;
  options.max_steps = STEPS;
  options.tol = 0;
  if (method == LOCKSTEP_SGD) {
    options.batch = 1;
    options.sampling = LOCKSTEP_RANDOM;
  }
  for (int run = 0; run < runs; run++, options.seed++) {
    double x[] = {plane->start[0], plane->start[1]};
    record(0, x, plane);
    lockstep_error error;
    if (lockstep_minimize(MPI_COMM_NULL, &sum, &options, x, nullptr, &error) == LOCKSTEP_OK) continue;
    (void)fprintf(stderr, "%s\n", error.message);
    return 1;
  }
  for (int step = 0; step <= STEPS; step++)
    printf("%g %g\n", plane->path[step][0] / runs, plane->path[step][1] / runs);
  return 0;
}

int main(int count, char **words) {
  if (count != 3) return 2;
  struct plane planes[] = {
      {.term = logistic, .rows = 10, .step = 0.4, .start = {-2, 3}, .low = {-3, -2}, .high = {4, 4}},
      {.term = quadratic, .rows = 100, .step = 0.08, .start = {10, -6}, .low = {-16, -8}, .high = {12, 16}}};
  struct plane *plane = &planes[strcmp(words[1], "quadratic") == 0];
  if (strcmp(words[2], "map") != 0)
    return print_mean_path(plane, strcmp(words[2], "gd") == 0 ? LOCKSTEP_GD : LOCKSTEP_SGD,
                           strcmp(words[2], "mean") == 0 ? RUNS : 1);
  print_map(plane);
  return 0;
}
