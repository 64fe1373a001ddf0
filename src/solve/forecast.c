#include "solve/forecast.h"

#include "base/vector.h"
#include "solve/least_squares.h"

#include <stdio.h>

void forecast_create(struct forecast *self, struct run *run, lockstep_error *error) {
  self->previous = run_vector(run, "path/previous", error);
  for (int i = 0; i < FORECAST_ORDER; i++) {
    char name[32];
    (void)snprintf(name, sizeof name, "path/move%d", i);
    self->moves[i] = run_vector(run, name, error);
  }
}

/* How many moves before the last spanned the same ratio of penalties as it and the next. */
static int even_moves(const double *penalties, int index) {
  double ratio = penalties[index - 1] / penalties[index];
  int count = 0;
  while (count <= FORECAST_ORDER && index - count >= 2 &&
         fabs(penalties[index - count - 2] / penalties[index - count - 1] / ratio - 1) < 0.02)
    count++;
  return count - 1;
}

/* Sets the factors with which the earlier moves come nearest to the last. */
static void fit_recurrence(const struct forecast *self, const struct run *fit, const double *last, int order,
                           double *factors) {
  double gram[FORECAST_ORDER + 1][MOST_BLENDED + 1];
  const double *vectors[FORECAST_ORDER + 1];
  for (int i = 0; i <= order; i++) {
    vectors[i] = i < order ? self->moves[i] : last;
    vector_dots(fit->threads, vectors, i + 1, vectors[i], fit->objective->size, gram[i]);
  }
  (void)least_squares(gram, order, factors);
  for (int i = 0; i < order; i++) factors[i] = -factors[i];
}

/* Under l1 the path has corners, so only one move is followed, and a coefficient does not pass through 0. */
void forecast_next(struct forecast *self, struct run *fit, const double *penalties, int index) {
  const double most_growth = 1.5;
  const struct objective *objective = fit->objective;
  int threads = fit->threads;
  int64_t size = objective->size;
  double *move = fit->scratch;
  vector_mix(threads, 1, fit->point, -1, self->previous, size, move);
  vector_copy(threads, fit->point, size, self->previous);
  if (index < 2) return;
  int order = objective->l1 > 0 ? 1 : (int)greatest(even_moves(penalties, index), 1);
  double factors[FORECAST_ORDER] = {1};
  if (index > 2) fit_recurrence(self, fit, move, order, factors);
  const double *around = penalties + index;
  if (order == 1)
    factors[0] = fmax(factors[0], 0) * fmin(log(around[-1] / around[0]) / log(around[-2] / around[-1]), 1);
  for (int i = FORECAST_ORDER - 1; i >= 0; i--)
    vector_copy(threads, i > 0 ? self->moves[i - 1] : move, size, self->moves[i]);
  vector_combine(threads, (const double *const *)self->moves, factors, order, size, move);
  double growth =
      sqrt(vector_dot(threads, move, move, size) / vector_dot(threads, self->moves[0], self->moves[0], size));
  if (!isfinite(growth)) return;
  double share = growth > most_growth ? most_growth / growth : 1;
  for (int64_t j = 0; j < size; j++) {
    double next = fit->point[j] + share * move[j];
    fit->point[j] = objective->l1 * objective->penalty[j] > 0 && next * fit->point[j] <= 0 ? 0 : next;
  }
}
