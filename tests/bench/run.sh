#!/usr/bin/env bash
# Sets up the peers, builds Lockstep, makes the workloads and prints benchmark tables in Markdown.
#
#   tests/bench/run.sh                      every suite but corners, network, simulated and calibration
#   tests/bench/run.sh SUITE [ARGUMENT...]  one suite; `--help` after its name lists what it takes
#
# LOCKSTEP_BENCH      the folder for the environment, the build and the calibration (default: build-bench)
# LOCKSTEP_WORKLOADS  the folder for about 3.5 GB of data (default: workloads in LOCKSTEP_BENCH)
# LOCKSTEP            a command to time, instead of building one
# TORCH_PYTHON        a Python with PyTorch and h5py, instead of installing PyTorch
set -euo pipefail
# shellcheck source=jobs/setup.sh
source "$(dirname "$0")/../../jobs/setup.sh"

here=$root/tests/bench
export LOCKSTEP_BENCH=${LOCKSTEP_BENCH:-$root/build-bench}
venv=$LOCKSTEP_BENCH/venv
python=$venv/bin/python
suites=(epochs optimum family torch_steps loading converting predicting checkpointing)
on_request=(corners network simulated calibration)

if (($#)); then
  if [[ " ${suites[*]} ${on_request[*]} " != *" $1 "* ]]; then
    echo "usage: $0 [SUITE [ARGUMENT...]], where SUITE is one of: ${suites[*]} ${on_request[*]}" >&2
    exit 2
  fi
  suites=("$1")
  shift
fi
if [[ ! -f $root/../shared/workloads/make.py ]]; then
  echo "The benchmarks need the workloads and public data in ../shared, beside the checkout." >&2
  exit 2
fi

set_up() {
  provide build bench "${suites[@]}"
  [[ -x $python ]] || python3 -m venv "$venv"
  if ! cmp -s "$here/requirements.txt" "$venv/requirements.txt"; then
    "$python" -m pip install --quiet --requirement "$here/requirements.txt"
    cp "$here/requirements.txt" "$venv"
  fi
  if [[ ${suites[*]} =~ family|torch_steps && -z ${TORCH_PYTHON:-} ]]; then
    "$python" -m pip install --quiet torch==2.16.0
  fi
  [[ -n ${LOCKSTEP:-} ]] || build "$LOCKSTEP_BENCH/build"
  "$python" "$here/datasets.py"
}
set_up >&2

# Both sides get the same two cores, and the BLAS kernels that this processor deserves.
unset OPENBLAS_CORETYPE
pair=$("$python" -c 'import os; print(*sorted(os.sched_getaffinity(0))[:2], sep=",")')
status=0
for suite in "${suites[@]}"; do
  interpreter=$python
  [[ $suite != torch_steps ]] || interpreter=${TORCH_PYTHON:-$python}
  taskset --cpu-list "$pair" "$interpreter" "$here/$suite.py" "$@" || status=$?
done
exit "$status"
