#!/usr/bin/env bash
# Each fit in the shared answers.json reaches its optimum with the command as it is written there.
# shellcheck source=tests/support/cli.sh
source "$SOURCE/tests/support/cli.sh"
need_shared

"$TOOLS/answers" "$SHARED/data/answers.json" >fits
holds "$(wc -l <fits) > 0"
while read -r -a fit; do
  file=${fit[0]}
  echo "${fit[*]}"
  expect 0 lockstep train "$SHARED/data/$file" "${fit[@]:4}" -o model.h5 --log log --force </dev/null
  equal "$(logged log start rows) $(logged log start columns) $(logged log end stop)" "${fit[1]} ${fit[2]} converged"
  close_to "$(logged log end objective)" "${fit[3]}" 1e-6
done <fits

# fit_exactly FILE OPTIONS...: writes the coefficients without a penalty.
fit_exactly() {
  expect 0 lockstep train "$@" --l2 0 --tol 1e-15 -o model.h5 --force
  expect 0 lockstep inspect model.h5 --coefficients -o coefficients.csv --force
}

# matches NAME: the numbers on standard input are the published ones, to 6 digits.
matches() {
  cat >values
  "$TOOLS/answers" "$SHARED/data/answers.json" "$1" >truth
  equal "$(wc -l <values)" "$(wc -l <truth)"
  while read -r value truth; do
    close_to "$value" "$truth" 5e-6
  done < <(paste values truth)
}

# published NAME FILE OPTIONS...
published() {
  echo "$1"
  fit_exactly "${@:2}"
  tail -n +2 coefficients.csv | cut -d, -f2 | matches "$1"
}

# powers FILE DEGREE: NIST's rows of y and x, with the powers of x added.
powers() {
  tail -n +61 "$SHARED/data/$1" | tr -d '\r' |
    awk -v degree="$2" 'NF { printf "%s", $1; for (k = 1; k <= degree; k++) printf " %.17g", $2 ^ k; print "" }'
}

published randhie_poisson "$SHARED/data/randhie.csv" --y mdvis --loss poisson
published nist_Norris "$SHARED/data/Norris.dat" --y y --loss squared
published nist_Longley "$SHARED/data/Longley.dat" --y y --loss squared
powers Pontius.dat 2 >pontius.txt
published nist_Pontius pontius.txt --y 1 --loss squared
powers Wampler1.dat 5 >wampler.txt
published nist_Wampler1 wampler.txt --y 1 --loss squared

echo anes96_softmax
awk 'NR > 1 { printf "%.17g %s %s %s %s %s\n", log($1 + 0.1), $3, $7, $8, $9, $6 }' "$SHARED/data/anes96.csv" >anes.txt
fit_exactly anes.txt --loss softmax
# The published digits are those of each class's column less the first's.
awk -F, 'NR > 1 { for (k = 3; k <= NF; k++) lines[k] = lines[k] sprintf("%.17g\n", $k - $2) }
  END { for (k = 3; k in lines; k++) printf "%s", lines[k] }' coefficients.csv | matches anes96_softmax
