/* Arithmetic on the solvers' float64 vectors. Results do not depend on the number of threads. */
#ifndef BASE_VECTOR_H
#define BASE_VECTOR_H

#include "base/parallel.h"

constexpr int MAX_SUMS = 72;

/* Works on elements begin .. end, and adds to sums[] if it has anything to add. */
typedef void range_task(const void *context, int64_t begin, int64_t end, double *sums);

/* Runs a task over 0 .. count in fixed pieces, and sets sums[sum_count] to their totals. `cost` is the work
 * in one element. */
void over_range(int threads, int64_t count, int64_t cost, range_task *task, const void *context, double *sums,
                int sum_count);

double vector_dot(int threads, const double *a, const double *b, int64_t count);

/* dots[i] = vectors[i] . b, for up to MAX_SUMS vectors. */
void vector_dots(int threads, const double *const *vectors, int vector_count, const double *b, int64_t count,
                 double *dots);

/* out = the sum of factors[i] vectors[i]. Only vectors[0] may be `out`. */
void vector_combine(int threads, const double *const *vectors, const double *factors, int vector_count,
                    int64_t count, double *out);

/* out = a x + b y, where x may be `out`. */
void vector_mix(int threads, double a, const double *x, double b, const double *y, int64_t count,
                double *out);

void vector_copy(int threads, const double *from, int64_t count, double *to);
void vector_zero(double *values, int64_t count);
bool vector_is_finite(const double *values, int64_t count);

#endif
