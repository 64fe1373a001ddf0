#!/usr/bin/env bash
# The frame around every subcommand: help, mistakes on the command line, launchers and completion.
source "$SOURCE/tests/support/cli.sh"

expect 0 lockstep --version
contains out '^lockstep [0-9]+\.[0-9]+\.[0-9]+$'
expect 0 lockstep --help
mapfile -t commands < <(sed -n '/^Commands:/,/^$/s/^  \([a-z]*\) .*/\1/p' out)
files=("$SOURCE"/src/cli/commands/*.c)
equal ${#commands[@]} ${#files[@]}
for command in "${commands[@]}"; do
  expect 0 lockstep "$command" --help
  contains out "^Usage: lockstep $command "
done
expect 0 lockstep help train
contains out '\[1e-06\]'
# shellcheck disable=SC2016
expect 1 sh -c '"$0" --help >/dev/full' "$LOCKSTEP"

refused 'a command is missing' lockstep
refused "did you mean 'train'" lockstep trian
refused 'did you mean --epochs' lockstep train data.h5 -o model.h5 --epcohs=3
refused 'did you mean --batch\?' lockstep train data.h5 -o model.h5 --batch-size 3
refused 'did you mean --step' lockstep train data.h5 --lr 0.1
refused 'no option -l2; did you mean --l2' lockstep train data.h5 -l2 0.1
refused 'no option --zzz; see' lockstep train --zzz
refused '--loss needs auto, logistic.*, not .hinge' lockstep train data.h5 --loss hinge
refused '--step needs a value' lockstep train data.h5 --step
refused '--output needs a value' lockstep train data.h5 -o --force
refused '--force takes no value' lockstep train data.h5 --force=no
refused '-o is missing' lockstep train data.h5
refused 'too few arguments' lockstep train -o model.h5
refused "'plot' is one argument too many" lockstep help train plot
refused '--odd name' lockstep plot -- '--odd name'

# A dash is standard output for the log, and no name for anything else.
expect 0 lockstep generate -o small.h5 --rows 100 --columns 3
expect 0 on_ranks 2 train small.h5 -o small-model.h5 --log - --method sgd --tol 1e-3
equal "$(logged out end stop) $(grep -cv '^{.*}$' out || true)" 'epochs 0'
contains err '^Result: '
contains err '--tol has no effect'
refused 'must be a file' lockstep train small.h5 -o -
[[ ! -e - ]] || fail 'a file is named -'

# Several ranks speak once, and agree on the status.
expect 0 on_ranks 3 train --help
equal "$(grep -c Usage: out)" 1
# shellcheck disable=SC2016
expect 0 "$MPIEXEC" -n 3 sh -c '"$0" plot absent; echo "status $?"' "$LOCKSTEP"
equal "$(grep -c '^lockstep: ' err) $(grep -c 'status 2' out)" '1 3'

# The variables that another MPI's launcher would set.
if "$MPIEXEC" --version 2>&1 | grep -Eq 'Open ?(MPI|RTE)'; then
  foreign=(PMI_RANK=0 PMI_SIZE=4)
else
  foreign=(OMPI_COMM_WORLD_RANK=0 OMPI_COMM_WORLD_SIZE=4)
fi
refused '4 processes were started by .* built with' \
  env ASAN_OPTIONS=detect_leaks=0 "${foreign[@]}" "$LOCKSTEP" train data.h5 -o model.h5

# shellcheck source=/dev/null
source <(lockstep help --format bash)
completions() {
  local COMP_WORDS=("$@") COMP_CWORD=$(($# - 1)) COMPREPLY
  _lockstep lockstep "${@: -1}" "${@: -2:1}"
  echo "${COMPREPLY[*]}"
}
equal "$(completions lockstep tr)" train
equal "$(completions lockstep train data.h5 --checkp)" '--checkpoint --checkpoint-every'
equal "$(completions lockstep train --method sa)" 'sag saga'
equal "$(completions lockstep train da)" ''
