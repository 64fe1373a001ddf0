/* A shard too large for memory, read a block at a time. Every function is local.
 *
 * The rank's range is cut into pieces of equal length, and piece p belongs to block p mod block_count. When
 * rows are wanted in order, each block is a single piece. */
#ifndef DATA_STREAM_H
#define DATA_STREAM_H

#include "data/files.h"

/* For a single pass, blocks that stay in cache cost less than fresh memory for all the rows, and the rank's
 * threads read them best themselves. The size of such a block, or 0 if the rows should be held. */
int64_t stream_passing_bytes(const struct shard *shard);

/* Lays out the blocks so that two fit in `room` bytes, and sets the shard's stream and blocks. */
bool stream_open(struct shard *shard, int64_t room, bool read_ahead, lockstep_error *error);

/* The size of a block that stays in the processor's cache from its reading to its use, and is still a fair
 * sample; 0 if these files need larger ones. It pays when they are read from the page cache, and not from a
 * disk. */
int64_t stream_cached_bytes(const struct shard *shard);

/* See shard_block, shard_global_row and shard_local_row. */
const row_block *stream_block(struct shard *shard, int index, int next, lockstep_error *error);
int64_t stream_global_row(const struct shard *shard, int32_t row);
int32_t stream_local_row(const struct shard *shard, int64_t global_row);

/* Waits for any reading ahead, after which the files are the caller's. Accepts null. */
void stream_pause(struct stream *stream);

/* Whatever block is asked for next is read afresh. */
void stream_forget(struct stream *stream);

/* Accepts null. The shard's pool owns the memory. */
void stream_close(struct stream *stream);

#endif
