#include "support/optimum.h"

static double l2_of(const struct problem *problem, const lockstep_options *options) {
  if (options->l2 >= 0) return options->l2;
  return options->l1 > 0 || options->radius > 0 ? 0 : 1 / total_weight(problem);
}

/* What the penalty multiplies a column's coefficients by. */
static double unit_of(const struct problem *problem, const lockstep_options *options, int64_t column) {
  if (column == problem->columns) return 0;
  return options->standardize ? column_deviation(problem, column) : 1;
}

double penalised_objective(struct problem *problem, const lockstep_options *options, const double *point) {
  double value = plain_objective(problem, 0, point, nullptr);
  double l2 = l2_of(problem, options);
  for (int64_t column = 0; column < problem->columns; column++) {
    double unit = unit_of(problem, options, column);
    for (int64_t k = 0; k < problem->outputs; k++) {
      double size = fabs(unit * point[column * problem->outputs + k]);
      value += l2 / 2 * size * size + options->l1 * size;
    }
  }
  return value;
}

/* The most that F could fall, by its quadratic model, along any one coordinate. On a ball, F is the
 * Lagrangian. */
static double best_single_move(struct problem *problem, const lockstep_options *options,
                               const double *point) {
  int64_t outputs = problem->outputs;
  int64_t movable = problem->size - (options->no_intercept ? outputs : 0);
  double *gradient = problem_numbers(problem, problem->size);
  double *curvature = problem_numbers(problem, problem->size);
  double *units = problem_numbers(problem, problem->columns + 1);
  double total = total_weight(problem);
  plain_objective(problem, 0, point, gradient);
  for (int64_t i = 0; i < problem->rows; i++) {
    struct plain_row row = plain_row(problem, i, point);
    for (int64_t j = 0; j < movable; j++) {
      double x = row_entry(problem, i, j / outputs);
      curvature[j] += row_weight(problem, i) * x * x * (row.curvatures[j % outputs] + 1e-6) / total;
    }
  }
  double norm = 0;
  double outward = 0; /* the multiplier, by least squares, is outward / weight */
  double weight = 0;
  for (int64_t column = 0; column < problem->columns; column++)
    units[column] = unit_of(problem, options, column);
  for (int64_t j = 0; j < problem->size - outputs; j++) {
    norm = hypot(norm, units[j / outputs] * point[j]);
    double normal = units[j / outputs] * units[j / outputs] * point[j];
    outward -= gradient[j] * normal / (curvature[j] + 1e-300);
    weight += normal * normal / (curvature[j] + 1e-300);
  }
  double l2 = l2_of(problem, options);
  if (options->radius > 0) assert_true(norm <= options->radius * (1 + 1e-12));
  if (options->radius > 0 && norm > options->radius * (1 - 1e-5)) l2 = fmax(l2, outward / weight);
  double best = 0;
  for (int64_t j = 0; j < movable; j++) {
    double unit = units[j / outputs];
    double slope = gradient[j] + l2 * unit * unit * point[j];
    double bend = curvature[j] + l2 * unit * unit + 1e-300;
    double free = point[j] - slope / bend;
    double move = copysign(fmax(fabs(free) - options->l1 * unit / bend, 0), free) - point[j];
    best = fmax(best, options->l1 > 0 ? bend * move * move / 2 : slope * slope / (2 * bend));
  }
  return best;
}

struct fit assert_reaches_optimum(struct problem *problem, MPI_Comm comm, bool sparse,
                                  lockstep_precision stored, const lockstep_options *options) {
  lockstep_options strict = *options;
  strict.method = LOCKSTEP_METHOD_AUTO;
  strict.tol = 1e-10;
  struct fit usual = try_fit_stored(problem, comm, sparse, stored, options);
  struct fit tight = try_fit_stored(problem, comm, sparse, LOCKSTEP_F64, &strict);
  if (usual.progress.stop != LOCKSTEP_CONVERGED) fail_msg("%s: %s", described_case(), usual.error.message);
  /* Rounding may keep the reference from proving so fine a tolerance. The conditions below are its proof. */
  if (tight.progress.stop != LOCKSTEP_CONVERGED && tight.progress.stop != LOCKSTEP_STOP_STALLED)
    fail_msg("%s, the reference: %s", described_case(), tight.error.message);
  double value = penalised_objective(problem, options, usual.point);
  double optimum = penalised_objective(problem, options, tight.point);
  /* The plain loops know a loss only to about this, however small it is. */
  double rounding = 1e-15 * plain_objective(problem, 0, problem_numbers(problem, problem->size), nullptr);
  /* Being just inside a ball costs little, though the gradient there is not quite radial. */
  double move = best_single_move(problem, options, tight.point);
  if (!(move <= (options->radius > 0 ? 1e-7 : 1e-10) * optimum + rounding))
    fail_msg("%s: one coordinate could still gain %g of %g", described_case(), move, optimum);
  double error = value - optimum;
  if (!(error <= options->tol * value + rounding && error <= usual.progress.gap + 1e-10 * value + rounding &&
        fabs(usual.progress.objective - value) <= 1e-9 * value + rounding))
    fail_msg("%s: F is %.15g, said to be %.15g within %g, but the optimum is %.15g", described_case(), value,
             usual.progress.objective, usual.progress.gap, optimum);
  return usual;
}
