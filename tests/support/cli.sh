# shellcheck shell=bash
# What the scripts in tests/cli share. They run in an empty folder, with LOCKSTEP (the command), TOOLS,
# SOURCE, BUILD, SHARED and MPIEXEC set, and stop at the first command that fails.
set -Eeuo pipefail
trap 'echo "FAILED at ${BASH_SOURCE[0]##*/}:$LINENO: $BASH_COMMAND" >&2' ERR

fail() {
  echo "FAILED at ${BASH_SOURCE[-1]##*/}:${BASH_LINENO[-2]}: $*" >&2
  exit 1
}

skip() {
  echo "Skipped: $*"
  exit 77
}

need_shared() { [[ -d $SHARED/data ]] || skip "there is no $SHARED/data"; }
need_command() { command -v "$1" >/dev/null || skip "$1 is not installed"; }

lockstep() { timeout 200 "$LOCKSTEP" "$@"; }

# on_ranks N ARGUMENTS...: the command under the launcher.
on_ranks() { timeout 200 "$MPIEXEC" -n "$1" "$LOCKSTEP" "${@:2}"; }

# start_ranks N ARGUMENTS... &: the same, as the process $!. Each rank adds its process id to the file `pids`, since
# only some launchers are their ranks' parent.
# shellcheck disable=SC2016
start_ranks() { exec "$MPIEXEC" -n "$1" sh -c 'echo $$ >>pids && exec "$0" "$@"' "$LOCKSTEP" "${@:2}"; }

# expect STATUS COMMAND...: leaves the command's output in the files `out` and `err`.
expect() {
  local status=0
  "${@:2}" >out 2>err || status=$?
  [[ $status == "$1" ]] || fail "'${*:2}' exited $status, not $1:"$'\n'"$(cat out err)"
}

# contains FILE PATTERN and lacks FILE PATTERN, with extended regular expressions.
contains() { grep -Eq -e "$2" "$1" || fail "$1 lacks '$2':"$'\n'"$(head -n 40 "$1")"; }
lacks() { [[ $(grep -Ec -e "$2" "$1") == 0 ]] || fail "$1 is missing or contains '$2':"$'\n'"$(head -n 40 "$1")"; }

# refused PATTERN COMMAND...: status 2, and one message that matches.
refused() {
  expect 2 "${@:2}"
  [[ $(grep -c '^lockstep: ' err) == 1 ]] || fail "'${*:2}' did not give one message:"$'\n'"$(cat err)"
  contains err "$1"
}

equal() { [[ $1 == "$2" ]] || fail "'$1' is not '$2'"; }

# holds 'A < B': a comparison of numbers.
holds() {
  # awk would take a word such as nan or null for a variable, and so for 0.
  if [[ $1 =~ [a-df-z] ]] || ! awk "BEGIN { exit !($1) }"; then fail "$1 does not hold"; fi
}

# close_to VALUE TRUTH RELATIVE_TOLERANCE
close_to() { holds "(($1) - ($2)) ^ 2 <= (($3) * ($2)) ^ 2"; }

# logged FILE EVENT KEY: that key's plain value in each such event of a log.
logged() { sed -nE "/\"event\": ?\"$2\"/s/.*[{,] ?\"$3\": ?\"?([^\",}]*).*/\1/p" "$1"; }

# eventually COMMAND...: waits up to two minutes for it to succeed.
eventually() {
  local deadline=$((SECONDS + 120))
  until "$@"; do
    ((SECONDS < deadline)) || fail "'$*' never succeeded"
    sleep 0.05
  done
}
