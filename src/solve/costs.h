/* What auto expects things to cost, in the time that one dense float32 value takes in a pass. The model knows
 * only the data's shape and the kind of device, so that no choice depends on the machine, the ranks or a
 * clock. */
#ifndef SOLVE_COSTS_H
#define SOLVE_COSTS_H

#include "solve/curvature/preconditioner.h"

/* Below this, about a millisecond or two, nothing is worth economising on. */
constexpr double TRIFLING_COST = 2e7;

/* A gradient over this many rows. */
double rows_cost(const struct objective *objective, double rows);

/* Surveying this many rows: three walks over them, and the lists that are kept of them. */
double survey_cost(const struct objective *objective, double rows);

/* How many times faster than the host the device reads rows. Samples gain little, as the host prepares them.
 */
double device_speed(const struct objective *objective);

/* The work on vectors that goes with a full pass, and the two together. */
double vector_cost(const struct objective *objective);
double pass_cost(const struct objective *objective);

/* A Hessian of these many columns and outputs, and its factorisation. */
double hessian_cost(const struct objective *objective, double columns, double outputs, double rows);

/* Building a shape from this many drawn rows, and applying it once. */
double build_cost(const struct objective *objective, enum shape shape, double rows);
double apply_cost(const struct objective *objective, enum shape shape);

#endif
