/* The default method, and L-BFGS, which is its finish alone with a diagonal preconditioner. */
#ifndef SOLVE_AUTO_H
#define SOLVE_AUTO_H

#include "solve/planner.h"
#include "solve/sprint.h"

struct automatic {
  struct run *run;
  bool plain; /* --method lbfgs */
  struct descent descent;
  struct preconditioner preconditioner;
  struct planner planner;
  struct certifier certifier;
  struct sprint sprint;
  double surveyed_loss; /* by the last survey */
  bool stayed;          /* the last search, in this move, only taught the history */
  /* Declared state. */
  int64_t sprinting;
  int64_t evaluated;  /* the descent's value and gradient are those of run->point */
  int64_t offset;     /* the last survey met a column that float32 cannot resolve */
  int64_t failures;   /* searches in a row that found nothing */
  int64_t idle;       /* moves in a row that changed nothing measurable */
  double promise;     /* what the last move was expected to gain */
  double leap_margin; /* by which a leap must be expected to prove convergence */
  double lowest;      /* F so far */
  double ceiling;     /* F at the start, until the stochastic phase has been checked against it; else NaN */
};

#endif
