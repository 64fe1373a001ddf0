#include "comm/exchange.h"

#include "base/vector.h"

#include <string.h>

enum { SUMMARY = 1 + TALLY_ROOM };

void exchange_dense(struct comm *comm, double *values, int64_t count, struct tally *tally) {
  if (comm->size == 1) return;
  double alone[TALLY_ROOM];
  double *tail = values ? values + count : alone;
  memcpy(tail, tally, sizeof *tally);
  comm_sum(comm, values ? values : alone, (values ? count : 0) + TALLY_ROOM);
  memcpy(tally, tail, sizeof *tally);
}

void sparse_exchange_create(struct sparse_exchange *exchange, const struct comm *comm, struct pool *pool,
                            int64_t parameters, lockstep_error *error) {
  exchange->message = pool_array(pool, double, comm->size > 1 ? parameters + TALLY_ROOM : 0, error);
  exchange->summaries = pool_array(pool, double, (int64_t)comm->size *SUMMARY, error);
  exchange->starts = pool_array(pool, int64_t, comm->size + 1, error);
}

/* A rank's list is its intercepts, its values and then its columns, padded to whole doubles. */
static void gather_lists(struct comm *comm, const struct sparse_exchange *exchange, struct touched *touched) {
  int64_t outputs = touched->outputs;
  int64_t count = touched->set.count;
  double *list = exchange->message + exchange->starts[comm->rank] / (int64_t)sizeof(double);
  vector_copy(1, touched->intercepts, outputs, list);
  vector_copy(1, touched->values, count * outputs, list + outputs);
  memcpy(list + (count + 1) * outputs, touched->set.columns, (size_t)count * sizeof(int32_t));
  comm_gather(comm, exchange->message, exchange->starts);
  /* Sums must be taken in rank order. The first two terms commute, so those ranks keep their own in place. */
  if (comm->rank > 1) touched_clear(touched);
  for (int64_t rank = 0; rank < comm->size; rank++) {
    if (rank == comm->rank && rank <= 1) continue;
    list = exchange->message + exchange->starts[rank] / (int64_t)sizeof(double);
    count = (int64_t)exchange->summaries[rank * SUMMARY];
    for (int64_t k = 0; k < outputs; k++) touched->intercepts[k] += list[k];
    touched_add(touched, (const void *)(list + (count + 1) * outputs), list + outputs, count);
  }
}

static void sum_whole(struct comm *comm, double *whole, struct touched *touched) {
  int64_t outputs = touched->outputs;
  int32_t width = touched->set.width;
  vector_zero(whole, width * outputs);
  for (int64_t slot = 0; slot < touched->set.count; slot++)
    for (int64_t k = 0; k < outputs; k++)
      whole[touched->set.columns[slot] * outputs + k] = touched->values[slot * outputs + k];
  vector_copy(1, touched->intercepts, outputs, whole + width * outputs);
  comm_sum(comm, whole, (width + 1) * outputs);
  touched_clear(touched);
  vector_copy(1, whole + width * outputs, outputs, touched->intercepts);
  for (int32_t column = 0; column < width; column++) {
    bool present = false;
    for (int64_t k = 0; k < outputs; k++) present |= whole[column * outputs + k] != 0;
    if (present) touched_add(touched, &column, whole + column * outputs, 1);
  }
}

void exchange_touched(struct comm *comm, const struct sparse_exchange *exchange, struct touched *touched,
                      struct tally *tally) {
  if (comm->size == 1) return;
  double summary[SUMMARY] = {touched->set.count};
  memcpy(summary + 1, tally, sizeof *tally);
  comm_gather_equal(comm, summary, sizeof summary, exchange->summaries);
  vector_zero(summary, SUMMARY);
  for (int64_t rank = 0; rank < comm->size; rank++) {
    const double *theirs = exchange->summaries + rank * SUMMARY;
    for (int i = 1; i < SUMMARY; i++) summary[i] += theirs[i];
    int64_t count = (int64_t)theirs[0];
    int64_t length = (count + 1) * touched->outputs + divide_up(count, 2);
    exchange->starts[rank + 1] = exchange->starts[rank] + length * (int64_t)sizeof(double);
  }
  memcpy(tally, summary + 1, sizeof *tally);
  if (exchange->starts[comm->size] <= (touched->set.width + 1) * (int64_t)sizeof(double) * touched->outputs)
    gather_lists(comm, exchange, touched);
  else
    sum_whole(comm, exchange->message, touched);
}
