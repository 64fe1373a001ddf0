/* The words for the public enums. Each list is indexed by its enum and ended by NULL. */
#ifndef BASE_NAMES_H
#define BASE_NAMES_H

#include <lockstep/lockstep.h>

extern const char *const loss_names[],
    *const method_names[], *const schedule_names[], *const sampling_names[],
                                                        *const norm_names[],
                                                            *const precision_names[],
                                                                *const device_names[],
                                                                    *const missing_names[],
                                                                        *const class_weight_names[],
                                                                            *const stop_names[],
                                                                                *const evidence_names[];
extern const char *const header_names[];
extern const char *const separator_names[];
extern const char *const decimal_names[];
extern const char *const index_base_names[];

/* The enum value that `text` names, or -1. */
int name_index(const char *const *names, const char *text);

/* The word for a value, or NULL if the list has none. */
const char *name_at(const char *const *names, int index);

#endif
