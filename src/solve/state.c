#include "solve/state.h"

#include <stdio.h>

void state_declare(struct state *state, struct state_entry entry, lockstep_error *error) {
  struct state_entry *copy = pool_array(&state->pool, struct state_entry, 1, error);
  entry.name = pool_text(&state->pool, entry.name, error);
  if (!copy || !entry.name) return;
  *copy = entry;
  *(state->last ? &state->last->next : &state->first) = copy;
  state->last = copy;
}

void state_reals(struct state *state, const char *name, double *values, int64_t count,
                 lockstep_error *error) {
  state_declare(state, (struct state_entry){.name = name, .values = values, .count = count}, error);
}

void state_integer(struct state *state, const char *name, int64_t *value, lockstep_error *error) {
  state_declare(state, (struct state_entry){.name = name, .type = STATE_I64, .values = value, .count = 1},
                error);
}

double *state_vector(struct state *state, const char *name, int64_t count, lockstep_error *error) {
  double *values = pool_array(&state->pool, double, count, error);
  state_reals(state, name, values, count, error);
  return values;
}

void state_nest(struct state *outer, const char *prefix, const struct state *inner, lockstep_error *error) {
  for (const struct state_entry *entry = inner->first; entry; entry = entry->next) {
    char name[200];
    (void)snprintf(name, sizeof name, "%s/%s", prefix, entry->name);
    struct state_entry copy = *entry;
    copy.name = name;
    copy.next = nullptr;
    state_declare(outer, copy, error);
  }
}
