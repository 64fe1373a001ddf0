#include "comm/exchange.h"

#include "base/vector.h"

#include <string.h>

constexpr int SUMMARY = 1 + TALLY_ROOM;

void exchange_dense(struct comm *comm, double *values, int64_t count, struct tally *tally) {
  if (comm->size == 1) return;
  double alone[TALLY_ROOM];
  double *tail = values ? values + count : alone;
  memcpy(tail, tally, sizeof *tally);
  comm_sum(comm, values ? values : alone, (values ? count : 0) + TALLY_ROOM);
  memcpy(tally, tail, sizeof *tally);
}

/* The floats take the first half of the doubles' memory, so narrowing goes forwards and widening back. */
void exchange_narrow(struct comm *comm, double *values, int64_t count, struct tally *tally) {
  constexpr int PIECE = 512;
  if (comm->size == 1) return;
  memcpy(values + count, tally, sizeof *tally);
  int64_t total = count + TALLY_ROOM;
  float *message = (float *)values;
  float piece[PIECE];
  for (int64_t first = 0; first < total; first += PIECE) {
    int64_t length = least(PIECE, total - first);
    for (int64_t i = 0; i < length; i++) piece[i] = (float)values[first + i];
    memcpy(message + first, piece, (size_t)length * sizeof *piece);
  }
  comm_sum_floats(comm, message, total);
  for (int64_t first = (total - 1) / PIECE * PIECE; first >= 0; first -= PIECE) {
    int64_t length = least(PIECE, total - first);
    memcpy(piece, message + first, (size_t)length * sizeof *piece);
    for (int64_t i = 0; i < length; i++) values[first + i] = piece[i];
  }
  memcpy(tally, values + count, sizeof *tally);
}

void sparse_exchange_create(struct sparse_exchange *exchange, const struct comm *comm, struct pool *pool,
                            lockstep_error *error) {
  *exchange =
      (struct sparse_exchange){.pool = pool,
                               .summaries = pool_array(pool, double, (int64_t)comm->size *SUMMARY, error),
                               .starts = pool_array(pool, int64_t, comm->size + 1, error)};
}

/* A rank's part of the message is its intercepts, and then its lists. */
static int64_t intercept_bytes(const struct touched *touched) {
  return touched->outputs * (int64_t)sizeof(double);
}

/* Sums the tally, and sets where each rank's part starts. */
static void exchange_summaries(struct comm *comm, const struct sparse_exchange *exchange,
                               const struct touched *touched, struct tally *tally) {
  double summary[SUMMARY] = {(double)intercept_bytes(touched)};
  for (const struct column_list *list = touched->lists; list; list = list->next)
    summary[0] += (double)list_bytes(touched, list->count);
  memcpy(summary + 1, tally, sizeof *tally);
  comm_gather_equal(comm, summary, sizeof summary, exchange->summaries);
  vector_zero(summary, SUMMARY);
  for (int64_t rank = 0; rank < comm->size; rank++) {
    for (int i = 0; i < SUMMARY; i++) summary[i] += exchange->summaries[rank * SUMMARY + i];
    exchange->starts[rank + 1] = (int64_t)summary[0];
  }
  memcpy(tally, summary + 1, sizeof *tally);
}

static void write_part(const struct touched *touched, char *part) {
  memcpy(part, touched->intercepts, (size_t)intercept_bytes(touched));
  part += intercept_bytes(touched);
  for (const struct column_list *list = touched->lists; list; list = list->next) {
    memcpy(part, list, (size_t)list_bytes(touched, list->count));
    part += list_bytes(touched, list->count);
  }
}

static void read_parts(const struct comm *comm, const struct sparse_exchange *exchange,
                       struct touched *touched) {
  struct column_list **last = &touched->lists;
  vector_zero(touched->intercepts, touched->outputs);
  for (int rank = 0; rank < comm->size; rank++) {
    const double *intercepts = (const void *)(exchange->message + exchange->starts[rank]);
    for (int32_t k = 0; k < touched->outputs; k++) touched->intercepts[k] += intercepts[k];
    for (int64_t place = exchange->starts[rank] + intercept_bytes(touched);
         place < exchange->starts[rank + 1]; last = &(*last)->next) {
      *last = (void *)(exchange->message + place);
      place += list_bytes(touched, (*last)->count);
    }
  }
  *last = nullptr;
}

void exchange_touched(struct comm *comm, struct sparse_exchange *exchange, struct touched *touched,
                      struct tally *tally, lockstep_error *error) {
  if (comm->size == 1) return;
  exchange_summaries(comm, exchange, touched, tally);
  if (tally->failures == 0 && exchange->starts[comm->size] > exchange->capacity) {
    exchange->capacity = 2 * exchange->starts[comm->size];
    exchange->message = pool_take(exchange->pool, exchange->capacity, 1, error);
    tally->failures = !comm_agree(comm, error);
  }
  if (tally->failures > 0) return;
  write_part(touched, exchange->message + exchange->starts[comm->rank]);
  comm_gather(comm, exchange->message, exchange->starts);
  read_parts(comm, exchange, touched);
}
