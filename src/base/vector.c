#include "base/vector.h"

#include <math.h>
#include <string.h>

constexpr int MAX_PIECES = 64;
constexpr int CACHED = 1024; /* elements of several vectors that stay in the nearest cache */

struct range_job {
  range_task *task;
  const void *context;
  int64_t count;
  int pieces;
  double (*sums)[MAX_SUMS];
};

static void run_pieces(void *context, int part, int parts) {
  const struct range_job *job = context;
  for (int64_t piece = share_start(job->pieces, parts, part);
       piece < share_start(job->pieces, parts, part + 1); piece++)
    job->task(job->context, share_start(job->count, job->pieces, piece),
              share_start(job->count, job->pieces, piece + 1), job->sums[piece]);
}

void over_range(int threads, int64_t count, int64_t cost, range_task *task, const void *context, double *sums,
                int sum_count) {
  double partial[MAX_PIECES][MAX_SUMS];
  struct range_job job = {task, context, count, threads_for(MAX_PIECES, count * cost), partial};
  for (int piece = 0; piece < job.pieces; piece++) vector_zero(partial[piece], sum_count);
  in_parallel((int)least(threads, job.pieces), run_pieces, &job);
  for (int i = 0; i < sum_count; i++) {
    sums[i] = 0;
    for (int piece = 0; piece < job.pieces; piece++) sums[i] += partial[piece][i];
  }
}

struct operands {
  const double *const *vectors;
  int vector_count;
  const double *other; /* the common vector of dot products, or the factors of a combination */
  double *out;
};

static double dot(const double *a, const double *b, int64_t count) {
  constexpr int WAYS = 8;
  double sums[WAYS] = {};
  int64_t i = 0;
  for (; i + WAYS <= count; i += WAYS)
    for (int way = 0; way < WAYS; way++) sums[way] += a[i + way] * b[i + way];
  for (; i < count; i++) sums[0] += a[i] * b[i];
  for (int way = 1; way < WAYS; way++) sums[0] += sums[way];
  return sums[0];
}

static void dot_range(const void *context, int64_t begin, int64_t end, double *sums) {
  const struct operands *operands = context;
  for (; begin < end; begin += CACHED)
    for (int i = 0; i < operands->vector_count; i++)
      sums[i] += dot(operands->vectors[i] + begin, operands->other + begin, least(CACHED, end - begin));
}

static void combine_range(const void *context, int64_t begin, int64_t end, double *) {
  const struct operands *operands = context;
  const double *factors = operands->other;
  for (; begin < end; begin += CACHED) {
    int64_t count = least(CACHED, end - begin);
    double *out = operands->out + begin;
    const double *so_far = operands->vectors[0] + begin;
    double factor = factors[0];
    /* Two vectors at a time halve the stores. A missing partner is one already read, times 0. */
    for (int i = 1; i < greatest(operands->vector_count, 2); i += 2) {
      bool has_a = i < operands->vector_count;
      bool has_b = i + 1 < operands->vector_count;
      const double *a = has_a ? operands->vectors[i] + begin : so_far;
      const double *b = has_b ? operands->vectors[i + 1] + begin : a;
      double times_a = has_a ? factors[i] : 0;
      double times_b = has_b ? factors[i + 1] : 0;
#pragma omp simd
      for (int64_t j = 0; j < count; j++) out[j] = factor * so_far[j] + (times_a * a[j] + times_b * b[j]);
      so_far = out;
      factor = 1;
    }
  }
}

static void copy_range(const void *context, int64_t begin, int64_t end, double *) {
  const struct operands *operands = context;
  memcpy(operands->out + begin, operands->other + begin, (size_t)(end - begin) * sizeof(double));
}

void vector_dots(int threads, const double *const *vectors, int vector_count, const double *b, int64_t count,
                 double *dots) {
  over_range(threads, count, vector_count, dot_range, &(struct operands){vectors, vector_count, b, nullptr},
             dots, vector_count);
}

double vector_dot(int threads, const double *a, const double *b, int64_t count) {
  double product = 0;
  vector_dots(threads, &a, 1, b, count, &product);
  return product;
}

void vector_combine(int threads, const double *const *vectors, const double *factors, int vector_count,
                    int64_t count, double *out) {
  over_range(threads, count, vector_count, combine_range,
             &(struct operands){vectors, vector_count, factors, out}, nullptr, 0);
}

void vector_mix(int threads, double a, const double *x, double b, const double *y, int64_t count,
                double *out) {
  vector_combine(threads, (const double *[]){x, y}, (double[]){a, b}, 2, count, out);
}

void vector_copy(int threads, const double *from, int64_t count, double *to) {
  over_range(threads, count, 1, copy_range, &(struct operands){.other = from, .out = to}, nullptr, 0);
}

void vector_zero(double *values, int64_t count) {
  if (count > 0) memset(values, 0, (size_t)count * sizeof *values);
}

bool vector_is_finite(const double *values, int64_t count) {
  bool finite = true;
  for (int64_t i = 0; i < count; i++) finite &= isfinite(values[i]) != 0;
  return finite;
}
