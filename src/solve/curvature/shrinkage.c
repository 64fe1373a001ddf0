/* Proximal steps in the metric M of a light shape. For each output, the next point is w + d, where d
 * minimises g'd + d' M d / (2 length) + the l1 term at w + d. The columns interact only through the centre
 * and the sketch, so this costs a few sweeps over them. */
#include "solve/curvature/preconditioner.h"

#include "base/vector.h"
#include "kernels/rules.h"

/* The arrays begin at one output, and have `stride` numbers for each column. */
struct problem {
  const struct preconditioner *self;
  const double *point, *gradient, *inverse, *penalty;
  double *next;
  int64_t stride;
  double length, l1;
  double curvature;
  double pull; /* what the move of the mean margin adds to the gradient, for each unit of the centre */
};

enum { SHIFT, YIELD, ENERGY, SUMS };

/* With the pull given, the columns are independent. */
static void shrink_range(const void *context, int64_t begin, int64_t end, double *sums) {
  const struct problem p = *(const struct problem *)context;
  const double *centre = p.self->centre;
  double shift = 0;
  double yield = 0;
  double energy = 0;
#pragma omp simd reduction(+ : shift, yield, energy)
  for (int64_t column = begin; column < end; column++) {
    int64_t j = column * p.stride;
    double rate = p.length * p.inverse[j];
    double next =
        shrink(p.point[j] - rate * (p.gradient[j] + centre[column] * p.pull), rate * p.l1 * p.penalty[j]);
    double move = next - p.point[j];
    p.next[j] = next;
    shift += centre[column] * move;
    yield += (next != 0) * (centre[column] * centre[column] * rate);
    energy += move * move / p.inverse[j];
  }
  sums[SHIFT] += shift;
  sums[YIELD] += yield;
  sums[ENERGY] += energy;
}

/* Without an intercept the pull must equal curvature x shift / length. The shift falls piecewise linearly as
 * the pull grows, so Newton's method within a bracket finds it. Returns the shift, centre'd. */
static double solve_diagonal(struct problem *p, bool pull_known) {
  constexpr int MOST_SWEEPS = 30;
  const struct run *run = p->self->run;
  double sums[SUMS];
  double low = -INFINITY;
  double high = INFINITY;
  for (int sweep = 0; sweep < MOST_SWEEPS; sweep++) {
    over_range(run->threads, run->objective->columns, 8, shrink_range, p, sums, SUMS);
    double excess = sums[SHIFT] - p->pull * p->length / p->curvature;
    if (pull_known || !(excess * excess * p->curvature > 1e-2 * sums[ENERGY])) break;
    *(excess > 0 ? &low : &high) = p->pull;
    p->pull += excess / (sums[YIELD] + p->length / p->curvature);
    if (!(p->pull > low && p->pull < high)) p->pull = (low + high) / 2;
  }
  return sums[SHIFT];
}

/* M d, but for its diagonal. */
struct coupling {
  float images[SKETCH_RANK]; /* in units of `unit`, which keeps them within float32's range */
  double unit, shift;
};

/* Minimises over one coefficient, and returns about how far the model fell. */
static double relax(const struct problem *p, bool pull_known, int64_t column, struct coupling *coupling) {
  const float *row = p->self->basis + column * SKETCH_RANK;
  int64_t j = column * p->stride;
  float overlap = 0;
  float square = 0;
#pragma omp simd reduction(+ : overlap, square) simdlen(16)
  for (int r = 0; r < SKETCH_RANK; r++) {
    overlap += row[r] * coupling->images[r];
    square += row[r] * row[r];
  }
  double centre = p->self->centre[column];
  double binding = pull_known ? 0 : p->curvature * centre;
  double diagonal = 1 / (p->self->gain * p->inverse[j]);
  double root = sqrt(diagonal);
  double stiffness = diagonal * (1 + square) + binding * centre;
  double slope = p->length * (p->gradient[j] + centre * p->pull) + diagonal * (p->next[j] - p->point[j]) +
                 root * overlap * coupling->unit + binding * coupling->shift;
  double next = shrink(p->next[j] - slope / stiffness, p->length * p->l1 * p->penalty[j] / stiffness);
  double change = next - p->next[j];
  if (change == 0) return 0;
  p->next[j] = next;
  coupling->shift += centre * change;
  if (coupling->unit == 0) coupling->unit = fabs(root * change);
  float amount = (float)(root * change / coupling->unit);
  for (int r = 0; r < SKETCH_RANK; r++) coupling->images[r] += amount * row[r];
  return stiffness * change * change;
}

/* Coordinate descent. Unlike a gradient step, it is not slowed by the stiff directions, provided that the
 * order keeps changing. */
static double solve_sketched(const struct problem *p, bool pull_known) {
  constexpr int MOST_SWEEPS = 12;
  static const int64_t primes[] = {2147483659, 2718281831, 3141592661, 4142135623,
                                   6180339923}; /* above any count */
  int64_t columns = p->self->run->objective->columns;
  struct coupling coupling = {};
  for (int64_t column = 0; column < columns; column++)
    p->next[column * p->stride] = p->point[column * p->stride];
  double total = 0;
  for (int sweep = 0; sweep < MOST_SWEEPS; sweep++) {
    int64_t skip = primes[sweep % COUNT_OF(primes)] % columns;
    double fall = 0;
    for (int64_t count = 0, column = sweep; count < columns; count++) {
      fall += relax(p, pull_known, column, &coupling);
      column += skip - (column + skip >= columns ? columns : 0);
    }
    total += fall;
    if (fall <= 0.05 * total) break;
  }
  return coupling.shift;
}

void shrinking_step(const struct preconditioner *self, const double *point, const double *gradient,
                    double length, double *next) {
  const struct objective *objective = self->run->objective;
  bool intercept = objective_has_intercept(objective);
  for (int64_t k = 0; k < objective->outputs; k++) {
    int64_t last = objective->size - objective->outputs + k;
    struct problem problem = {.self = self,
                              .point = point + k,
                              .gradient = gradient + k,
                              .inverse = self->inverse + k,
                              .penalty = objective->penalty + k,
                              .next = self->work + k,
                              .stride = objective->outputs,
                              .length = length,
                              .l1 = objective->l1,
                              .curvature = self->curvatures[k],
                              .pull = intercept ? -gradient[last] : 0};
    double shift = (self->in_use[SHAPE_SKETCH] ? solve_sketched(&problem, intercept)
                                               : solve_diagonal(&problem, intercept));
    self->work[last] = intercept ? point[last] + length * problem.pull / problem.curvature - shift : 0;
  }
  vector_copy(self->run->threads, self->work, objective->size, next);
}
