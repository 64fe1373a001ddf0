/* The sketch: Nystrom's approximation of S = R C R, where C is the rows' curvature-weighted covariance and
 * R^2 the inverse diagonal. Directions outside its range are taken to be as stiff as the softest inside. */
#include "solve/curvature/preconditioner.h"

#include "base/blas.h"
#include "base/lapack.h"
#include "base/random.h"
#include "base/vector.h"

constexpr int RANK = SKETCH_RANK;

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

/* The basis's array also carries the probes and images between ranks, at half the bytes. */
static void round_to_basis(const struct sketching *task, const double *values) {
  for (int64_t i = 0; i < (int64_t)task->columns * RANK; i++) task->self->basis[i] = (float)values[i];
}

static void take_basis(const struct sketching *task, double *values) {
  for (int64_t i = 0; i < (int64_t)task->columns * RANK; i++) values[i] = task->self->basis[i];
}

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

  for (int64_t j = 0; j < columns; j++)
    for (int r = 0; r < RANK; r++)
      task->images[j * RANK + r] =
          task->roots[j] * (task->images[j * RANK + r] - centre[j] * task->images[columns * RANK + r]);
  round_to_basis(task, task->images);
  comm_sum_to(objective->comm, 0, task->self->basis, columns * RANK, LOCKSTEP_F32);
  take_basis(task, task->images);
}

/* With a' b = U' U, overwrites b with b U^-1. A slight shift lets it pass when the rows have lower rank. */
static bool whiten(const struct sketching *task, const double *a, double *b) {
  double small[RANK * RANK];
  cblas_dgemm(CblasRowMajor, CblasTrans, CblasNoTrans, RANK, RANK, task->columns, 1, a, RANK, b, RANK, 0,
              small, RANK);
  double trace = 0;
  for (int64_t r = 0; r < RANK; r++) trace += small[r * (RANK + 1)];
  for (int64_t r = 0; r < RANK; r++) small[r * (RANK + 1)] += (a == b ? 1e-13 : 1e-6) * trace;
  if (!cholesky('L', RANK, small, RANK)) return false;
  cblas_dtrsm(CblasRowMajor, CblasRight, CblasUpper, CblasNoTrans, CblasNonUnit, task->columns, RANK, 1,
              small, RANK, b, RANK);
  return true;
}

/* S is about F F', so the eigenvectors of F' F give its own. */
static bool decompose(const struct sketching *task) {
  struct preconditioner *self = task->self;
  double vectors[RANK * RANK];
  double values[RANK];
  static_assert(RANK <= LARGEST_EIGENPROBLEM, "LAPACK needs more room");
  if (!whiten(task, task->probes, task->images)) return false;
  cblas_dsyrk(CblasRowMajor, CblasUpper, CblasTrans, RANK, task->columns, 1, task->images, RANK, 0, vectors,
              RANK);
  if (!eigenvectors('L', RANK, vectors, values) || !(values[RANK - 1] > 0)) return false;
  double softest = fmax(values[0], 1e-5 * values[RANK - 1]);
  double rest = task->trace;
  for (int r = 0; r < RANK; r++) rest -= values[r];
  /* The whole is scaled so that a typical direction outside the range has curvature 1. */
  double typical = fmax(rest / (double)greatest(task->varying - RANK, 1), softest / 16) + task->ridge;
  self->gain = 1 / fmin(typical, softest + task->ridge);
  for (int64_t r = 0; r < RANK; r++) {
    double value = fmax(values[r], softest);
    cblas_dscal(RANK, sqrt((value - softest) / (softest + task->ridge) / value), vectors + r * RANK, 1);
  }
  cblas_dgemm(CblasRowMajor, CblasNoTrans, CblasTrans, task->columns, RANK, RANK, 1, task->images, RANK,
              vectors, RANK, 0, task->scaled, RANK);
  round_to_basis(task, task->scaled);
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
  int64_t bytes = (int64_t)task->columns * RANK * (int64_t)sizeof(float);
  prepare(task, survey);

  multiply(task, error);
  vector_copy(1, task->images, (int64_t)task->columns * RANK, task->probes);
  bool sound = comm->rank == 0 && whiten(task, task->probes, task->probes);
  round_to_basis(task, task->probes);
  comm_broadcast(comm, 0, self->basis, bytes);
  take_basis(task, task->probes);
  multiply(task, error);
  self->in_use[SHAPE_SKETCH] = sound && !failed(error) && decompose(task);
  comm_broadcast(comm, 0, &self->in_use[SHAPE_SKETCH], sizeof(int64_t));
  comm_broadcast(comm, 0, &self->gain, sizeof self->gain);
  comm_broadcast(comm, 0, self->basis, bytes);
}

bool sketch_build(struct preconditioner *self, const struct survey *survey, int64_t rows,
                  lockstep_error *error) {
  const struct objective *objective = self->run->objective;
  struct pool pool = {};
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

/* I + V' V over the columns that one output is free to move, and its factor. */
static void factor_core(const struct preconditioner *self, int64_t output, double *core) {
  constexpr int PANEL = 64;
  const struct objective *objective = self->run->objective;
  double panel[PANEL * RANK];
  double square[RANK * RANK] = {};
  for (int64_t r = 0; r < RANK; r++) square[r * (RANK + 1)] = 1;
  for (int64_t j = 0, count = 0; j < objective->columns; j++) {
    bool movable = self->applied[j * objective->outputs + output] > 0;
    for (int64_t r = 0; movable && r < RANK; r++) panel[count * RANK + r] = self->basis[j * RANK + r];
    count += movable;
    if (count < PANEL && j + 1 < objective->columns) continue;
    cblas_dsyrk(CblasRowMajor, CblasLower, CblasTrans, RANK, (int)count, 1, panel, RANK, 1, square, RANK);
    count = 0;
  }
  cholesky('U', RANK, square, RANK);
  triangle_pack(sizeof *core, RANK, square, RANK, core);
}

static int64_t core_count(const struct preconditioner *self) {
  return self->applied == self->inverse ? 1 : self->run->objective->outputs;
}

void sketch_finish(const struct preconditioner *self) {
  struct comm *comm = self->run->comm;
  struct blas_threads before = blas_alone();
  for (int64_t k = 0; k < core_count(self); k++) {
    double *core = self->cores + k * triangle(RANK);
    if (k % comm->size == comm->rank)
      factor_core(self, k, core);
    else
      vector_zero(core, triangle(RANK));
  }
  blas_restore(before);
  comm_sum(comm, self->cores, core_count(self) * triangle(RANK));
}

/* One output of a span's columns. The arrays begin at the span. */
struct applying {
  const float *basis;
  const double *inverse;
  double *values;
  int64_t stride;
  double gain;
  double amounts[RANK];
};

static void project_range(const void *context, int64_t begin, int64_t end, double *restrict sums) {
  const struct applying *task = context;
  for (int64_t j = begin; j < end; j++) {
    if (task->inverse[j * task->stride] == 0) continue;
    double value = task->values[j * task->stride] / sqrt(task->inverse[j * task->stride]);
    for (int r = 0; r < RANK; r++) sums[r] += value * task->basis[j * RANK + r];
  }
}

static void correct_range(const void *context, int64_t begin, int64_t end, double *) {
  const struct applying *task = context;
  for (int64_t j = begin; j < end; j++) {
    if (task->inverse[j * task->stride] == 0) continue;
    double sum = 0;
#pragma omp simd reduction(+ : sum) simdlen(8)
    for (int r = 0; r < RANK; r++) sum += task->amounts[r] * task->basis[j * RANK + r];
    double *value = &task->values[j * task->stride];
    *value = task->gain * (*value - sqrt(task->inverse[j * task->stride]) * sum);
  }
}

/* By Woodbury's formula. `values` has been multiplied by R^2 already. */
void sketch_apply(const struct preconditioner *self, struct span span, double *values) {
  const struct run *run = self->run;
  int64_t columns = columns_in(run->objective, span);
  int64_t outputs = run->objective->outputs;
  for (int64_t k = 0; k < outputs; k++) {
    struct applying task = {.basis = self->basis + span.first / outputs * RANK,
                            .inverse = self->applied + span.first + k,
                            .values = values + k,
                            .stride = outputs,
                            .gain = self->gain};
    over_range(run->threads, columns, RANK, project_range, &task, task.amounts, RANK);
    if (span.starts) comm_sum(run->comm, task.amounts, RANK);
    run->objective->device->kernels->wide->cholesky_solve(self->cores + k % core_count(self) * triangle(RANK),
                                                          RANK, task.amounts);
    over_range(run->threads, columns, RANK, correct_range, &task, nullptr, 0);
  }
}
