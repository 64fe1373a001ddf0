/* The sketch: Nystrom's approximation of S = R C R, where C is the rows' curvature-weighted covariance and
 * R^2 the inverse diagonal. Directions outside its range are taken to be as stiff as the softest inside. */
#include "solve/curvature/preconditioner.h"

#include "base/blas.h"
#include "base/random.h"
#include "base/vector.h"

#include <lapacke.h>

enum { RANK = SKETCH_RANK };

struct sketching {
  struct preconditioner *self;
  struct draw draw;
  int columns;
  double *roots;           /* [columns]: R, for an output of average curvature */
  double *probes, *images; /* [columns + 1][RANK]: Q and S Q */
  double *scaled, *margins;
  int64_t varying; /* columns */
  double trace;    /* of S */
  double ridge;    /* what the l2 term adds to a typical eigenvalue of S */
};

/* Collective. Leaves the images on rank 0. */
static void multiply(const struct sketching *task, lockstep_error *error) {
  struct objective *objective = task->self->run->objective;
  const double *centre = task->self->centre;
  int64_t columns = task->columns;
  double *shifts = task->scaled + columns * RANK;
  vector_zero(shifts, RANK);
  for (int64_t j = 0; j < columns; j++)
    for (int r = 0; r < RANK; r++) {
      task->scaled[j * RANK + r] = task->roots[j] * task->probes[j * RANK + r];
      shifts[r] -= centre[j] * task->scaled[j * RANK + r];
    }
  struct request request = {.rows = task->draw.rows, .outputs = RANK, .precision = objective->precision};
  struct request back = request;
  request.parameters = task->scaled;
  back.multipliers = request.margins = task->margins;
  back.gradient = task->images;
  objective_evaluate(objective, &request, error);
  for (int64_t i = 0; i < request.rows.count; i++) {
    double weight = task->draw.roots[i] * task->draw.roots[i] / objective->outputs;
    for (int r = 0; r < RANK; r++) task->margins[i * RANK + r] *= weight;
  }
  objective_evaluate(objective, &back, error);
  comm_sum_to(objective->comm, 0, task->images, (columns + 1) * RANK, LOCKSTEP_F64);
  for (int64_t j = 0; j < columns; j++)
    for (int r = 0; r < RANK; r++)
      task->images[j * RANK + r] =
          task->roots[j] * (task->images[j * RANK + r] - centre[j] * task->images[columns * RANK + r]);
}

/* With a' b = U' U, overwrites b with b U^-1. A slight shift lets it pass when the rows have lower rank. */
static bool whiten(const struct sketching *task, const double *a, double *b) {
  double small[RANK * RANK];
  cblas_dgemm(CblasRowMajor, CblasTrans, CblasNoTrans, RANK, RANK, task->columns, 1, a, RANK, b, RANK, 0,
              small, RANK);
  double trace = 0;
  for (int64_t r = 0; r < RANK; r++) trace += small[r * (RANK + 1)];
  for (int64_t r = 0; r < RANK; r++) small[r * (RANK + 1)] += (a == b ? 1e-13 : 1e-6) * trace;
  if (LAPACKE_dpotrf_work(LAPACK_COL_MAJOR, 'L', RANK, small, RANK) != 0) return false;
  cblas_dtrsm(CblasRowMajor, CblasRight, CblasUpper, CblasNoTrans, CblasNonUnit, task->columns, RANK, 1,
              small, RANK, b, RANK);
  return true;
}

/* S is about F F', so the eigenvectors of F' F give its own. */
static bool decompose(const struct sketching *task) {
  struct preconditioner *self = task->self;
  double vectors[RANK * RANK];
  double values[RANK];
  if (!whiten(task, task->probes, task->images)) return false;
  cblas_dsyrk(CblasRowMajor, CblasUpper, CblasTrans, RANK, task->columns, 1, task->images, RANK, 0, vectors,
              RANK);
  if (LAPACKE_dsyevd(LAPACK_COL_MAJOR, 'V', 'L', RANK, vectors, RANK, values) != 0 || !(values[RANK - 1] > 0))
    return false;
  double softest = fmax(values[0], 1e-5 * values[RANK - 1]);
  double rest = task->trace;
  for (int r = 0; r < RANK; r++) rest -= values[r];
  /* The whole is scaled so that a typical direction outside the range has curvature 1. */
  double typical = fmax(rest / (double)greatest(task->varying - RANK, 1), softest / 16) + task->ridge;
  self->gains[RANK] = 1 / fmin(typical, softest + task->ridge);
  for (int64_t r = 0; r < RANK; r++) {
    values[r] = fmax(values[r], softest);
    self->gains[r] = self->gains[RANK] * ((softest + task->ridge) / (values[r] + task->ridge) - 1);
    cblas_dscal(RANK, 1 / sqrt(values[r]), vectors + r * RANK, 1);
  }
  cblas_dgemm(CblasRowMajor, CblasNoTrans, CblasTrans, RANK, task->columns, RANK, 1, vectors, RANK,
              task->images, RANK, 0, self->basis, task->columns);
  return true;
}

/* Sets R and the first probes. */
static void prepare(struct sketching *task, const struct survey *survey) {
  const struct objective *objective = task->self->run->objective;
  double curvature = survey->curvature / objective->outputs;

  for (int64_t j = 0; j < task->columns; j++) {
    double own = objective->l2 * objective->penalty[j * objective->outputs] *
                 objective->penalty[j * objective->outputs];
    double diagonal = curvature * survey->moments.variance[j] + own;
    task->roots[j] = diagonal > 0 ? 1 / sqrt(diagonal) : 0;
    task->varying += survey->moments.variance[j] > 0;
    task->trace += diagonal > 0 ? 1 - own / diagonal : 0;
    uint64_t signs = random_bits(~survey->key, (uint64_t)j);
    for (int r = 0; r < RANK; r++) task->probes[j * RANK + r] = (double)(int)(signs >> r & 1) - 0.5;
  }
  task->ridge = 1 - task->trace / (double)greatest(task->varying, 1);
}

/* A second product, on the orthonormalised images of the first, sharpens the leading eigenvectors. */
static void sketch(struct sketching *task, const struct survey *survey, lockstep_error *error) {
  struct preconditioner *self = task->self;
  struct comm *comm = self->run->comm;
  int64_t bytes = (int64_t)task->columns * RANK * (int64_t)sizeof(double);
  prepare(task, survey);

  multiply(task, error);
  vector_copy(1, task->images, (int64_t)task->columns * RANK, task->probes);
  bool sound = comm->rank == 0 && whiten(task, task->probes, task->probes);
  comm_broadcast(comm, 0, task->probes, bytes);
  multiply(task, error);
  self->in_use[SHAPE_SKETCH] = sound && !failed(error) && decompose(task);
  comm_broadcast(comm, 0, &self->in_use[SHAPE_SKETCH], sizeof(int64_t));
  comm_broadcast(comm, 0, self->gains, (RANK + 1) * sizeof(double));
  comm_broadcast(comm, 0, self->basis, bytes);
}

bool sketch_build(struct preconditioner *self, const struct survey *survey, int64_t rows,
                  lockstep_error *error) {
  const struct objective *objective = self->run->objective;
  struct pool pool = {0};
  int64_t entries = ((int64_t)objective->columns + 1) * RANK;
  struct sketching task = {.self = self,
                           .draw = survey_draw(survey, objective, ALL_OUTPUTS, rows, &pool, error),
                           .columns = objective->columns,
                           .roots = pool_array(&pool, double, objective->columns, error),
                           .probes = pool_array(&pool, double, entries, error),
                           .images = pool_array(&pool, double, entries, error),
                           .scaled = pool_array(&pool, double, entries, error)};
  task.margins = pool_array(&pool, double, (int64_t)task.draw.rows.count *RANK, error);
  if (comm_agree(objective->comm, error)) {
    struct blas_threads before = blas_alone();
    sketch(&task, survey, error);
    blas_restore(before);
  }
  pool_free(&pool);
  return comm_agree(objective->comm, error);
}

/* `values` has been multiplied by R^2 already. */
void sketch_apply(const struct preconditioner *self, double *values) {
  const struct run *run = self->run;
  int64_t columns = run->objective->columns;
  int64_t outputs = run->objective->outputs;
  const double *vectors[RANK + 1] = {self->work};
  double factors[RANK + 1] = {self->gains[RANK]};
  for (int r = 0; r < RANK; r++) vectors[r + 1] = self->basis + r * columns;
  for (int64_t k = 0; k < outputs; k++) {
    for (int64_t j = 0; j < columns; j++)
      self->work[j] = values[j * outputs + k] / sqrt(self->inverse[j * outputs + k]);
    vector_dots(run->threads, vectors + 1, RANK, self->work, columns, factors + 1);
    for (int r = 0; r < RANK; r++) factors[r + 1] *= self->gains[r];
    vector_combine(run->threads, vectors, factors, RANK + 1, columns, self->work);
    for (int64_t j = 0; j < columns; j++)
      values[j * outputs + k] = self->work[j] * sqrt(self->inverse[j * outputs + k]);
  }
}
