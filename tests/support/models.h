/* Models with seeded parameters, for tests of what happens after training. */
#ifndef SUPPORT_MODELS_H
#define SUPPORT_MODELS_H

#include "objective/model.h"

/* `hidden` ends with 0. The caller owns the model. */
lockstep_model *seeded_model(const struct schema *schema, const int *hidden);

void assert_same_model(const lockstep_model *first, const lockstep_model *second);

#endif
