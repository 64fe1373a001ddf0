/* What a row's margins say about its label. */
#ifndef OBJECTIVE_RESPONSE_H
#define OBJECTIVE_RESPONSE_H

#include "data/schema.h"
#include "kernels/kernels.h"

#include <math.h>

/* A classifier's choice, as a class number. A tie goes to the earlier class. */
int32_t response_class(const struct schema *schema, const double *margins);

static inline double response_mean(lockstep_loss loss, double margin) {
  return loss == LOCKSTEP_POISSON ? exp(margin) : margin;
}

/* Numbers in each row's prediction; 0 if the loss makes no such prediction. */
int32_t response_width(const struct schema *schema, lockstep_prediction kind);

/* What turns margins into predictions. */
struct responder {
  const struct schema *schema; /* borrowed */
  const struct row_kernels *kernels;
  int threads;
};

/* Usable even if it sets the error. */
struct responder responder_for(const struct schema *schema, int threads, lockstep_error *error);

/* From margins [rows][outputs] to values [rows][width]. A label is its class's value, or the class number if
 * labels are text. */
void response_values(struct responder responder, lockstep_prediction kind, const double *margins,
                     int64_t rows, double *values);

/* Each class's label as text, which lasts as long as both the schema and the pool. */
char **class_labels(const struct schema *schema, struct pool *pool, lockstep_error *error);

#endif
