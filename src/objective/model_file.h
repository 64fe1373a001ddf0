/* Models on disk, as docs/formats.md describes them. */
#ifndef OBJECTIVE_MODEL_FILE_H
#define OBJECTIVE_MODEL_FILE_H

#include "comm/comm.h"
#include "io/store.h"
#include "objective/model.h"

#define MODEL_KIND "model"

/* Local. */
bool model_save(const lockstep_model *model, const char *path, bool replace, lockstep_error *error);

/* Collective. Rank 0 reads the file and shares it. The caller owns the model; null on failure. */
lockstep_model *model_load(struct comm *comm, const char *path, lockstep_error *error);

/* Writes /classes, if there are any. */
void classes_save(struct store *store, const struct schema *schema);

#endif
