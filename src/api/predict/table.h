/* The file of predictions, which rank 0 writes with the rows in the data's order. */
#ifndef API_PREDICT_TABLE_H
#define API_PREDICT_TABLE_H

#include "api/predict/pass.h"
#include "objective/response.h"

/* A column of the table, or one for each class. */
struct field {
  lockstep_prediction kind;
  const char *name;
  int32_t width;
};

struct table {
  lockstep_data *data;
  const lockstep_model *model;
  const lockstep_options *options; /* with the path in `output` */
  struct responder responder;
  struct field fields[2];
  int field_count;
};

/* Collective. Each makes the pass and writes what comes of it. */
bool table_write_csv(const struct table *table, FILE *stream, lockstep_metrics *metrics,
                     lockstep_error *error);
bool table_write_hdf5(const struct table *table, lockstep_metrics *metrics, lockstep_error *error);

#endif
