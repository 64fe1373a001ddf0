/* A run's events for people to read: plain lines, which suit a terminal and a batch job's log alike. */
#ifndef CLI_PROGRESS_H
#define CLI_PROGRESS_H

#include <lockstep/lockstep.h>

/* Starts zeroed. */
struct progress_table {
  double started, last_row; /* seconds on the monotonic clock */
  int64_t events, rows;     /* progress events seen, and printed */
  int64_t next_event;       /* that is printed even if it comes soon */
  unsigned columns;         /* bits: the optional columns in the last heading */
  bool l2_falls, l1_falls;  /* along a path, from the value that the run starts with */
};

/* An on_event callback whose context is a progress_table. Notes go to standard error. */
void print_event(const lockstep_event *event, void *context);

#endif
