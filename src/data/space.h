/* Room for a shard's rows. */
#ifndef DATA_SPACE_H
#define DATA_SPACE_H

#include "data/shard.h"
#include "io/source.h"

/* What `rows` rows take, with `values` entries if they are sparse. */
int64_t space_bytes(const struct shard *shard, int64_t rows, int64_t values);

/* Each adds arrays, owned by the pool, to a space that began zeroed: those of labels, weights and offsets
 * that the shard has and the space lacks; and the features. */
bool space_take_labels(struct row_space *space, const struct shard *shard, int64_t rows, struct pool *pool,
                       lockstep_error *error);
bool space_take_features(struct row_space *space, const struct shard *shard, int64_t rows, int64_t values,
                         struct pool *pool, lockstep_error *error);

/* A view of the first rows. */
row_block space_rows(const struct row_space *space, int64_t count, int32_t columns);

#endif
