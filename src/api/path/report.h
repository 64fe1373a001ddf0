/* Writes a finished path. Both functions are for rank 0. */
#ifndef API_PATH_REPORT_H
#define API_PATH_REPORT_H

#include "io/log.h"
#include "solve/path.h"

/* Every point's figures and coefficients, as docs/formats.md describes them. */
bool path_save(const struct path *path, const lockstep_path_result *result, const char *file, bool replace,
               lockstep_error *error);

/* One event for each point, with the coefficients that matter most. */
bool path_log(const struct path *path, const lockstep_path_result *result, struct log *log,
              lockstep_error *error);

#endif
