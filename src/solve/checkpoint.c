#include "solve/checkpoint.h"

#include "base/options.h"
#include "base/random.h"
#include "solve/state_file.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

const struct store_format checkpoint_format = {.kind = "checkpoint", .version = 1};

struct checkpoint {
  struct pool pool; /* owns this struct */
  struct checkpoint_owner owner;
  int64_t rows, columns;
  uint64_t fingerprint; /* of the data; 0 for a user's sum */
  uint64_t layout;      /* of the streamed blocks; 0 for resident rows */
  /* The options that alter the path: first those that always do, then those that do so in this run. */
  int option_count, constant_count;
  char **option_names, **option_texts;
  /* On rank 0. */
  struct claim claim;
  struct store saved; /* open from checkpoint_open until it is restored */
  lockstep_error reading;
};

/* ---- What a run is ---- */

static void add_option(struct checkpoint *checkpoint, const char *name, const char *text,
                       lockstep_error *error) {
  if (failed(error)) return;
  checkpoint->option_names[checkpoint->option_count] = pool_text(&checkpoint->pool, name, error);
  checkpoint->option_texts[checkpoint->option_count++] = pool_text(&checkpoint->pool, text, error);
}

static void list_options(struct checkpoint *checkpoint, uint64_t judges_fingerprint, lockstep_error *error) {
  const struct checkpoint_owner *owner = &checkpoint->owner;
  struct pool *pool = &checkpoint->pool;
  const struct option_value *values = options_altering_path(owner->options, pool, error);
  if (!values) return;
  while (values[checkpoint->constant_count].name) checkpoint->constant_count++;
  checkpoint->option_names = pool_array(pool, char *, checkpoint->constant_count + 2, error);
  checkpoint->option_texts = pool_array(pool, char *, checkpoint->constant_count + 2, error);
  for (; values->name; values++) add_option(checkpoint, values->name, values->text, error);
  char text[80];
  if (owner->judges) {
    (void)snprintf(text, sizeof text, "%" PRId64 " rows with the fingerprint %016" PRIx64,
                   owner->judges->total_rows, judges_fingerprint);
    add_option(checkpoint, "validation", text, error);
  }
  if (owner->options->patience) { /* which counts evaluations */
    (void)snprintf(text, sizeof text, "%" PRId64, owner->options->eval_every);
    add_option(checkpoint, "eval-every", owner->options->eval_every < 0 ? "" : text, error);
  }
}

/* A streamed run's batches depend on which rows each block of each rank holds. */
static uint64_t streaming_layout(const struct shard *shard, struct comm *comm) {
  if (!shard->streaming) return 0;
  uint64_t hash = (uint64_t)comm->rank;
  for (int block = 0; block < shard->block_count; block++) {
    hash = random_bits(hash, UINT64_MAX);
    for (int32_t row = shard->block_starts[block]; row < shard->block_starts[block + 1]; row++)
      hash = random_bits(hash, (uint64_t)shard_global_row(shard, row));
  }
  int64_t sum = (int64_t)hash;
  comm_sum_integers(comm, &sum, 1);
  return (uint64_t)sum | 1;
}

static bool identify_data(struct checkpoint *checkpoint, lockstep_error *error) {
  const struct checkpoint_owner *owner = &checkpoint->owner;
  checkpoint->rows = owner->shard ? owner->shard->total_rows : owner->total_rows;
  if (!owner->shard) return true;
  checkpoint->columns = owner->shard->schema.columns;
  checkpoint->layout = streaming_layout(owner->shard, owner->comm);
  return shard_fingerprint(owner->shard, owner->comm, &checkpoint->fingerprint, error);
}

static void write_identity(const struct checkpoint *checkpoint, struct store *store) {
  char *job = (char *)checkpoint->owner.job;
  store_put_texts(store, "job", &job, 1);
  store_put_texts(store, "option_names", checkpoint->option_names, checkpoint->option_count);
  store_put_texts(store, "option_values", checkpoint->option_texts, checkpoint->option_count);
  store_put_integer(store, "rows", checkpoint->rows);
  store_put_integer(store, "columns", checkpoint->columns);
  store_put_integer(store, "fingerprint", (int64_t)checkpoint->fingerprint);
  store_put_integer(store, "layout", (int64_t)checkpoint->layout);
  store_put_integer(store, "ranks", checkpoint->owner.comm->size);
}

static const char *shown(const char *text) { return *text ? text : "none"; }

static void compare_options(struct checkpoint *checkpoint) {
  struct store *saved = &checkpoint->saved;
  int64_t count = store_shape(saved, "option_names").rows;
  char **names = store_texts(saved, "option_names", count, &checkpoint->pool);
  char **texts = store_texts(saved, "option_values", count, &checkpoint->pool);
  char **job = store_texts(saved, "job", 1, &checkpoint->pool);
  for (int index = 0; index < checkpoint->option_count && !failed(saved->error); index++) {
    const char *name = checkpoint->option_names[index];
    const char *text = checkpoint->option_texts[index];
    int64_t at = 0;
    while (at < count && strcmp(names[at], name) != 0) at++;
    if (at == count && index < checkpoint->constant_count)
      (void)refuse(saved->error, "cannot resume: %s does not record --%s", saved->path, name);
    else if (at < count && strcmp(texts[at], text) != 0)
      (void)refuse(saved->error, "cannot resume: --%s is %s, but was %s in the run that wrote %s", name,
                   shown(text), shown(texts[at]), saved->path);
  }
  if (job && strcmp(*job, checkpoint->owner.job) != 0)
    (void)refuse(saved->error, "cannot resume: %s belongs to '%.800s', and this run is '%.800s'", saved->path,
                 *job, checkpoint->owner.job);
}

static void compare_data(struct checkpoint *checkpoint) {
  struct store *saved = &checkpoint->saved;
  int64_t rows = store_integer(saved, "rows");
  int64_t columns = store_integer(saved, "columns");
  if (rows != checkpoint->rows || columns != checkpoint->columns)
    (void)refuse(saved->error,
                 "cannot resume: %s was made from other data, with %" PRId64 " rows and %" PRId64
                 " columns, not %" PRId64 " and %" PRId64,
                 saved->path, rows, columns, checkpoint->rows, checkpoint->columns);
  if ((uint64_t)store_integer(saved, "fingerprint") != checkpoint->fingerprint)
    (void)refuse(
        saved->error,
        "cannot resume: %s was made from other data: the shape is the same, but the fingerprint of the "
        "values, labels, weights and row order is not",
        saved->path);
}

/* ---- Opening, restoring and writing ---- */

/* The saved file stays open between calls, each of which has an error of its own. */
static bool agree_on_reading(struct checkpoint *checkpoint, lockstep_error *error) {
  if (!failed(error)) *error = checkpoint->reading;
  return comm_agree(checkpoint->owner.comm, error);
}

/* Rank 0 only. True if there is a file. */
static bool claim_and_open(struct checkpoint *checkpoint, lockstep_error *error) {
  const lockstep_options *options = checkpoint->owner.options;
  if (!claim_take(&checkpoint->claim, options->checkpoint, error)) return false;
  /* The launch before this one may have been killed while it saved the model. */
  if (options->output) output_sweep(options->output);
  if (access(options->checkpoint, F_OK)) return false;
  if (!options->resume)
    return refuse(error, "the checkpoint %s exists: --resume continues it", options->checkpoint);
  store_open(&checkpoint->saved, options->checkpoint, checkpoint_format, &checkpoint->reading);
  compare_options(checkpoint);
  return true;
}

static bool prepare(struct checkpoint *checkpoint, bool *found, lockstep_error *error) {
  struct comm *comm = checkpoint->owner.comm;
  uint64_t judges = 0;
  if (checkpoint->owner.judges && !shard_fingerprint(checkpoint->owner.judges, comm, &judges, error))
    return false;
  list_options(checkpoint, judges, error);
  *found = comm->rank == 0 && !failed(error) && claim_and_open(checkpoint, error);
  if (!agree_on_reading(checkpoint, error) || !identify_data(checkpoint, error)) return false;
  if (*found) compare_data(checkpoint);
  comm_broadcast(comm, 0, found, sizeof *found);
  return agree_on_reading(checkpoint, error);
}

bool checkpoint_open(const struct checkpoint_owner *owner, struct checkpoint **checkpoint, bool *found,
                     lockstep_error *error) {
  struct pool pool = {};
  *found = false;
  *checkpoint = pool_array(&pool, struct checkpoint, 1, error);
  if (*checkpoint) {
    (*checkpoint)->pool = pool;
    (*checkpoint)->owner = *owner;
  }
  if (comm_agree(owner->comm, error) && *checkpoint && prepare(*checkpoint, found, error)) return true;
  checkpoint_close(*checkpoint);
  *checkpoint = nullptr;
  return false;
}

bool checkpoint_restore(struct checkpoint *checkpoint, const struct state *state, bool *same_order,
                        lockstep_error *error) {
  struct comm *comm = checkpoint->owner.comm;
  state_load(&checkpoint->owner, state, &checkpoint->saved, error);
  *same_order =
      comm->rank == 0 && (uint64_t)store_integer(&checkpoint->saved, "layout") == checkpoint->layout;
  comm_broadcast(comm, 0, same_order, sizeof *same_order);
  store_close(&checkpoint->saved);
  return agree_on_reading(checkpoint, error);
}

bool checkpoint_write(struct checkpoint *checkpoint, const struct state *state,
                      const lockstep_progress *progress, lockstep_error *error) {
  const struct checkpoint_owner *owner = &checkpoint->owner;
  struct store store = {};
  if (owner->comm->rank == 0) {
    store_create(&store, owner->options->checkpoint, checkpoint_format, true, error);
    output_hasten(&store.output);
    write_identity(checkpoint, &store);
    store_put_integer(&store, "step", progress->step);
    store_put_real(&store, "epoch", progress->epoch);
    store_put_real(&store, "passes", progress->passes);
    store_put_real(&store, "objective", progress->objective);
    store_put_real(&store, "seconds", progress->seconds);
  }
  state_save(owner, state, &store, error);
  store_close(&store);
  return comm_agree(owner->comm, error);
}

void checkpoint_close(struct checkpoint *checkpoint) {
  if (!checkpoint) return;
  store_close(&checkpoint->saved);
  claim_release(&checkpoint->claim);
  pool_free(&checkpoint->pool);
}
