#!/usr/bin/env bash
# The manual's example of a finite sum. Its minimum is F(-6, 8) = (1.25 + 1) * 2^2 / 2.
# shellcheck source=tests/support/cli.sh
source "$SOURCE/tests/support/cli.sh"

expect 0 timeout 200 "$MPIEXEC" -n 1 "$TOOLS/quadratic"
mv out alone
expect 0 timeout 200 "$MPIEXEC" -n 3 "$TOOLS/quadratic"
diff alone out
contains out '^step +512: '
read -r x1 x2 value < <(sed -nE 's/^F\((.*), (.*)\) = /\1 \2 /p' out)
close_to "$x1" -6 0.01
close_to "$x2" 8 0.01
close_to "$value" 4.5 0.001
