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
  while IFS='#' read -r target section; do
    target=$(dirname "$page")/${target:-$name.md}
    [[ -e $target ]] || fail "$name.md links to $target, which is not there"
    [[ -z $section ]] || grep -qix "#* ${section//-/.}" "$target" || fail "$name.md links to #$section, which is not there"
  done < <(grep -oE '\]\([^):]+\)' "$page" | sed 's/^..//; s/.$//')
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

# The C page's first fragment, given the rows that it speaks of.
{
  echo '#include <lockstep/lockstep.h>'
  echo 'void fit(int64_t count, int32_t columns, const double *x, const double *y) {'
  awk '/^```/ { fence++; next } fence == 1' "$SOURCE/docs/api.md"
  echo '}'
} >fragment.c
contains fragment.c lockstep_train
expect 0 "${MPICC:-mpicc}" -Wall -Werror -c -I "$SOURCE/include" fragment.c
