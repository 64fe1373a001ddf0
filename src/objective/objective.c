#include "objective/objective.h"

#include "base/clock.h"
#include "base/vector.h"

#include <xxhash.h>

bool objective_open(struct objective *objective, const lockstep_options *options, lockstep_error *error) {
  objective->device = device_open(objective->comm, objective->shard, options, error);
  if (!objective->device) return false;
  objective->opened = clock_now();
  objective->movable = objective->size;
  objective->l1 = options->l1;
  objective->radius = options->radius;
  bool ridge = objective->shard && options->l1 == 0 && options->radius == 0;
  objective->l2 = options->l2 >= 0 ? options->l2 : ridge / objective->total_weight;
  objective->stop = options->stop;
  objective->alarm = INFINITY;
  objective->precision =
      objective->shard && options->precision != LOCKSTEP_F64 ? objective->shard->precision : LOCKSTEP_F64;
  objective->penalty = pool_array(&objective->pool, double, objective->size, error);
  for (int64_t j = 0; objective->penalty && j < objective->size; j++) objective->penalty[j] = 1;
  return comm_agree(objective->comm, error);
}

bool objective_open_data(struct objective *objective, lockstep_data *data, const lockstep_options *options,
                         int64_t size, lockstep_error *error) {
  struct shard *shard = &data->shard;
  if (!shard->labelled) return refuse(error, "the data has no labels");
  objective->comm = &data->comm;
  objective->shard = shard;
  objective->rows =
      (struct holding){shard->total_rows, shard->first_row, shard->rows, shard->streaming ? shard : nullptr};
  if (!objective->mask.folds) objective->total_weight = shard->total_weight;
  objective->loss = (struct loss){.kind = shard->schema.loss, .delta = options->delta};
  objective->columns = shard->schema.columns;
  objective->outputs = schema_outputs(&shard->schema);
  objective->size = size;
  if (!objective_open(objective, options, error)) return false;
  vector_zero(objective->penalty + size - objective->outputs, objective->outputs);
  if (options->no_intercept) objective->movable -= objective->outputs;
  return true;
}

void objective_close(struct objective *objective) {
  device_close(objective->device);
  objective->device = nullptr;
  pool_free(&objective->pool);
}

double *objective_vector(const struct objective *objective, struct pool *pool, lockstep_error *error) {
  return pool_array(pool, double, objective->size + TALLY_ROOM, error);
}

const double *objective_parameters(const struct objective *objective, const double *point, double *scratch) {
  if (!objective->convert) return point;
  vector_copy(objective_threads(objective), point, objective->size, scratch);
  objective->convert(objective, scratch, false);
  return scratch;
}

struct request objective_request(const struct objective *objective, const double *point) {
  return (struct request){.rows = {.count = objective->rows.count},
                          .mask = objective->mask,
                          .loss = objective->loss,
                          .outputs = objective->outputs,
                          .precision = objective->precision,
                          .parameters = point};
}

/* A table of whole gradients is kept by asking for one row at a time. */
static void evaluate_row_by_row(struct objective *objective, const struct request *request,
                                lockstep_error *error) {
  int64_t size = objective->size;
  if (!objective->spare) objective->spare = pool_array(&objective->pool, double, size, error);
  struct sums total = {};
  struct sums sums = {};
  struct request single = *request;
  single.gradient = objective->spare;
  single.sums = &sums;
  vector_zero(request->gradient, size);
  for (int32_t position = 0; position < request->rows.count && !failed(error); position++) {
    int64_t row = selected_row(&request->rows, position);
    single.rows = (struct selection){.first = (int32_t)row, .count = 1};
    objective->evaluate(objective, &single, error);
    for (int64_t j = 0; j < size; j++) {
      request->gradient[j] +=
          single.gradient[j] - (request->baseline ? request->baseline[row * size + j] : 0);
      if (request->derivatives) request->derivatives[row * size + j] = single.gradient[j];
    }
    sums_add(&total, sums);
  }
  if (request->sums) *request->sums = total;
}

void objective_evaluate(struct objective *objective, const struct request *request, lockstep_error *error) {
  if (failed(error)) return;
  objective->rows_read += request->rows.count;
  if (!objective->linear && (request->baseline || request->derivatives))
    evaluate_row_by_row(objective, request, error);
  else
    objective->evaluate(objective, request, error);
}

static bool exchange(struct objective *objective, const struct request *request, double mark, bool narrow,
                     lockstep_error *error) {
  struct comm *comm = objective->comm;
  struct sums sums = request->sums && !failed(error) ? *request->sums : (struct sums){};
  bool calls = (objective->stop && *objective->stop) ||
               (objective->alarm < INFINITY && clock_now() >= objective->alarm);
  struct tally tally = {sums.loss, sums.correct, sums.weight, failed(error), calls, mark, mark * mark};
  int64_t count = objective->linear ? ((int64_t)objective->columns + 1) * request->outputs : objective->size;
  if (request->touched)
    exchange_touched(comm, &objective->sparse_exchange, request->touched, &tally, error);
  else
    (narrow ? exchange_narrow : exchange_dense)(comm, request->gradient, count, &tally);
  if (tally.failures > 0) return comm_agree(comm, error);
  if (tally.mark * tally.mark != tally.mark_square * comm->size)
    return fail(error,
                "the ranks no longer hold the same parameters: suspect faulty memory, or nodes that run "
                "different builds");
  objective->called |= tally.calls > 0;
  if (request->sums) *request->sums = (struct sums){tally.loss, tally.correct, tally.weight};
  return true;
}

bool objective_exchange(struct objective *objective, const struct request *request, lockstep_error *error) {
  bool narrow = request->precision == LOCKSTEP_F32 && request->gradient && !request->sums;
  return exchange(objective, request, 0, narrow, error);
}

bool objective_sum(struct objective *objective, const struct request *request, lockstep_error *error) {
  objective_evaluate(objective, request, error);
  return exchange(objective, request, 0, false, error);
}

struct penalising {
  const struct objective *objective;
  const double *point;
  double *gradient;
};

static void penalise_range(const void *context, int64_t begin, int64_t end, double *sums) {
  const struct penalising *task = context;
  const double *restrict penalty = task->objective->penalty;
  const double *restrict point = task->point;
  double *restrict gradient = task->gradient;
  double l2 = task->objective->l2;
  double l1 = task->objective->l1;
  double share = 1 / task->objective->total_weight;
  double sum = 0;
#pragma omp simd reduction(+ : sum)
  for (int64_t j = begin; j < end; j++) {
    double size = fabs(penalty[j] * point[j]);
    sum += size * (l2 / 2 * size + l1);
    if (gradient) gradient[j] = share * gradient[j] + l2 * penalty[j] * penalty[j] * point[j];
  }
  sums[0] += sum;
}

/* The penalty's value. A gradient, if given, goes from the rows' sum to that of the smooth part of F. */
static double penalise(const struct objective *objective, const double *point, double *gradient) {
  double value = 0;
  over_range(objective_threads(objective), objective->movable, 3, penalise_range,
             &(struct penalising){objective, point, gradient}, &value, 1);
  if (gradient) vector_zero(gradient + objective->movable, objective->size - objective->movable);
  return value;
}

bool objective_full(struct objective *objective, struct request request, double *value,
                    lockstep_error *error) {
  struct sums sums = {};
  if (!request.sums) request.sums = &sums;
  /* Rows that are left out need not be read, unless something is written for each. */
  bool by_row = request.derivatives || request.margins || request.curvatures || request.couplings;
  if (request.mask.folds && objective->admitted.list && !by_row && !device_is_apart(objective->device)) {
    request.rows = objective->admitted;
    request.mask = (struct fold_mask){};
  }
  /* Small enough that the sums of the marks and of their squares are exact on 16,384 ranks. */
  uint64_t mark = objective->comm->size == 1
                      ? 0
                      : XXH3_64bits(request.parameters, (size_t)objective->size * sizeof(double)) % 4096;
  objective_evaluate(objective, &request, error);
  if (!exchange(objective, &request, (double)mark, false, error)) return false;
  *value = request.sums->loss / objective->total_weight +
           penalise(objective, request.parameters, request.gradient);
  return true;
}

bool objective_at(struct objective *objective, const double *point, double *gradient, double *value,
                  lockstep_error *error) {
  struct request request = objective_request(objective, point);
  request.gradient = gradient;
  return objective_full(objective, request, value, error);
}

bool objective_estimate(struct objective *objective, const double *point, struct selection rows,
                        double *value, lockstep_error *error) {
  struct sums sums = {};
  struct request request = objective_request(objective, point);
  request.rows = rows;
  request.sums = &sums;
  if (!objective_sum(objective, &request, error)) return false;
  *value = (sums.weight > 0 ? sums.loss / sums.weight : 0) + penalise(objective, point, nullptr);
  return true;
}
