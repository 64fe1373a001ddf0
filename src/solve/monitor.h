/* Watches a run without changing it: clocks, evaluations for the log, and events. */
#ifndef SOLVE_MONITOR_H
#define SOLVE_MONITOR_H

#include "io/log.h"
#include "objective/validation.h"
#include "solve/run.h"

struct monitor {
  struct run *run;
  struct validation *validation; /* or null */
  double *parameters;            /* for an objective whose points are not a model's */
  struct log *log;
  bool watched; /* something consumes progress events */
  lockstep_progress progress;

  /* Declared state: totals over every launch, as of the last monitor_pause. */
  double seconds, monitor_seconds;

  double mark, comm_mark;        /* the clock and comm->seconds at the last pause or continuation */
  double solving, communicating; /* in this launch */
  double first_log_gap;          /* the largest in this launch, and when it was seen */
  double first_gap_seconds;
};

/* Local. The solver's clock has run since the objective was opened. */
void monitor_create(struct monitor *monitor, struct run *run, struct validation *validation,
                    lockstep_error *error);

/* Collective. Opens the log. */
bool monitor_open(struct monitor *monitor, lockstep_error *error);

/* Between the first, which is collective, and the second, time and rows are the monitor's, not the solver's.
 */
void monitor_pause(struct monitor *monitor);
void monitor_continue(struct monitor *monitor);

/* Collective. Completes `progress` for this answer; `exact` evaluates F in float64 even if the method knows
 * it. */
bool monitor_measure(struct monitor *monitor, const double *answer, bool exact, lockstep_error *error);

/* Collective. Adds the split of time over ranks to `progress`. */
void monitor_split_time(struct monitor *monitor);

/* Local. Sends `progress` to the log and the callback. A failure to write is left for the next agreement. */
void monitor_send(struct monitor *monitor, lockstep_event_kind kind, const double *answer,
                  lockstep_error *error);

/* Local. */
void monitor_close(struct monitor *monitor, lockstep_error *error);

#endif
