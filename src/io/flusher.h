/* A thread that puts a growing file on the disk while it is written, so that the last sync has little left to
 * wait for. Starting the write-back is not enough, as a disk's own cache empties only when it is told to. */
#ifndef IO_FLUSHER_H
#define IO_FLUSHER_H

struct flusher;

/* It takes a duplicate of the descriptor. Null if there is no thread to be had, which costs only time. */
struct flusher *flusher_start(int descriptor);

/* Leaves *flusher null, and accepts that. False, with errno set, if a sync failed: the kernel says so only
 * once.
 */
bool flusher_stop(struct flusher **flusher);

#endif
