/* The shape, names and storage of the rows that a finished draft stands for. */
#ifndef DATA_IMPORT_DESCRIBE_H
#define DATA_IMPORT_DESCRIBE_H

#include "data/import/draft.h"
#include "io/data_file.h"

/* The source lives in the draft's pool. */
bool draft_describe(struct draft *draft, struct row_source *source, lockstep_error *error);

#endif
