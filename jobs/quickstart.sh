#!/usr/bin/env bash
# Installs what is missing, builds Lockstep, trains a classifier on two ranks and prints its test accuracy.
set -euo pipefail
# shellcheck source=jobs/setup.sh
source "$(dirname "$0")/setup.sh"

provide build
build "$root/build"
PATH=$root/build:$PATH
mkdir -p "$root/build/quickstart"
cd "$root/build/quickstart"

show() {
  printf '\n$ %s\n' "$*"
  "$@"
}

images=/usr/share/datasets/fashion-mnist
if [[ -d $images ]]; then
  say "Converting Fashion-MNIST"
  show lockstep convert $images/train-{images-idx3,labels-idx1}-ubyte.gz --divide 255 -o train.h5 --force
  show lockstep convert $images/t10k-{images-idx3,labels-idx1}-ubyte.gz --divide 255 -o test.h5 --force
else
  say "Fashion-MNIST is not installed, so generating a problem of ten classes"
  problem=(--columns 100 --loss softmax --classes 10 --force)
  show lockstep generate -o train.h5 --rows 60000 "${problem[@]}"
  show lockstep generate -o test.h5 --rows 10000 --first-row 60000 "${problem[@]}"
fi

# Two ranks must also start in a container: as root, with no ssh, and perhaps on a single core.
export OMPI_ALLOW_RUN_AS_ROOT=1 OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1
export OMPI_MCA_rmaps_base_oversubscribe=1 PRTE_MCA_rmaps_default_mapping_policy=:oversubscribe
command -v ssh >/dev/null || export OMPI_MCA_plm_rsh_agent=false

say "Training on two ranks"
show mpiexec -n 2 lockstep train train.h5 --loss softmax -o model.h5 --log run.jsonl --force
say "Testing"
show lockstep predict model.h5 test.h5 -o predictions.csv --force

say "The files are in $PWD. To use the command in this shell:"
((${#loaded_modules[@]} == 0)) || echo "module load ${loaded_modules[*]}"
folders=$root/build
for folder in "$conda_environment/bin" "$pip_environment/tools"; do [[ ! -d $folder ]] || folders+=:$folder; done
printf 'export PATH=%q:%s\n' "$folders" "\$PATH"
[[ ${CC##*[/-]} =~ ^g?cc$ ]] || printf 'export CC=%q OMPI_CC=%q MPICH_CC=%q\n' "$CC" "$CC" "$CC"
