#include "base/touched.h"

#include "base/numbers.h"

#include <string.h>

void column_set_create(struct column_set *set, struct pool *pool, int32_t width, lockstep_error *error) {
  *set = (struct column_set){.tickets = pool_array(pool, uint32_t, width, error),
                             .columns = pool_array(pool, int32_t, width, error),
                             .base = 1,
                             .width = width};
}

void column_set_clear(struct column_set *set) {
  set->base += (uint32_t)set->count;
  set->count = 0;
  if (set->base < UINT32_MAX - (uint32_t)set->width) return;
  memset(set->tickets, 0, (size_t)set->width * sizeof *set->tickets);
  set->base = 1;
}

/* Without a branch, which would be mispredicted about once in three columns. */
void column_set_add(struct column_set *set, const int32_t *columns, int64_t count, int32_t *slots) {
  uint32_t *restrict tickets = set->tickets;
  int32_t *restrict members = set->columns;
  uint32_t base = set->base;
  uint32_t next = (uint32_t)set->count;
  for (int64_t i = 0; i < count; i++) {
    int32_t column = columns[i];
    uint32_t slot = tickets[column] - base; /* wraps past `next` for a stranger */
    uint32_t is_new = slot >= next;
    slot = slot < next ? slot : next;
    tickets[column] = base + slot;

    next += is_new;
    slots[i] = (int32_t)slot;
  }
  /* Apart, since a store whose address waits on a cache miss can hold up every later load. */
  for (int64_t i = 0; i < count; i++) members[slots[i]] = columns[i];
  set->count = (int32_t)next;
}

void touched_create(struct touched *touched, struct pool *pool, int32_t columns, int32_t outputs,
                    lockstep_error *error) {
  column_set_create(&touched->set, pool, columns, error);
  touched->outputs = outputs;
  touched->values = pool_array(pool, double, (int64_t)columns *outputs, error);
  touched->intercepts = pool_array(pool, double, outputs, error);
}

void touched_clear(struct touched *touched) {
  size_t row = (size_t)touched->outputs * sizeof(double);
  memset(touched->values, 0, (size_t)touched->set.count * row);
  memset(touched->intercepts, 0, row);
  column_set_clear(&touched->set);
}

void touched_add(struct touched *touched, const int32_t *columns, const double *values, int64_t count) {
  enum { PIECE = 512 };
  int32_t slots[PIECE];
  int64_t outputs = touched->outputs;
  for (int64_t done = 0; done < count; done += PIECE) {
    int64_t length = least(PIECE, count - done);
    column_set_add(&touched->set, columns + done, length, slots);
    if (outputs == 1)
      for (int64_t i = 0; i < length; i++) touched->values[slots[i]] += values[done + i];
    else
      for (int64_t i = 0; i < length; i++)
        for (int64_t k = 0; k < outputs; k++)
          touched->values[slots[i] * outputs + k] += values[(done + i) * outputs + k];
  }
}
