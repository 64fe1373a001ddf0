/* What a row's margins say about its label. */
#ifndef OBJECTIVE_RESPONSE_H
#define OBJECTIVE_RESPONSE_H

#include "data/schema.h"

#include <math.h>

/* A classifier's choice, as a class number. A tie goes to the earlier class. */
int32_t response_class(const struct schema *schema, const double *margins);

static inline double response_mean(lockstep_loss loss, double margin) {
  return loss == LOCKSTEP_POISSON ? exp(margin) : margin;
}

/* Numbers in each row's prediction; 0 if the loss makes no such prediction. */
int32_t response_width(const struct schema *schema, lockstep_prediction kind);

/* From one row's margins to its values. A label is its class's value, or the class number if labels are text.
 */
void response_row(const struct schema *schema, lockstep_prediction kind, const double *margins,
                  double *values);

/* From margins [rows][outputs] to values [rows][width]. */
void response_values(const struct schema *schema, lockstep_prediction kind, const double *margins,
                     int64_t rows, double *values, int threads);

/* Each class's label as text, which lasts as long as both the schema and the pool. */
char **class_labels(const struct schema *schema, struct pool *pool, lockstep_error *error);

#endif
