#!/usr/bin/env bash
# The manual's commands run, its links lead somewhere, and its reference matches the parser.
source "$SOURCE/tests/support/cli.sh"
need_command gnuplot

lockstep help --format markdown | diff "$SOURCE/docs/options.md" - ||
  fail "docs/options.md is stale: run lockstep help --format markdown > docs/options.md"

mkdir bin
ln -s "$LOCKSTEP" bin/lockstep
ln -s "$MPIEXEC" bin/mpirun
PATH=$PWD/bin:$PATH

for page in "$SOURCE"/README.md "$SOURCE"/docs/*.md; do
  name=$(basename "$page" .md)
  while read -r target; do
    [[ -e $(dirname "$page")/$target ]] || fail "$name.md links to $target, which is not there"
  done < <(grep -oE '\]\([^):#]+' "$page" | cut -c 3- | grep -v '^http')
  # A command that cannot run here, for want of a file or a cluster, at least has options that exist.
  while read -r _ command words; do
    lockstep help "$command" >usage
    while [[ " $words" =~ \ (--[a-z][a-z0-9-]*)(.*) ]]; do
      option=${BASH_REMATCH[1]} words=${BASH_REMATCH[2]}
      grep -qE -e "$option( |,|$)" usage || fail "$name.md gives $command the unknown option $option"
    done
  done < <(grep -oE '\blockstep (train|predict|convert|inspect|generate|path|plot) [^`|#]*' "$page")
  # shellcheck disable=SC2016
  sed -n '/^```sh tested$/,/^```$/{/^```/!p}' "$page" >"$name.sh"
  [[ -s $name.sh ]] || continue
  mkdir "$name"
  expect 0 env --chdir="$name" timeout 300 bash -euxo pipefail "../$name.sh"
done
[[ -s tutorial.sh ]] || fail "no command was found in the tutorial"
