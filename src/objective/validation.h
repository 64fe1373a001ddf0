/* The rows that judge a model: other data, or a fold that the objective leaves out. */
#ifndef OBJECTIVE_VALIDATION_H
#define OBJECTIVE_VALIDATION_H

#include "data/folds.h"
#include "objective/objective.h"
#include "objective/predictor.h"

constexpr int NO_FOLD = -1;

struct validation {
  struct pool pool;
  struct objective *objective; /* borrowed */
  lockstep_data *data;         /* owned, with its device; null if folds are used */
  struct predictor predictor;
  int fold_count;
  struct folds folds;
  int32_t *list;
  struct selection rows;
  double *parameters; /* for an objective whose points are not a model's */
};

/* Weighted means, without penalties. The accuracy of a regression is NaN. */
struct score {
  double loss, accuracy;
};

/* Collective, before the objective is opened. Reads options->validation if it is set. Otherwise deals the
 * plan's folds, and holds out the only one if it has just one. */
bool validation_open(struct validation *validation, struct objective *objective, lockstep_data *data,
                     const lockstep_options *options, struct fold_plan plan, lockstep_error *error);

/* Collective, once the objective is open. */
bool validation_attach(struct validation *validation, const struct layers *layers,
                       const lockstep_options *options, lockstep_error *error);

/* Local. Gives the objective every row but those of this fold, which become the judges. */
void validation_hold_out(struct validation *validation, int fold);

/* Collective. In float64, as predictions are. */
bool validation_score(struct validation *validation, const double *point, struct score *score,
                      lockstep_error *error);

/* Collective. Accepts a zeroed struct, and one that failed to open. */
void validation_close(struct validation *validation);

#endif
