#include "solve/curvature/preconditioner.h"

#include "base/vector.h"
#include "solve/orthant.h"

constexpr int MOST_BLOCK_ENTRIES = 1 << 26;

static void *declare(struct preconditioner *self, const char *name, enum state_type type, int64_t count,
                     enum shape shape, lockstep_error *error) {
  if (!self->allowed[shape]) return nullptr;
  void *values = pool_take(&self->run->pool, count, state_type_bytes(type), error);
  state_declare(
      &self->run->state,
      (struct state_entry){
          .name = name, .type = type, .values = values, .count = count, .live = &self->in_use[shape]},
      error);
  return values;
}

void preconditioner_create(struct preconditioner *self, struct run *run, bool any_shape,
                           lockstep_error *error) {
  const struct objective *objective = run->objective;
  *self = (struct preconditioner){.run = run};
  if (!objective->linear) return;
  int64_t columns = objective->columns;
  int64_t outputs = objective->outputs;
  self->balanced = objective->loss.kind == LOCKSTEP_SOFTMAX && objective->l1 == 0;
  bool factored = any_shape && objective->l1 == 0; /* a factor cannot leave out the held coefficients */
  self->allowed[SHAPE_DIAGONAL] = true;
  /* Few columns get a whole Hessian or blocks, unless l1 rules out the blocks and many classes the whole. */
  int64_t fewest_sketched = factored || outputs == 1 ? 4 * SKETCH_RANK : SKETCH_RANK + SKETCH_RANK / 4;
  self->allowed[SHAPE_SKETCH] = any_shape && !objective->shard->sparse && columns >= fewest_sketched;
  self->head_count = (int32_t)least(columns, clamp((int64_t)sqrt(4 * (double)columns), 256, LARGEST_HEAD));
  self->allowed[SHAPE_HEAD] = factored && objective->shard->sparse && columns > self->head_count &&
                              outputs * triangle(self->head_count) <= MOST_BLOCK_ENTRIES;
  self->allowed[SHAPE_BLOCKS] =
      factored && columns < LARGEST_ORDER && outputs * triangle(columns + 1) <= MOST_BLOCK_ENTRIES;
  self->allowed[SHAPE_FULL] = factored && objective->size <= LARGEST_ORDER;
  state_declare(&run->state,
                (struct state_entry){
                    .name = "curvature/in_use", .type = STATE_I64, .values = self->in_use, .count = SHAPES},
                error);
  state_integer(&run->state, "curvature/exact", &self->exact, error);
  state_integer(&run->state, "curvature/doubtful", &self->doubtful, error);
  state_reals(&run->state, "curvature/damping", &self->damping, 1, error);
  state_reals(&run->state, "curvature/reach", &self->reach, 1, error);
  self->centre = declare(self, "curvature/centre", STATE_F64, columns, SHAPE_DIAGONAL, error);
  self->curvatures = declare(self, "curvature/means", STATE_F64, outputs, SHAPE_DIAGONAL, error);
  self->inverse = declare(self, "curvature/inverse", STATE_F64, objective->size, SHAPE_DIAGONAL, error);
  if (!objective_has_intercept(objective))
    self->along = declare(self, "curvature/along", STATE_F64, objective->size, SHAPE_DIAGONAL, error);
  self->basis = declare(self, "curvature/basis", STATE_F32, SKETCH_RANK * columns, SHAPE_SKETCH, error);
  self->cores = declare(self, "curvature/cores", STATE_F64, (factored ? 1 : outputs) * triangle(SKETCH_RANK),
                        SHAPE_SKETCH, error);
  state_reals(&run->state, "curvature/gain", &self->gain, 1, error);
  self->head = declare(self, "curvature/head", STATE_I32, self->head_count, SHAPE_HEAD, error);
  self->head_blocks = declare(self, "curvature/head_blocks", STATE_F32, outputs * triangle(self->head_count),
                              SHAPE_HEAD, error);
  self->blocks = declare(self, "curvature/blocks", STATE_F32,
                         outputs * triangle(objective->movable / outputs), SHAPE_BLOCKS, error);
  self->factor =
      declare(self, "curvature/factor", STATE_F64, triangle(objective->movable), SHAPE_FULL, error);
  self->applied = objective->l1 > 0 ? pool_array(&run->pool, double, objective->size, error) : self->inverse;
  self->work = pool_array(&run->pool, double, any_shape ? objective->size : 0, error);
  self->whole = pool_array(&run->pool, double, self->allowed[SHAPE_BLOCKS] ? objective->size : 0, error);
  self->pulls = pool_array(&run->pool, double, 2 * outputs, error);
}

bool preconditioner_build(struct preconditioner *self, const struct survey *survey, enum shape shape,
                          int64_t rows, lockstep_error *error) {
  for (int other = 0; other < SHAPES; other++) self->in_use[other] = other == SHAPE_DIAGONAL;
  self->exact = self->doubtful = false;
  diagonal_build(self, survey);
  if (shape == SHAPE_SKETCH && !sketch_build(self, survey, rows, error)) return false;
  if (shape == SHAPE_HEAD && !head_build(self, survey, rows, error)) return false;
  if (shape == SHAPE_BLOCKS && !blocks_build(self, survey, rows, error)) return false;
  if (shape == SHAPE_FULL && !full_build(self, survey, rows, error)) return false;
  if (self->applied == self->inverse) diagonal_finish(self);
  return true;
}

struct restricting {
  const struct preconditioner *self;
  const double *point, *gradient;
};

static void restrict_range(const void *context, int64_t begin, int64_t end, double *) {
  const struct restricting task = *(const struct restricting *)context;
  const struct objective *objective = task.self->run->objective;
  const double *inverse = task.self->inverse;
  double *applied = task.self->applied;
#pragma omp simd
  for (int64_t j = begin; j < end; j++)
    applied[j] = inverse[j] * !is_held(objective, j, task.point[j], task.gradient[j]);
}

void preconditioner_restrict(const struct preconditioner *self, const double *point, const double *gradient) {
  if (self->applied == self->inverse) return;
  if (!point)
    vector_copy(self->run->threads, self->inverse, self->run->objective->size, self->applied);
  else
    over_range(self->run->threads, self->run->objective->size, 3, restrict_range,
               &(struct restricting){self, point, gradient}, nullptr, 0);
  diagonal_finish(self);
}

bool preconditioner_refresh(struct preconditioner *self, const double *point, int64_t rows,
                            lockstep_error *error) {
  if (!self->run->objective->linear) return true;
  struct survey survey;
  bool built = survey_take(&survey, self->run, point, (struct survey_plan){.rows = rows}, error) &&
               preconditioner_build(self, &survey, SHAPE_DIAGONAL, rows, error);
  survey_free(&survey);
  return built;
}

struct balancing {
  double *values;
  int64_t outputs;
};

static void balance_range(const void *context, int64_t begin, int64_t end, double *) {
  const struct balancing *task = context;
  int64_t outputs = task->outputs;
  for (double *row = task->values + begin * outputs; row < task->values + end * outputs; row += outputs) {
    double mean = 0;
#pragma omp simd reduction(+ : mean)
    for (int64_t k = 0; k < outputs; k++) mean += row[k];
    mean /= (double)outputs;
    for (int64_t k = 0; k < outputs; k++) row[k] -= mean;
  }
}

void balance_classes(const struct run *run, double *values, int64_t count) {
  int64_t outputs = run->objective->outputs;
  over_range(run->threads, count / outputs, outputs, balance_range, &(struct balancing){values, outputs},
             nullptr, 0);
}

/* A factor binds all columns together, so the ranks first share their spans. */
static void apply_gathered(const struct preconditioner *self, struct span span, const double *in,
                           double *out) {
  const struct run *run = self->run;
  vector_copy(run->threads, in, span.count, self->whole + span.first);
  comm_gather(run->comm, self->whole, span.starts);
  factor_apply(self, self->whole, self->whole);
  vector_copy(run->threads, self->whole + span.first, span.count, out);
}

void precondition(const struct preconditioner *self, struct span span, const double *in, double *out) {
  const struct run *run = self->run;
  if (!run->objective->linear) {
    if (in != out) vector_copy(run->threads, in, span.count, out);
    return;
  }
  if (shape_in_use(self) < SHAPE_BLOCKS)
    diagonal_apply(self, span, in, out);
  else if (span.starts)
    apply_gathered(self, span, in, out);
  else
    factor_apply(self, in, out);
  if (self->balanced) balance_classes(run, out, span.count);
}
