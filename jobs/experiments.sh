#!/usr/bin/env bash
# usage: experiments.sh FOLDER [plane|batches|rates|variance|paths]...
# The classic experiments of docs/experiments.md, or the named ones. Each leaves FOLDER/NAME.png, and its data,
# logs and tables in FOLDER/NAME. It needs a build, mpicc and gnuplot.
set -euo pipefail
shopt -s inherit_errexit
export LC_ALL=C
# shellcheck source=jobs/common.sh
source "$(dirname "$0")/common.sh"

known=(plane batches rates variance paths)
usage="usage: experiments.sh FOLDER [NAME]..., where NAME is one of: ${known[*]}"
[[ $# -ge 1 && $1 != -* ]] || die "$usage"
for name in "${@:2}"; do [[ " ${known[*]} " == *" $name "* ]] || die "$usage"; done
command -v gnuplot >/dev/null || die "the experiments need gnuplot"
lockstep=$(realpath "$(command -v "$lockstep")")

compile() {
  "${MPICC:-mpicc}" -std=c23 -O2 "$jobs_folder/experiments/$1.c" -I "$jobs_folder/../include" -L "${lockstep%/*}" \
    -Xlinker -rpath -Xlinker "${lockstep%/*}" -llockstep -lm -o "$1"
}

# draw NAME [HEIGHT]
draw() {
  gnuplot -e "set terminal pngcairo size 1100,${2:-360} font ',10'; set output '../$1.png'" \
    "$jobs_folder"/experiments/{style,"$1"}.gp
}

generate() { "$lockstep" generate --precision f64 --force -o "$@" >/dev/null; }

# run NAME OPTIONS...: trains, and prints the step, the passes and F at each evaluation.
run() {
  "$lockstep" train "${@:2}" -o model.h5 --log "$1.jsonl" --threads 1 --force >/dev/null
  sed -nE '/"progress"/s/.*"step": ?([^,]*),.*"passes": ?([^,]*),.*"objective": ?([^,}]*).*/\1 \2 \3/p' "$1.jsonl"
}

# optimum OPTIONS...: prints F*.
optimum() { run optimum "$@" --tol 1e-15 | awk 'END { print $3 }'; }

# gap F*: adds F - F* to each line.
gap() { awk -v optimum="$1" '{ print $0, $3 - optimum }'; }

# Replaces a noisy curve by its means over each sixth of a decade of steps.
smooth() {
  awk '$1 > 0 { bin = int(6 * log($1) / log(10)); count[bin]++; for (i = 1; i <= 4; i++) sum[bin, i] += $i }
    END { for (bin = 0; bin < 60; bin++) if (n = count[bin])
      print sum[bin, 1] / n, sum[bin, 2] / n, sum[bin, 3] / n, sum[bin, 4] / n }'
}

# The same uniform numbers under every awk.
uniform='function uniform() { state = (state ? state : 12345) * 16807 % 2147483647; return state / 2147483647 }'

plane() {
  compile plane
  for sum in logistic quadratic; do
    for what in map gd sgd mean; do ./plane $sum $what >$sum-$what.txt; done
  done
  draw plane 900
}

batches() {
  local problem=(data.h5 --l2 0.001) least
  generate data.h5 --rows 10000 --columns 20
  least=$(optimum "${problem[@]}")
  problem+=(--tol 0 --max-steps 2000 --eval-every 1)
  run full "${problem[@]}" --method gd --step 1 | gap "$least" >full.txt
  problem+=(--method sgd --sampling random)
  run 100 "${problem[@]}" --batch 100 --step 0.5 | gap "$least" >100.txt
  run 10 "${problem[@]}" --batch 10 --step 0.2 | gap "$least" >10.txt
  run 1 "${problem[@]}" --batch 1 --step 0.05 | gap "$least" >1.txt
  draw batches
}

rates() {
  local problem=(data.h5 --l2 0.01 --no-intercept) least method
  local single=(--batch 1 --sampling random)
  local long=(--method sgd "${single[@]}" --max-steps 400000 --eval-every 100)
  generate data.h5 --rows 2000 --columns 20
  least=$(optimum "${problem[@]}")
  for step in 0.04 0.01; do
    run $step "${problem[@]}" "${long[@]}" --step $step | gap "$least" | smooth >fixed-$step.txt
  done
  run inverse "${problem[@]}" "${long[@]}" --step 40 --schedule inverse | gap "$least" >sgd.txt
  smooth <sgd.txt >inverse.txt

  problem+=(--tol 0 --epochs 60)
  run gd "${problem[@]}" --method gd --step 3 | gap "$least" >gd.txt
  for method in svrg sag saga; do
    run $method "${problem[@]}" --method $method "${single[@]}" --step 0.02 | gap "$least" >$method.txt
  done

  # Least squares with curvatures that fall as 1 / j^4 to a last one of 0, so it is convex but not strongly.
  # Each row comes twice, with errors of +1/2 and -1/2, so F* = 1/8.
  awk -v CONVFMT=%.17g "$uniform"' BEGIN { for (row = 0; row < 500; row++) {
      line = ""; y = 0
      for (j = 1; j <= 20; j++) { x = (uniform() < 0.5 ? -1 : 1) / j ^ 2; y += x / sqrt(j); line = line x "," }
      print line "0," y + 0.5; print line "0," y - 0.5 } }' >convex.csv
  run convex convex.csv --loss squared --l2 0 --no-intercept --precision f64 "${long[@]}" --step 2 \
    --schedule inverse-sqrt --max-steps 100000 --eval-every 10 | gap 0.125 | smooth >convex.txt
  draw rates
}

variance() {
  compile variance
  generate data.h5 --rows 10000 --columns 20
  ./variance data.h5 >variance.txt
  # Three interleaved spirals, which no linear model separates.
  awk "$uniform"' BEGIN { for (row = 0; row < 4000; row++) {
      radius = uniform(); angle = 7 * radius + row % 3 * 2.0944 + 1.6 * (uniform() - 0.5)
      print radius * cos(angle) "," radius * sin(angle) "," row % 3 } }' >spirals.csv
  for batch in 20 400 2000; do
    run $batch spirals.csv --loss softmax --hidden 32,32 --l2 1e-5 --method sgd --momentum 0.9 --step 0.02 \
      --batch $batch --epochs 300 >$batch.txt
  done
  draw variance
}

paths() {
  # Neighbouring columns are correlated, so that the paths bend and cross.
  awk "$uniform"' BEGIN { split("3 -2.5 0 1.5 0 -1 2 0.5", truth); print "a,b,c,d,e,f,g,h,label"
    for (row = 0; row < 400; row++) {
      x = margin = 0
      for (j = 1; j <= 8; j++) { x = 0.7 * x + 2 * uniform() - 1; margin += truth[j] * x; printf "%g,", x }
      print (uniform() * (1 + exp(-margin)) < 1) } }' >data.csv
  "$lockstep" path data.csv -o model.h5 --log l2.jsonl --count 40 --force >/dev/null
  "$lockstep" path data.csv -o model.h5 --log early.jsonl --count 40 --early-stopping --step 0.5 --force >/dev/null
  "$lockstep" plot l2.jsonl early.jsonl --x norm --labels 'l2 penalty,early stopping' -o ../paths.png --force
}

folder=$1
shift
(($# > 0)) || set -- "${known[@]}"
for name in "$@"; do
  mkdir -p -- "$folder/$name"
  (
    CDPATH='' cd -- "$folder/$name"
    "$name"
  )
  echo "$folder/$name.png"
done
