/* One pass of a model over a rank's rows, a piece at a time. */
#ifndef API_PREDICT_PASS_H
#define API_PREDICT_PASS_H

#include "base/numbers.h"
#include "data/shard.h"
#include "objective/model.h"

/* Takes the margins [count][outputs] of the shard's rows from `first` on. Pieces come in the shard's order.
 */
struct margin_sink {
  void (*take)(void *context, int32_t first, int32_t count, const double *margins, lockstep_error *error);
  /* Optional. The part of each piece's work that only the calling thread can do, while another scores it. */
  void (*store)(void *context, lockstep_error *error);
  void *context;
};

/* The most rows in a piece: more than a thread's share of a huge page, unless memory is short. */
static inline int32_t pass_piece_rows(const struct shard *shard) {
  return 1 + (int32_t)least(1 << 19, shard->memory / 512) / schema_outputs(&shard->schema);
}

/* Whether the rows may be left unscanned. */
bool pass_finds_faults(const lockstep_model *model, const lockstep_options *options);

/* Collective. `sink.take` and `metrics` may be null. */
bool predict_pass(lockstep_data *data, const lockstep_model *model, const lockstep_options *options,
                  struct margin_sink sink, lockstep_metrics *metrics, lockstep_error *error);

/* Refuses a kind of prediction that the loss does not make. */
bool prediction_check(const struct schema *schema, lockstep_prediction kind, lockstep_error *error);

#endif
