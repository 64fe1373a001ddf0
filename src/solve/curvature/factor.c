/* The factored shapes. Each factorisation has one owner, which shares the result. */
#include "solve/curvature/hessian.h"
#include "solve/curvature/preconditioner.h"

#include "base/blas.h"
#include "base/lapack.h"
#include "base/vector.h"

constexpr int ATTEMPTS = 6;

struct block_job {
  struct preconditioner *self;
  const struct survey *survey;
  struct hessian hessian;
  float *factors; /* [outputs][triangle(order)] */
  float *squares; /* [part][order][order] */
};

/* Turns a packed triangle into its packed factor, raising the diagonal until that exists; NaN if it never
 * does. */
static void factor_block(const struct block_job *job, int32_t output, float *square) {
  const struct objective *objective = job->self->run->objective;
  struct hessian hessian = job->hessian;
  hessian.output = output;
  int order = (int)hessian.order;
  float *packed = job->factors + output * triangle(order);
  double damping = fmax(hessian_sampling_error(&hessian, job->survey, objective), 1e-5);
  for (int attempt = 0; attempt < ATTEMPTS; attempt++) {
    triangle_unpack(sizeof *packed, order, packed, square, order);
    for (int64_t i = 0; i < order; i++) {
      float *entry = &square[i * (order + 1)];
      *entry += (float)(hessian_diagonal(&hessian, job->survey, objective, i, *entry, damping) +
                        1e-6 * pow(10, attempt) * *entry);
    }
    if (!cholesky_float('U', order, square, order)) continue;
    triangle_pack(sizeof *packed, order, square, order, packed);
    return;
  }
  packed[triangle(order) - 1] = NAN;
}

static void factor_part(void *context, int part, int parts) {
  const struct block_job *job = context;
  const struct run *run = job->self->run;
  for (int32_t k = run->comm->rank + part * run->comm->size; k < run->objective->outputs;
       k += parts * run->comm->size)
    factor_block(job, k, job->squares + part * job->hessian.order * job->hessian.order);
}

static void sum_blocks(struct block_job *job, lockstep_error *error) {
  struct objective *objective = job->self->run->objective;
  struct hessian *hessian = &job->hessian;
  const double *curvatures = job->survey->output_curvatures;
  for (int32_t k = 0; k < objective->outputs; k++) {
    /* Where every row has the same curvatures, the outputs' blocks differ only by a factor. */
    if (k == 0 || !job->survey->uniform) {
      hessian->output = k;
      hessian_add_rows(hessian, job->survey, objective, error);
    }
    double factor = curvatures[k] / curvatures[hessian->output];
    float *packed = job->factors + k * triangle(hessian->order);
    for (int64_t i = 0; i < hessian->order; i++)
      for (int64_t j = 0; j <= i; j++)
        packed[triangle(i) + j] = (float)(factor * hessian->matrix[i * hessian->stride + j]);
    comm_sum_to(objective->comm, k % objective->comm->size, packed, triangle(hessian->order), LOCKSTEP_F32);
  }
}

bool factor_outputs(struct preconditioner *self, const struct survey *survey, struct hessian hessian,
                    enum shape shape, float *factors, lockstep_error *error) {
  struct objective *objective = self->run->objective;
  struct comm *comm = objective->comm;
  struct pool pool = {};
  struct block_job job = {self, survey, hessian, factors, nullptr};
  hessian_create(&job.hessian, survey, objective, &pool, error);
  int64_t entries = triangle(job.hessian.order);
  int parts = (int)least(self->run->threads, divide_up(objective->outputs, comm->size));
  job.squares = pool_array(&pool, float, parts *job.hessian.order *job.hessian.order, error);
  if (comm_agree(comm, error)) {
    sum_blocks(&job, error);
    struct blas_threads before = blas_alone();
    in_parallel(parts, factor_part, &job);
    blas_restore(before);
    self->in_use[shape] = true;
    for (int32_t k = 0; k < objective->outputs; k++) {
      comm_broadcast(comm, k % comm->size, factors + k * entries, entries * (int64_t)sizeof(float));
      self->in_use[shape] &= isfinite(factors[(k + 1) * entries - 1]) != 0;
    }
  }
  pool_free(&pool);
  return comm_agree(comm, error);
}

bool blocks_build(struct preconditioner *self, const struct survey *survey, int64_t rows,
                  lockstep_error *error) {
  struct hessian hessian = {.column_count = self->run->objective->columns, .rows = rows};
  return factor_outputs(self, survey, hessian, SHAPE_BLOCKS, self->blocks, error);
}

/* Softmax is flat along a shift of all classes at once. Stiffening that changes no balanced direction. */
static void stiffen_shifts(const struct hessian *hessian, int64_t outputs) {
  for (int64_t first = 0; first < hessian->order; first += outputs) {
    double *corner = hessian->matrix + first * (hessian->stride + 1);
    double stiffness = 0;
    for (int64_t k = 0; k < outputs; k++)
      stiffness += corner[k * (hessian->stride + 1)] / (double)(outputs * outputs);
    for (int64_t k = 0; k < outputs; k++)
      for (int64_t m = 0; m <= k; m++) corner[k * hessian->stride + m] += stiffness;
  }
}

/* The share of itself by which the diagonal stands raised. */
static double attempt_damping(double rounding, int64_t attempt) {
  return rounding * pow(30, (double)attempt - 1);
}

/* The attempt that succeeded, from 1; 0 if none did. */
static int64_t factor_full(const struct hessian *hessian, double rounding, double *packed) {
  int order = (int)hessian->order;
  int stride = (int)hessian->stride;
  triangle_pack(sizeof *packed, order, hessian->matrix, stride, packed);
  for (int attempt = 1; attempt <= ATTEMPTS; attempt++) {
    if (cholesky('U', order, hessian->matrix, stride)) {
      triangle_pack(sizeof *packed, order, hessian->matrix, stride, packed);
      return isfinite(packed[triangle(order) - 1]) ? attempt : 0;
    }
    triangle_unpack(sizeof *packed, order, packed, hessian->matrix, stride);
    for (int64_t i = 0; i < order; i++)
      hessian->matrix[i * (stride + 1)] *= 1 + attempt_damping(rounding, attempt + 1);
  }
  return 0;
}

/* True if some pivot has lost so much of its row that rounding, and the damping against it, decide its size.
 */
static bool is_doubtful(const double *factor, int64_t order) {
  for (int64_t i = 0; i < order; factor += ++i)
    if (factor[i] * factor[i] < 1e-11 * vector_dot(1, factor, factor, i + 1)) return true;
  return false;
}

bool full_build(struct preconditioner *self, const struct survey *survey, int64_t rows,
                lockstep_error *error) {
  struct objective *objective = self->run->objective;
  struct comm *comm = objective->comm;
  struct pool pool = {};
  struct hessian hessian = {.column_count = objective->columns, .output = ALL_OUTPUTS, .rows = rows};
  hessian_create(&hessian, survey, objective, &pool, error);
  bool built =
      comm_agree(comm, error) && hessian_assemble(&hessian, survey, objective,
                                                  hessian_sampling_error(&hessian, survey, objective), error);
  int64_t attempt = 0;
  if (built && comm->rank == 0) {
    if (self->balanced) stiffen_shifts(&hessian, objective->outputs);
    struct blas_threads before = blas_alone();
    attempt = factor_full(&hessian, hessian_rounding(objective), self->factor);
    blas_restore(before);
  }
  pool_free(&pool);
  comm_broadcast(comm, 0, &attempt, sizeof attempt);
  comm_broadcast(comm, 0, self->factor, triangle(hessian.order) * (int64_t)sizeof(double));
  self->in_use[SHAPE_FULL] = attempt > 0;
  self->doubtful = attempt != 1 || is_doubtful(self->factor, hessian.order);
  self->exact = attempt > 0 && hessian_is_exact(&hessian, survey, objective);
  self->damping = attempt_damping(hessian_rounding(objective), attempt);
  return built;
}

double damped_decrease(const struct preconditioner *self, const double *gradient, double *work) {
  const struct objective *objective = self->run->objective;
  int64_t outputs = objective->outputs;
  int64_t coefficients = objective->size - outputs;
  double *pull = self->whole;
  factor_apply(self, gradient, work);
  vector_zero(pull + coefficients, outputs);
  for (int64_t j = 0; j < coefficients; j++) pull[j] = self->damping * work[j] / self->inverse[j];
  factor_apply(self, pull, work);
  return vector_dot(self->run->threads, pull, work, objective->size) / 2;
}

struct solving {
  const struct preconditioner *self;
  double *values;
};

static void solve_blocks_part(void *context, int part, int parts) {
  const struct solving *task = context;
  const struct objective *objective = task->self->run->objective;
  int64_t outputs = objective->outputs;
  int64_t order = objective->movable / outputs;
  float *work = (float *)(task->self->work + part * order);
  for (int64_t k = share_start(outputs, parts, part); k < share_start(outputs, parts, part + 1); k++) {
    for (int64_t j = 0; j < order; j++) work[j] = (float)task->values[j * outputs + k];
    objective->device->kernels->narrow->cholesky_solve(task->self->blocks + k * triangle(order), order, work);
    for (int64_t j = 0; j < order; j++) task->values[j * outputs + k] = work[j];
  }
}

void factor_apply(const struct preconditioner *self, const double *in, double *out) {
  const struct objective *objective = self->run->objective;
  int64_t outputs = objective->outputs;
  int64_t coefficients = objective->size - outputs;
  double *intercepts = out + coefficients;
  bool centred = objective_has_intercept(objective);
  for (int64_t k = 0; k < outputs; k++) intercepts[k] = centred ? in[coefficients + k] : 0;
  for (int64_t j = 0; j < objective->columns; j++)
    for (int64_t k = 0; k < outputs; k++)
      out[j * outputs + k] = in[j * outputs + k] - self->centre[j] * intercepts[k];
  if (self->in_use[SHAPE_FULL])
    objective->device->kernels->wide->cholesky_solve(self->factor, objective->movable, out);
  else
    in_parallel((int)least(threads_for(self->run->threads, coefficients * objective->columns), outputs),
                solve_blocks_part, &(struct solving){self, out});
  for (int64_t j = 0; centred && j < objective->columns; j++)
    for (int64_t k = 0; k < outputs; k++) intercepts[k] -= self->centre[j] * out[j * outputs + k];
}
