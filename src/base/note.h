#ifndef BASE_NOTE_H
#define BASE_NOTE_H

#include <lockstep/lockstep.h>

/* Tells the user something through options->on_event. Call it on rank 0 only. */
[[gnu::format(printf, 2, 3)]] void note(const lockstep_options *options, const char *format, ...);

#endif
