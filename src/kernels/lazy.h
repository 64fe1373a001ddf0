/* Lazy updates: a sparse step moves only the columns in its batch, and the rest catch up when next met.
 *
 * A coefficient that step k misses goes w <- shrink((1 - t_k l2) w - t_k drift, t_k l1), where the drift is
 * the stored mean gradient of a variance-reduced method, or 0. Store u = w / P_k, with P_k the product of the
 * factors (1 - t l2) so far. Then u moves at a constant speed on the clock T_k = sum of t_i / P_i, except
 * where it meets zero, so any number of missed steps is at most three straight stretches.
 *
 * A batch only kicks u, by its gradient times the duration of the coming tick. The rest of that step is the
 * same as a missed one, and waits with those. Kicks add up, so a column may take them from several lists. A
 * projection onto a ball is one more factor in P. */
#ifndef KERNELS_LAZY_H
#define KERNELS_LAZY_H

#include "kernels/rules.h"

#include <stddef.h>

/* After k steps since everything was last brought up to date. */
struct lazy_tick {
  double decay, time;            /* P_k and T_k */
  double decay_sum, product_sum; /* the sums of P_i and of P_i T_i over 1 .. k, for averaging */
};

struct lazy {
  const struct lazy_tick *ticks; /* [now + 1] */
  int32_t now;
  int32_t *stamps;     /* [columns]: the tick that each column has reached; null if only decay acts */
  const double *drift; /* [columns][outputs], or null */
  const double *scale; /* [columns][outputs], each 1 / penalty; null for ones */
  double l1;
  const double *squares; /* [columns][outputs]: Adagrad's, which slow the shrinking; or null */
  double epsilon;
};

/* The sums of u^2, u v and v^2 in the penalty's units, where v is the speed of u. There is no l1 beside a
 * ball, so they follow every coefficient as it glides. */
struct lazy_norm {
  double square, product, speed_square;
};

PORTABLE void lazy_norm_add(struct lazy_norm *norm, const struct lazy *lazy, int64_t j, double u,
                            double sign) {
  double speed = lazy->drift ? -lazy->drift[j] : 0;
  if (lazy->scale) {
    u /= lazy->scale[j];
    speed *= lazy->scale[j];
  }
  norm->square += sign * u * u;
  norm->product += sign * u * speed;
  norm->speed_square += sign * speed * speed;
}

/* Returns |u| after that time. */
static inline double lazy_norm_glide(struct lazy_norm *norm, double duration) {
  norm->square += duration * (2 * norm->product + duration * norm->speed_square);
  norm->product += duration * norm->speed_square;
  return sqrt(larger(0, norm->square));
}

/* Starts on a column's first coefficients; the hardware follows more by itself. */
PORTABLE void fetch_column(const double *parameters, int32_t column, int64_t outputs) {
  constexpr int LINE = 8;
  constexpr int MOST = 64;
  for (int64_t k = 0; k < least(outputs, MOST); k += LINE)
    __builtin_prefetch(parameters + column * outputs + k);
}

/* Starts on what lazy_catch_up will read of a column. */
PORTABLE void lazy_fetch(const struct lazy *lazy, const double *parameters, int32_t column, int64_t outputs) {
  fetch_column(parameters, column, outputs);
  if (lazy->stamps) __builtin_prefetch(lazy->stamps + column);
  if (lazy->drift) __builtin_prefetch(lazy->drift + column * outputs);
  if (lazy->scale) __builtin_prefetch(lazy->scale + column * outputs);
  if (lazy->squares && lazy->l1 > 0) __builtin_prefetch(lazy->squares + column * outputs);
}

/* Moves u at `speed` from tick `from` to `to`, adding the iterates that it passes to *total unless that is
 * Null. The last is added apart: its decay may have fallen so far that the running sums lose it. */
PORTABLE double lazy_glide(const struct lazy_tick *from, const struct lazy_tick *to, double u, double speed,
                           double *total) {
  double moved = u + speed * (to->time - from->time);
  if (total && to > from)
    *total += (u - speed * from->time) * (to[-1].decay_sum - from->decay_sum) +
              speed * (to[-1].product_sum - from->product_sum) + to->decay * moved;
  return moved;
}

/* The last tick at which u, gliding towards zero from `from`, has not reached it; it has by `beyond`. */
static inline const struct lazy_tick *lazy_last_before_zero(const struct lazy_tick *from,
                                                            const struct lazy_tick *beyond, double duration) {
  const struct lazy_tick *before = from;
  while (beyond - before > 1) {
    const struct lazy_tick *middle = before + (beyond - before) / 2;
    *(middle->time - from->time < duration ? &before : &beyond) = middle;
  }
  return before;
}

/* Brings the stored u of coordinate j, in the given column, up to the present. Changes nothing but *total. */
PORTABLE double lazy_catch_up(const struct lazy *lazy, int32_t column, int64_t j, double u, double *total) {
  if (!lazy->stamps) return u;
  const struct lazy_tick *tick = lazy->ticks + lazy->stamps[column];
  const struct lazy_tick *now = lazy->ticks + lazy->now;
  double scale = lazy->scale ? lazy->scale[j] : 1;
  double push = lazy->drift ? -scale * scale * lazy->drift[j] : 0;
  double friction = scale * lazy->l1;
  if (friction == 0) return lazy_glide(tick, now, u, push, total);
  if (lazy->squares) friction = adagrad_rate(friction, lazy->squares[j], lazy->epsilon);
  while (tick < now) {
    double speed = u == 0 ? shrink(push, friction) : push - copysign(friction, u);
    if (!(speed * u < 0 && -u / speed <= now->time - tick->time))
      return lazy_glide(tick, now, u, speed, total);
    const struct lazy_tick *before = lazy_last_before_zero(tick, now, -u / speed);
    u = lazy_glide(tick, before, u, speed, total);
    tick = before + 1;
    double duration = tick->time - before->time;
    u = shrink(u + duration * push, duration * friction);
    if (total) *total += tick->decay * u;
  }
  return u;
}

/* The present value of a coefficient. */
static inline double lazy_value(const struct lazy *lazy, int32_t column, int64_t j, double u) {
  return lazy->ticks[lazy->now].decay * lazy_catch_up(lazy, column, j, u, nullptr);
}

#endif
