/* Lazy updates: a sparse step moves only the columns in its batch, and the rest catch up when next met.
 *
 * A coefficient that step k misses goes w <- shrink((1 - t_k l2) w - t_k drift, t_k l1), where the drift is
 * the stored mean gradient of a variance-reduced method, or 0. Store u = w / P_k, with P_k the product of the
 * factors (1 - t l2) so far. Then u moves at a constant speed on the clock T_k = sum of t_i / P_i, except
 * where it meets zero, so any number of missed steps is at most three straight stretches. */
#ifndef KERNELS_LAZY_H
#define KERNELS_LAZY_H

#include "kernels/rules.h"

/* After k steps since everything was last brought up to date. */
struct lazy_tick {
  double decay, time;            /* P_k and T_k */
  double decay_sum, product_sum; /* the sums of P_i and of P_i T_i over 1 .. k, for averaging */
};

struct lazy {
  const struct lazy_tick *ticks; /* [now + 1] */
  int32_t now;
  int32_t *stamps;     /* [columns]: the tick that each column has reached; NULL if only decay acts */
  const double *drift; /* [columns][outputs], or NULL */
  const double *scale; /* [columns][outputs], each 1 / penalty; NULL for ones */
  double l1;
};

/* Moves u at `speed` from tick `from` to `to`, adding the iterates that it passes to *total. */
static inline double lazy_glide(const struct lazy_tick *from, const struct lazy_tick *to, double u,
                                double speed, double *total) {
  *total += (u - speed * from->time) * (to->decay_sum - from->decay_sum) +
            speed * (to->product_sum - from->product_sum);
  return u + speed * (to->time - from->time);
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
static inline double lazy_catch_up(const struct lazy *lazy, int32_t column, int64_t j, double u,
                                   double *total) {
  if (!lazy->stamps) return u;
  const struct lazy_tick *tick = lazy->ticks + lazy->stamps[column];
  const struct lazy_tick *now = lazy->ticks + lazy->now;
  double scale = lazy->scale ? lazy->scale[j] : 1;
  double push = lazy->drift ? -scale * scale * lazy->drift[j] : 0;
  double friction = scale * lazy->l1;
  if (friction == 0) return lazy_glide(tick, now, u, push, total);
  while (tick < now) {
    double speed = u == 0 ? shrink(push, friction) : push - copysign(friction, u);
    if (!(speed * u < 0 && -u / speed <= now->time - tick->time))
      return lazy_glide(tick, now, u, speed, total);
    const struct lazy_tick *before = lazy_last_before_zero(tick, now, -u / speed);
    u = lazy_glide(tick, before, u, speed, total);
    tick = before + 1;
    double duration = tick->time - before->time;
    u = shrink(u + duration * push, duration * friction);
    *total += tick->decay * u;
  }
  return u;
}

/* The present value of a coefficient. */
static inline double lazy_value(const struct lazy *lazy, int32_t column, int64_t j, double u) {
  double unused = 0;
  return lazy->ticks[lazy->now].decay * lazy_catch_up(lazy, column, j, u, &unused);
}

#endif
