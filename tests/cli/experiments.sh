#!/usr/bin/env bash
# The experiments run, and show the rates that theory gives.
# shellcheck source=tests/support/cli.sh
source "$SOURCE/tests/support/cli.sh"
need_command gnuplot

# An instrumented library needs its sanitizers linked into the programs, as this build's copies have them.
cat >compiler <<'END'
#!/usr/bin/env bash
cp "$TOOLS/${*: -1}" .
END
chmod +x compiler
if grep -q 'LOCKSTEP_SANITIZE:BOOL=ON' "$BUILD/CMakeCache.txt"; then export MPICC=$PWD/compiler; fi

expect 0 timeout 500 "$SOURCE/jobs/experiments.sh" 'the figures'
cd 'the figures'
for name in plane batches rates variance paths; do equal "$(head -c 4 $name.png | tail -c 3)" PNG; done

# line FILE X CONDITION: the slope and R^2 of the least-squares line of log(F - F*) on X.
line() {
  awk "$3"' { x = '"$2"'; y = log($4); n++; sx += x; sy += y; xx += x * x; xy += x * y; yy += y * y }
    END { if (n < 6) exit 1; xy -= sx * sy / n; xx -= sx * sx / n; print xy / xx, xy * xy / xx / (yy - sy * sy / n) }' "$1"
}
last_gap() { awk 'END { print $4 }' "$1"; }

# power_law FILE FIRST_STEP LEAST GREATEST: the gap goes as a power of the step, between these exponents.
# shellcheck disable=SC2016
power_law() {
  local slope
  read -r slope _ < <(line "$1" 'log($1)' '$1 >= '"$2")
  echo "$1: exponent $slope"
  holds "$3 < $slope && $slope < $4"
}

echo "A fixed step has a floor in proportion to it, and a diminishing one goes below"
cd rates
power_law fixed-0.04.txt 10000 -0.1 0.1
power_law fixed-0.01.txt 10000 -0.1 0.1
close_to "$(last_gap fixed-0.04.txt) / $(last_gap fixed-0.01.txt)" 4 0.25
holds "$(last_gap inverse.txt) < $(last_gap fixed-0.01.txt) / 20"
power_law inverse.txt 10000 -1.25 -0.8
power_law convex.txt 1000 -0.6 -0.4

echo "GD and the variance-reduced methods gain digits at a steady rate"
declare -A rate
for method in gd svrg sag saga; do
  # shellcheck disable=SC2016
  read -r "rate[$method]" straightness < <(line $method.txt '$2' '$4 < 1e-3 && $4 > 1e-14')
  echo "$method: ${rate[$method]} a pass, R^2 $straightness"
  holds "$straightness > 0.98 && $(last_gap $method.txt) < $(last_gap inverse.txt) / 1000"
  [[ $method == gd ]] || holds "${rate[$method]} < 3 * ${rate[gd]}"
done
cd ..

echo "A batch's variance is the logged one over b, less the share drawn when rows are not replaced"
equal "$(wc -l <variance/variance.txt)" 14
while read -r batch with without predicted; do
  close_to "$with" "$predicted" 0.15
  close_to "$without" "$predicted * (1 - $batch / 10000)" 0.15
done <variance/variance.txt

echo "On a quadratic, the mean of SGD's runs is GD's path"
holds "$(paste plane/quadratic-{gd,mean}.txt | awk '{ sum += ($1 - $3) ^ 2 + ($2 - $4) ^ 2 } END { print sum / NR }') < 0.01"
