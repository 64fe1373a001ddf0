/* What a sample of rows shows of a linear model's curvature at one point. */
#ifndef SOLVE_SURVEY_H
#define SOLVE_SURVEY_H

#include "objective/moments.h"
#include "solve/run.h"

struct survey_plan {
  int64_t rows;     /* about this many, over all ranks */
  bool whole;       /* every row instead, even if they are streamed */
  bool couplings;   /* between the classes of softmax */
  double softening; /* see struct loss; 0 means 1 */
};

struct survey {
  struct pool pool;
  struct selection rows;
  uint64_t key;
  bool whole;
  double factor;                  /* turns a sum over the sample into an estimate of a weighted mean */
  double *curvatures, *couplings; /* [position][outputs] */
  double *row_curvatures;         /* [position]: summed over the outputs */
  double *output_curvatures;      /* [outputs]: mean over the rows; positive */
  double curvature;               /* the sum of those */
  struct moments moments;         /* weighted by row_curvatures */
  double typical_square; /* the median over the values that occur of their column's mean square; positive */
};

/* Collective. Call survey_free afterwards, even on failure. */
bool survey_take(struct survey *survey, struct run *run, const double *point, struct survey_plan plan,
                 lockstep_error *error);
void survey_free(struct survey *survey);

static inline double survey_square(const struct survey *survey, int64_t column) {
  return survey->moments.variance[column] + survey->moments.mean[column] * survey->moments.mean[column];
}

#endif
