/* Turns a finished draft into rows: indicators for levels, numbers for gaps, columns counted from 0. */
#ifndef DATA_IMPORT_ENCODE_H
#define DATA_IMPORT_ENCODE_H

#include "data/import/draft.h"
#include "io/data_file.h"

/* The source lives in the draft's pool. */
bool encode_draft(struct draft *draft, struct row_source *source, lockstep_error *error);

#endif
