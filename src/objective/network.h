/* A ReLU network as an objective. */
#ifndef OBJECTIVE_NETWORK_H
#define OBJECTIVE_NETWORK_H

#include "objective/model.h"
#include "objective/objective.h"

/* Collective. Fills a zeroed objective with the network of this model, and draws the model's first weights,
 * which depend on the seed and the data but not on the ranks. */
bool network_open(struct objective *objective, lockstep_data *data, const lockstep_options *options,
                  lockstep_model *model, lockstep_error *error);

#endif
