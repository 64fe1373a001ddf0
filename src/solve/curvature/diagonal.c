/* The light shapes. For one output with mean curvature h and centre m, the Hessian is taken as
 *     [ A + h m m'   h m ]
 *     [ h m'         h   ]
 * where A is diagonal, or diagonal but for a sketch or a head. With an intercept, eliminating it leaves A.
 * Without one, the top left corner is inverted by Sherman and Morrison's formula. */
#include "solve/curvature/preconditioner.h"

#include "base/vector.h"

struct building {
  struct preconditioner *self;
  const struct survey *survey;
  double damping, own_damping; /* added to each variance: the second in units of the column's penalty */
};

static void build_range(const void *context, int64_t begin, int64_t end, double *sums) {
  const struct building *task = context;
  struct preconditioner *self = task->self;
  const struct objective *objective = self->run->objective;
  const struct moments *moments = &task->survey->moments;
  int64_t outputs = objective->outputs;
  double reach = 0;
  for (int64_t column = begin; column < end; column++) {
    double penalty = objective->penalty[column * outputs] * objective->penalty[column * outputs];
    double spread = moments->variance[column] + task->damping + task->own_damping * penalty;
    if (spread == 0) spread = survey_stand_in(task->survey, objective, column);
    self->centre[column] = moments->mean[column];
    reach += moments->variance[column] / penalty;
    for (int64_t k = 0; k < outputs; k++)
      self->inverse[column * outputs + k] =
          1 / (self->curvatures[k] * spread + (objective->l2 + 0.1 * task->survey->l1_stiffness) * penalty);
  }
  sums[0] += reach;
}

void diagonal_build(struct preconditioner *self, const struct survey *survey) {
  const struct objective *objective = self->run->objective;
  vector_copy(1, survey->output_curvatures, objective->outputs, self->curvatures);

  /* A standardised penalty scales with each column's variance, and so must the damping. It is needed where a
   * classifier leaves all of a rare column's rows flat, just short of where they are steep. */
  double crowding = objective->shard->sparse ? survey->crowding : 0;
  struct building task = {self, survey, .damping = objective->standardized ? 0 : crowding};
  if (objective->standardized && crowding > 0 && loss_classifies(objective->loss.kind)) task.own_damping = 2;
  over_range(self->run->threads, objective->columns, 4 * (int64_t)objective->outputs, build_range, &task,
             &self->reach, 1);
}

/* One sweep over some outputs of a span's columns. The arrays begin at the span, and at the first output. */
struct pass {
  const double *centre, *inverse, *along, *pulls, *in;
  double *out;
  int64_t outputs, width;
};

static void scale_range(const void *context, int64_t begin, int64_t end, double *restrict sums) {
  const struct pass p = *(const struct pass *)context;
  int64_t outputs = p.outputs;
  if (outputs == 1) {
    double sum = 0;
    double pull = p.pulls[0];
#pragma omp simd reduction(+ : sum)
    for (int64_t j = begin; j < end; j++) {
      p.out[j] = p.inverse[j] * (p.in[j] - p.centre[j] * pull);
      sum += p.centre[j] * p.out[j];
    }
    sums[0] += sum;
    return;
  }
  for (int64_t j = begin; j < end; j++) {
    double centre = p.centre[j];
#pragma omp simd
    for (int64_t k = 0; k < p.width; k++) {
      p.out[j * outputs + k] = p.inverse[j * outputs + k] * (p.in[j * outputs + k] - centre * p.pulls[k]);
      sums[k] += centre * p.out[j * outputs + k];
    }
  }
}

static void correct_range(const void *context, int64_t begin, int64_t end, double *) {
  const struct pass p = *(const struct pass *)context;
  if (p.outputs == 1)
    for (int64_t j = begin; j < end; j++) p.out[j] -= p.along[j] * p.pulls[0];
  else
    for (int64_t j = begin; j < end; j++)
      for (int64_t k = 0; k < p.outputs; k++)
        p.out[j * p.outputs + k] -= p.along[j * p.outputs + k] * p.pulls[k];
}

/* out = A^-1 (in - centre pulls'), and overlaps = centre' out. */
static void solve_centred(const struct preconditioner *self, struct span span, const double *in,
                          const double *pulls, double *out, double *overlaps) {
  const struct run *run = self->run;
  int64_t outputs = run->objective->outputs;
  int64_t columns = columns_in(run->objective, span);
  for (int64_t k = 0; k < outputs; k += MAX_SUMS) {
    struct pass pass = {.centre = self->centre + span.first / outputs,
                        .inverse = self->applied + span.first + k,
                        .pulls = pulls + k,
                        .in = in + k,
                        .out = out + k,
                        .outputs = outputs,
                        .width = least(outputs - k, MAX_SUMS)};
    over_range(run->threads, columns, 2 * pass.width, scale_range, &pass, overlaps + k, (int)pass.width);
  }
  if (span.starts) comm_sum(run->comm, overlaps, outputs);
  if (self->in_use[SHAPE_HEAD]) head_apply(self, span, out, overlaps);
  if (!self->in_use[SHAPE_SKETCH]) return;
  sketch_apply(self, span, out);
  vector_zero(overlaps, outputs);
  const double *centre = self->centre + span.first / outputs;
  for (int64_t j = 0; j < columns; j++)
    for (int64_t k = 0; k < outputs; k++) overlaps[k] += centre[j] * out[j * outputs + k];
  if (span.starts) comm_sum(run->comm, overlaps, outputs);
}

/* The intercepts' places in `along` hold 1 / h + m' A^-1 m. */
void diagonal_finish(const struct preconditioner *self) {
  const struct objective *objective = self->run->objective;
  if (self->in_use[SHAPE_SKETCH]) sketch_finish(self);
  if (!self->along || shape_in_use(self) >= SHAPE_BLOCKS) return;
  double *denominators = self->along + objective->movable;
  vector_zero(self->along, objective->size);
  for (int32_t k = 0; k < objective->outputs; k++) self->pulls[k] = -1;
  solve_centred(self, whole_span(self->run), self->along, self->pulls, self->along, denominators);
  for (int32_t k = 0; k < objective->outputs; k++) denominators[k] += 1 / self->curvatures[k];
}

void diagonal_apply(const struct preconditioner *self, struct span span, const double *in, double *out) {
  const struct run *run = self->run;
  const struct objective *objective = run->objective;
  int64_t outputs = objective->outputs;
  int64_t columns = columns_in(objective, span);
  bool has_intercepts = span.count > columns * outputs;
  double *pulls = self->pulls;
  double *overlaps = self->pulls + outputs;
  for (int64_t k = 0; k < outputs; k++)
    pulls[k] = has_intercepts && !self->along ? in[columns * outputs + k] : 0;
  if (span.starts && !self->along) comm_sum(run->comm, pulls, outputs);
  solve_centred(self, span, in, pulls, out, overlaps);
  for (int64_t k = 0; has_intercepts && k < outputs; k++)
    out[columns * outputs + k] = self->along ? 0 : pulls[k] / self->curvatures[k] - overlaps[k];
  if (!self->along) return;
  for (int64_t k = 0; k < outputs; k++) pulls[k] = overlaps[k] / self->along[objective->movable + k];
  struct pass pass = {.along = self->along + span.first, .pulls = pulls, .out = out, .outputs = outputs};
  over_range(run->threads, columns, outputs, correct_range, &pass, nullptr, 0);
}
