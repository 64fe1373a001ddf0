#!/usr/bin/env bash
# usage: scratch.sh COMMAND...
# Runs one test in an empty folder, which is kept if the test fails. A test that exits 77 was skipped.
set -u
support=$(cd "$(dirname "$0")" && pwd)
SOURCE=$(cd "$support/../.." && pwd)
export SOURCE SHARED=${SHARED:-$SOURCE/../shared} MPIEXEC=$support/mpiexec.sh

# Up to four ranks share whatever cores there are, perhaps as root. Open MPI 4 reads the OMPI_MCA names of
# the launcher's settings, and Open MPI 5 the PRTE_MCA ones.
export OMPI_ALLOW_RUN_AS_ROOT=1 OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1
export OMPI_MCA_rmaps_base_oversubscribe=1 PRTE_MCA_rmaps_default_mapping_policy=:oversubscribe
export OMPI_MCA_hwloc_base_binding_policy=none PRTE_MCA_hwloc_default_binding_policy=none
export OMPI_MCA_mpi_yield_when_idle=1 OMPI_MCA_pml=ob1 OMPI_MCA_ess_singleton_isolated=1
export OMPI_MCA_plm_rsh_agent=false OMPI_MCA_odls_base_sigkill_timeout=0
export OMP_WAIT_POLICY=passive

export ASAN_OPTIONS=${ASAN_OPTIONS:-allocator_may_return_null=1:exitcode=99}
export LSAN_OPTIONS=suppressions=$support/leaks.txt:print_suppressions=0
export UBSAN_OPTIONS=halt_on_error=1:print_stacktrace=1:exitcode=99

scratch=$(mktemp -d -t lockstep-test.XXXXXX) || exit
mkdir "$scratch/work" "$scratch/tmp"
# A temporary folder of its own also keeps launchers that start at once from racing for a session folder.
(cd "$scratch/work" && TMPDIR=$scratch/tmp "$@")
status=$?
case $status in
  0 | 77) rm -rf "$scratch" ;;
  *) echo "The test's files are in $scratch/work" ;;
esac
exit $status
