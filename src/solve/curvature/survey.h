/* What a sample of rows shows of a linear model's curvature at one point. */
#ifndef SOLVE_CURVATURE_SURVEY_H
#define SOLVE_CURVATURE_SURVEY_H

#include "objective/moments.h"
#include "solve/run.h"

/* Small enough to leave Huber's curvature its own. */
constexpr double LEAST_SOFTENING = 1e-12;

struct survey_plan {
  int64_t rows;     /* about this many, over all ranks */
  bool whole;       /* every row instead, even if they are streamed */
  bool leverages;   /* for drawing from it */
  bool couplings;   /* between the classes of softmax */
  double softening; /* see struct loss; for Huber, 0 means 1 */
};

struct survey {
  struct pool pool;
  struct selection rows;
  struct weighing *weighing; /* several pieces only if the survey is whole and the rows are streamed */
  uint64_t key;
  bool whole;
  bool softened;   /* the curvatures are not the loss's own */
  bool indicators; /* of sparse rows: each column's values are all alike, as an encoded category's are */
  bool uniform;    /* every row has the same margins */
  double loss;     /* the weighted mean */
  double count;    /* of the rows, over all ranks */
  double factor;   /* turns a sum over the sample into an estimate of a weighted mean */
  double *curvatures, *couplings; /* [position][outputs], in the piece in hand */
  double *row_curvatures;         /* [position]: summed over the outputs */
  /* [position], or null for ones: how far a row lies from the centre, in deviations squared, with a mean of 1
   * under the curvature. A sample that missed the few far rows would take their directions for flat. */
  double *leverages;
  double *output_curvatures; /* [outputs]: mean over the rows; positive */
  double curvature;          /* the sum of those */
  struct moments moments;    /* weighted by row_curvatures */
  double typical_square; /* the median over the values that occur of their column's mean square; positive */
  double rare_square;    /* the lower quartile over the columns; positive */
  /* Where columns outnumber rows, the rare ones of a row move together, and stretching each by its own
   * variance does harm. This is the variance to add to all; 0 if there are rows enough. */
  double crowding;
  /* The curvature, in the penalty's units, under which the l1 term alone would move a coefficient further
   * than the largest is from zero. It stands in where the rows give none; 0 without l1, or at zero. */
  double l1_stiffness;
};

/* Collective. Call survey_free afterwards, even on failure. */
bool survey_take(struct survey *survey, struct run *run, const double *point, struct survey_plan plan,
                 lockstep_error *error);
void survey_free(struct survey *survey);

constexpr int ALL_OUTPUTS = -1;

/* Some of the surveyed rows, weighted so that their Gram matrix estimates the Hessian of the mean loss. */
struct draw {
  struct selection rows;
  int32_t *positions; /* in the survey */
  double *boosts;     /* the root of what a row stands for, over the total weight */
  double *roots;      /* the boost times the root of the row's curvature */
};

/* Local. This piece's part of a draw of about `rows`, in proportion to leverage times one output's curvature
 * or the sum over all. The pool owns the arrays; on failure the draw is empty. */
struct draw survey_draw(const struct survey *survey, const struct objective *objective, int32_t output,
                        int64_t rows, struct pool *pool, lockstep_error *error);

/* A variance for a column that showed none. */
double survey_stand_in(const struct survey *survey, const struct objective *objective, int64_t column);

static inline double survey_square(const struct survey *survey, int64_t column) {
  return survey->moments.variance[column] + survey->moments.mean[column] * survey->moments.mean[column];
}

#endif
