/* A path is a method that runs another again and again. To the driver, each of those fits is an epoch.
 *
 * A sweep fits the path's points in turn, each from the last. Cross-validation makes one sweep for each fold
 * and a last one on all rows. Otherwise there is one sweep, and held-out rows then join in for one more fit.
 */
#ifndef SOLVE_PATH_H
#define SOLVE_PATH_H

#include "objective/validation.h"
#include "solve/forecast.h"

/* The method's plan. The caller sets the first group of fields and zeroes the rest. */
struct path {
  lockstep_path_kind varies;
  int count;
  const double *given;             /* [count] penalties or steps, in the order of fitting; null to choose */
  const lockstep_options *options; /* of each fit */
  struct validation *validation;

  struct run *run;
  struct run fit;
  int scored_sweeps;
  lockstep_precision first_precision;
  double counted_passes; /* of the run's, those that fits have been charged */

  /* Declared state. The arrays last as long as the run, and describe the last sweep unless they say so. */
  int64_t fitting;             /* the fit numbered run->epochs has started */
  double *settings;            /* [count]: each point's penalty, or its number of steps */
  double *losses, *accuracies; /* [scored sweep][count] */
  double *parameters;          /* [count][size] */
  double *values, *gaps;       /* [count] */
  int64_t *stops, *evidences;  /* [count] */
  struct forecast forecast;
  int64_t unconverged; /* fits, in all sweeps */
};

extern const struct method path_method;

/* Local. The figures of one point, once the run has finished. */
lockstep_path_point path_point(const struct path *path, int index);

/* Local. The point with the least validation loss, once every point is scored. */
int path_best(const struct path *path);

#endif
