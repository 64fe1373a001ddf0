#!/bin/sh
# The launcher, as tests call it. Telling MPI's own leaks from ours takes whole stack traces, which make a
# sanitized start ten times slower. So under a launcher only tests that set FIND_LEAKS look for leaks.
if [ -n "${FIND_LEAKS:-}" ]; then leaks=fast_unwind_on_malloc=0; else leaks=detect_leaks=0; fi
[ -z "${RANK_PRELOAD:-}" ] || export LD_PRELOAD="$RANK_PRELOAD"
ASAN_OPTIONS=${ASAN_OPTIONS:-}:$leaks exec "${REAL_MPIEXEC:-mpiexec}" "$@"
