/* Line charts, drawn by running gnuplot. */
#ifndef IO_FIGURE_H
#define IO_FIGURE_H

#include "base/pool.h"

#include <stdio.h>

enum stroke { STROKE_LINE, STROKE_GUIDE /* dashed and grey */, STROKE_MARKS /* rings, unjoined */ };

struct series {
  struct series *next;
  const char *label; /* any bytes; null keeps it out of the legend */
  enum stroke stroke;
  int64_t count, capacity;
  double (*points)[2]; /* [count] of (x, y) */
};

struct axis {
  const char *label;
  bool logarithmic, reversed, from_zero;
  bool ticks_at_points; /* x only */
};

struct panel {
  struct axis x, y;
  struct series *first, *last;
};

constexpr int MAX_PANELS = 4;

/* Starts zeroed; the owner frees the pool. */
struct figure {
  struct pool pool;
  const char *title; /* may be null */
  int panel_count;
  struct panel panels[MAX_PANELS];
};

/* Null if memory runs out. The label is copied. */
struct series *figure_series(struct figure *figure, struct panel *panel, const char *label,
                             enum stroke stroke, lockstep_error *error);

/* Leaves out a point that is not finite, or that a logarithmic axis has no place for. Accepts a null series.
 */
void figure_point(struct figure *figure, const struct panel *panel, struct series *series, double x, double y,
                  lockstep_error *error);

/* Refuses a name that ends in neither .svg nor .png. */
bool figure_name_check(const char *path, lockstep_error *error);

/* Writes `path` atomically or, if that is null, draws with characters on `text`. */
bool figure_draw(const struct figure *figure, const char *path, bool replace, FILE *text,
                 lockstep_error *error);

#endif
