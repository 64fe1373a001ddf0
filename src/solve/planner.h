/* Chooses how much curvature to buy, and when. It starts with the best shape that costs a few passes,
 * rebuilds it as the point moves, and buys a better one whenever the passes spent have cost as much. So no
 * problem pays much more than it would with the right choice from the start. */
#ifndef SOLVE_PLANNER_H
#define SOLVE_PLANNER_H

#include "solve/curvature/preconditioner.h"

struct planner {
  struct run *run;
  const struct preconditioner *preconditioner;
  /* Declared state. */
  int64_t builds;
  int64_t moves;                /* since the last build */
  double spent, spent_at_build; /* the cost of the passes so far, and when the last build was made */
  double value_at_build;        /* F; NaN if it was not known */
  double last_cost;
  double effort;    /* multiplies sample sizes */
  double level;     /* F after the last move, which scales the softening of a hinge */
  double softening; /* see struct loss */
};

struct purchase {
  enum shape shape;
  int64_t rows; /* to draw */
  struct survey_plan survey;
  double cost;
};

void planner_create(struct planner *self, struct run *run, const struct preconditioner *preconditioner,
                    lockstep_error *error);
void planner_start(struct planner *self);

/* For a warm start, in place of planner_start. False if the last preconditioner has served its time. */
bool planner_carry_on(struct planner *self);

/* The preconditioner to build now, if one is built. */
struct purchase planner_choose(const struct planner *self);

/* The same for a Hessian of some columns. Its shape is SHAPE_DIAGONAL if that is not yet worth its cost. */
struct purchase planner_choose_hessian(const struct planner *self, int32_t columns);

/* Whether to build, at a point where F is `value`. It may raise the effort. `closing`: a few more moves
 * should end the run. */
bool planner_wants_build(struct planner *self, double value, bool closing);

void planner_record(struct planner *self, const struct purchase *purchase, double value);

/* Takes account of a line search: its passes, the length that it took, and the F that it reached. */
void planner_learn(struct planner *self, int passes, double length, double value);

#endif
