#ifndef API_PLOT_SCALING_H
#define API_PLOT_SCALING_H

#include "io/figure.h"

/* Fills an empty figure from the logs of a scaling study, and writes its table on `text`. */
bool plot_scaling(struct figure *figure, const char *const *logs, int log_count, FILE *text,
                  lockstep_error *error);

#endif
