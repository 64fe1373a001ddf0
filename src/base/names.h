/* The words for the public enums. Each list is indexed by its enum and ended by null. */
#ifndef BASE_NAMES_H
#define BASE_NAMES_H

#include <lockstep/lockstep.h>

extern const char *const loss_names[];
extern const char *const method_names[];
extern const char *const schedule_names[];
extern const char *const sampling_names[];
extern const char *const norm_names[];
extern const char *const precision_names[];
extern const char *const device_names[];
extern const char *const missing_names[];
extern const char *const class_weight_names[];
extern const char *const stop_names[];
extern const char *const evidence_names[];
extern const char *const header_names[];
extern const char *const separator_names[];
extern const char *const decimal_names[];
extern const char *const index_base_names[];

/* The enum value that `text` names, or -1. */
int name_index(const char *const *names, const char *text);

/* The word for a value, or null if the list has none. */
const char *name_at(const char *const *names, int index);

#endif
