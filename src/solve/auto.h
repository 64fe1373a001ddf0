/* The default method, and L-BFGS, which is its finish alone with a diagonal preconditioner. */
#ifndef SOLVE_AUTO_H
#define SOLVE_AUTO_H

#include "solve/planner.h"
#include "solve/sprint.h"

enum phase { PHASE_SGD, PHASE_SVRG, PHASE_FINISH };

struct automatic {
  struct run *run;
  bool plain; /* --method lbfgs */
  struct descent descent;
  struct preconditioner preconditioner;
  struct planner planner;
  struct certifier certifier;
  struct sprint sprint;
  /* Declared state. */
  int64_t phase;
  int64_t evaluated; /* the descent's value and gradient are those of run->point */
  int64_t failures;  /* searches in a row that found nothing */
  int64_t idle;      /* moves in a row that changed nothing measurable */
  double energy;     /* g' M^-1 g at the last snapshot */
  double best;       /* F before the last stochastic epoch */
};

/* The method's table, for constrained.c to build on. */
void *auto_create(struct run *run, lockstep_error *error);
bool auto_start(void *self, lockstep_error *error);
bool auto_advance(void *self, int64_t limit, lockstep_error *error);
void auto_destroy(void *self);

#endif
