#include "solve/state_file.h"

#include "base/numbers.h"

#include <stdio.h>
#include <string.h>

/* The most of a split entry that is in transit, unless one row's part is larger. */
constexpr int SLAB_BYTES = 4 << 20;

/* In items: rows for an entry split by row, else elements. */
struct range {
  int64_t first, count;
};

static struct range overlap(struct range one, struct range other) {
  int64_t first = greatest(one.first, other.first);
  return (struct range){first, least(one.first + one.count, other.first + other.count) - first};
}

struct transfer {
  struct comm *comm;
  struct store *store;
  bool saving;
  struct pool pool;
  struct range *ranges; /* [ranks]: each one's part of the entry */
  char *slab;
  /* The entry that is moving. */
  char name[256];
  char *values;
  int64_t item_width, item_bytes;
  const struct shard *reordered; /* set if the items are rows that the shard holds out of order */
};

/* Copies between this rank's items `part` and `packed`, where they lie in global order. */
static void exchange_own(const struct transfer *transfer, struct range part, char *packed) {
  int64_t run = transfer->reordered ? 1 : part.count;
  size_t bytes = (size_t)(run * transfer->item_bytes);
  for (int64_t item = part.first; item < part.first + part.count; item += run, packed += bytes) {
    int64_t place = transfer->reordered ? shard_local_row(transfer->reordered, item)
                                        : item - transfer->ranges[transfer->comm->rank].first;
    char *own = transfer->values + place * transfer->item_bytes;
    memcpy(transfer->saving ? packed : own, transfer->saving ? own : packed, bytes);
  }
}

static void move_slab_on_root(const struct transfer *transfer, struct range slab) {
  int64_t first = slab.first * transfer->item_width;
  int64_t count = slab.count * transfer->item_width;
  if (!transfer->saving) store_read(transfer->store, transfer->name, first, count, transfer->slab);
  for (int rank = 0; rank < transfer->comm->size; rank++) {
    struct range part = overlap(slab, transfer->ranges[rank]);
    if (part.count <= 0) continue;
    char *packed = transfer->slab + (part.first - slab.first) * transfer->item_bytes;
    if (rank == 0)
      exchange_own(transfer, part, packed);
    else if (transfer->saving)
      comm_receive(transfer->comm, rank, packed, part.count * transfer->item_bytes);
    else
      comm_send(transfer->comm, rank, packed, part.count * transfer->item_bytes);
  }
  if (transfer->saving) store_write(transfer->store, transfer->name, first, count, transfer->slab);
}

static void move_slab_elsewhere(const struct transfer *transfer, struct range slab) {
  struct range part = overlap(slab, transfer->ranges[transfer->comm->rank]);
  if (part.count <= 0) return;
  if (!transfer->saving) comm_receive(transfer->comm, 0, transfer->slab, part.count * transfer->item_bytes);
  exchange_own(transfer, part, transfer->slab);
  if (transfer->saving) comm_send(transfer->comm, 0, transfer->slab, part.count * transfer->item_bytes);
}

static void announce(const struct transfer *transfer, enum state_type type, int64_t elements) {
  static const enum store_type types[] = {
      [STATE_F64] = STORE_F64, [STATE_F32] = STORE_F32, [STATE_I64] = STORE_I64, [STATE_I32] = STORE_I32};
  struct store_shape shape = {.type = types[type], .rows = elements};
  if (transfer->comm->rank == 0)
    (transfer->saving ? store_define : store_expect)(transfer->store, transfer->name, shape);
}

static void move_split(struct transfer *transfer, enum state_type type, struct range mine, int64_t total) {
  announce(transfer, type, total * transfer->item_width);
  if (transfer->item_width == 0) return;
  comm_gather_equal(transfer->comm, &mine, sizeof mine, transfer->ranges);
  int64_t step = greatest(SLAB_BYTES / transfer->item_bytes, 1);
  for (int64_t first = 0; first < total; first += step) {
    struct range slab = {first, least(step, total - first)};
    (transfer->comm->rank == 0 ? move_slab_on_root : move_slab_elsewhere)(transfer, slab);
  }
}

static void move_replicated(const struct transfer *transfer, const struct state_entry *entry) {
  announce(transfer, entry->type, entry->count);
  bool root = transfer->comm->rank == 0;
  if (root && transfer->saving) store_write(transfer->store, transfer->name, 0, entry->count, entry->values);
  if (transfer->saving) return;
  if (root) store_read(transfer->store, transfer->name, 0, entry->count, entry->values);
  comm_broadcast(transfer->comm, 0, entry->values, entry->count * transfer->item_bytes);
}

static int64_t item_width(const struct state_entry *entry) {
  return entry->spread == STATE_BY_ROW ? entry->width : 1;
}
static int64_t item_bytes(const struct state_entry *entry) {
  return item_width(entry) * (int64_t)state_type_bytes(entry->type);
}

static void move_entry(struct transfer *transfer, const struct checkpoint_owner *owner,
                       const struct state_entry *entry) {
  (void)snprintf(transfer->name, sizeof transfer->name, "state/%s", entry->name);
  transfer->values = entry->values;
  transfer->item_width = item_width(entry);
  transfer->item_bytes = item_bytes(entry);
  const struct shard *shard = owner->shard;
  transfer->reordered = entry->spread == STATE_BY_ROW && shard && !shard->in_order ? shard : nullptr;
  if (entry->spread == STATE_REPLICATED)
    move_replicated(transfer, entry);
  else if (entry->spread == STATE_BY_RANGE)
    move_split(transfer, entry->type, (struct range){entry->first, entry->count}, entry->total);
  else if (shard)
    move_split(transfer, entry->type, (struct range){shard->first_row, shard->rows}, shard->total_rows);
  else
    move_split(transfer, entry->type, (struct range){owner->first_row, owner->rows}, owner->total_rows);
}

static void move_state(const struct checkpoint_owner *owner, const struct state *state, struct store *store,
                       bool saving, lockstep_error *error) {
  struct transfer transfer = {.comm = owner->comm, .store = store, .saving = saving};
  int64_t slab_bytes = SLAB_BYTES;
  for (const struct state_entry *entry = state->first; entry; entry = entry->next)
    slab_bytes = greatest(slab_bytes, item_bytes(entry));
  transfer.slab = pool_array(&transfer.pool, char, slab_bytes, error);
  transfer.ranges = pool_array(&transfer.pool, struct range, owner->comm->size, error);
  if (comm_agree(owner->comm, error))
    for (const struct state_entry *entry = state->first; entry; entry = entry->next)
      if (!entry->live || *entry->live) move_entry(&transfer, owner, entry);
  pool_free(&transfer.pool);
}

void state_save(const struct checkpoint_owner *owner, const struct state *state, struct store *store,
                lockstep_error *error) {
  move_state(owner, state, store, true, error);
}

void state_load(const struct checkpoint_owner *owner, const struct state *state, struct store *store,
                lockstep_error *error) {
  move_state(owner, state, store, false, error);
}
