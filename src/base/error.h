/* Internal functions return false on failure and leave the cause in a lockstep_error. */
#ifndef BASE_ERROR_H
#define BASE_ERROR_H

#include <lockstep/lockstep.h>

/* Records a cause, unless one is already there: the first is the one that explains the rest. */
[[gnu::format(printf, 3, 4)]] void error_record(lockstep_error *error, lockstep_status status,
                                                const char *format, ...);

/* Both are false, for `return refuse(error, ...)`. Refuse bad input; fail for anything else. */
#define refuse(error, ...) (error_record(error, LOCKSTEP_INVALID, __VA_ARGS__), false)
#define fail(error, ...) (error_record(error, LOCKSTEP_FAILED, __VA_ARGS__), false)

static inline bool failed(const lockstep_error *error) { return error->status != LOCKSTEP_OK; }

/* Records one thread's error, if it has one, where several threads may. */
void error_merge(lockstep_error *error, const lockstep_error *own);

/* Every public function starts with this. */
static inline void error_clear(lockstep_error *error) {
  error->status = LOCKSTEP_OK;
  error->message[0] = '\0';
}

#endif
