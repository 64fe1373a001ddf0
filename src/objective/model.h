/* A fitted model. Every rank holds the same one. */
#ifndef OBJECTIVE_MODEL_H
#define OBJECTIVE_MODEL_H

#include "data/schema.h"

/* A linear model is one layer; a network has ReLU between its layers. Parameters lie layer after layer, each
 * as [inputs + 1][outputs]: a row of coefficients for each input, and then the intercepts. */
struct layers {
  int count;
  int32_t widths[LOCKSTEP_MAX_HIDDEN + 2]; /* [count + 1]: columns, hidden widths, outputs */
};

/* Where layer `index` begins; index == count gives the number of parameters. */
static inline int64_t layer_start(const struct layers *layers, int index) {
  int64_t start = 0;
  for (int layer = 0; layer < index; layer++)
    start += ((int64_t)layers->widths[layer] + 1) * layers->widths[layer + 1];
  return start;
}

struct lockstep_model {
  struct pool pool; /* owns this struct and the parameters */
  struct schema schema;
  struct layers layers;
  double *parameters; /* in the user's units */
  /* The problem that it solves, and how well. */
  double l2, l1, radius, delta;
  bool intercept, standardize;
  int64_t rows;
  lockstep_method method;
  lockstep_stop stop;
  lockstep_evidence evidence;
  double objective;
};

/* Local. The layers of a model for this data; `hidden` ends with 0. */
struct layers model_layers(const struct schema *schema, const int *hidden);

/* Local. A model of zeros with its own copy of the schema; `hidden` ends with 0. Null on failure. */
lockstep_model *model_create(const struct schema *schema, const int *hidden, lockstep_error *error);

#endif
