/* What `train` and `path` share: the model, its objective, and the rows that judge it. */
#ifndef API_TRAINING_H
#define API_TRAINING_H

#include "objective/validation.h"
#include "solve/driver.h"

struct training {
  lockstep_options options; /* with the method resolved */
  struct objective objective;
  struct validation validation;
  lockstep_model *model; /* its parameters are the start, and then the answer */
  struct task task;      /* ready to drive, and to keep the model */
  bool kept;
};

/* Collective. Fills a zeroed struct. The plan's folds apply if the options name no validation rows, and its
 * count may be 0. */
bool training_open(struct training *training, lockstep_data *data, const lockstep_options *options,
                   struct fold_plan plan, lockstep_error *error);

/* Collective. A task's `keep`, whose context is the training. */
bool training_keep(void *context, const lockstep_progress *result, struct log *log, lockstep_error *error);

/* Collective. Hands over the model if it was kept; `model` may be null. Accepts a zeroed struct. */
void training_close(struct training *training, lockstep_model **model);

#endif
