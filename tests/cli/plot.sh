#!/usr/bin/env bash
# Figures from made-up logs, whose right numbers are known.
source "$SOURCE/tests/support/cli.sh"
need_command gnuplot

# run_log RATE: F = 1 + RATE^step.
run_log() {
  echo '{"event": "start"}'
  awk -v rate="$1" 'BEGIN { for (k = 0; k <= 30; k++)
    printf "{\"event\": \"progress\", \"step\": %d, \"passes\": %d, \"seconds\": %g, \"objective\": %.17g}\n",
      k, 2 * k, k / 10, 1 + rate ^ k }'
}
run_log 0.5 >fast.jsonl
run_log 0.9 >slow.jsonl
printf '{"event": "progress", "st' >>slow.jsonl # as while its run is writing

expect 0 lockstep plot fast.jsonl slow.jsonl
contains out 'fast\.jsonl'
contains out 'passes over the data'
contains out ' 60 *$'
expect 0 lockstep plot fast.jsonl slow.jsonl --y gap --optimum 1 --x seconds --labels 'one\, two,three' -o gap.svg
contains gap.svg '>1e-10<'
lacks gap.svg '>1e-1[1-9]<'
contains gap.svg '>one, two<'
expect 0 lockstep plot fast.jsonl -o curve.png
equal "$(head -c 4 curve.png | tail -c 3)" PNG

refused 'gap.svg exists' lockstep plot fast.jsonl -o gap.svg
refused '\.svg or \.png' lockstep plot fast.jsonl -o gap.jpg
refused 'one label for each' lockstep plot fast.jsonl slow.jsonl --labels one
refused 'validation_loss' lockstep plot fast.jsonl --y validation-loss
refused 'no path event' lockstep plot fast.jsonl --y coefficients
refused 'gap.svg is not a Lockstep log' lockstep plot gap.svg
refused 'absent' lockstep plot absent
expect 1 env PATH=/nowhere "$LOCKSTEP" plot fast.jsonl -o none.svg
contains err 'cannot run gnuplot'
[[ ! -e none.svg ]] || fail "a failed plot left a file"

# Names and labels stay text.
# shellcheck disable=SC2016
name='`touch ran`"'\''; !touch ran; @a_b^{c} <i>&$0 \n é'
cp fast.jsonl "$name"
expect 0 lockstep plot "$name" --title $'two\n!touch ran\xff' -o "|$name.svg"
[[ ! -e ran ]] || fail "a name was run as a command"
sed 's/&lt;/</g; s/&amp;/\&/g' "|$name.svg" >unescaped
grep -qF ">$name<" unescaped || fail "the name was changed"
lacks "|$name.svg" '<i>'
contains "|$name.svg" 'two\?!touch ran\?'

for point in '1 0.0 0.0 false' '0.1 0.4 -0.1 false' '0.01 0.9 -0.5 true' '0.001 1.1 -0.6 false'; do
  read -r l1 age height best <<<"$point"
  echo "{\"event\": \"path\", \"varies\": \"l1\", \"l1\": $l1, \"norm\": $age, \"validation_loss\": $l1," \
    "\"best\": $best, \"coefficients\": {\"age_<60\": $age, \"height\": $height}}"
done >path.jsonl
expect 0 lockstep plot path.jsonl -o path.svg
for text in 'age_&lt;60' height chosen '0\.001' '-0\.6'; do contains path.svg ">$text<"; done
expect 0 lockstep plot path.jsonl --y validation-loss --x norm
contains out 'Euclidean norm'

# timing_log RANKS ROWS SECONDS STREAMING [STEPS]
timing_log() {
  echo "{\"event\": \"start\", \"rows\": $2, \"ranks\": $1, \"threads\": 1, \"streaming\": $4}"
  echo "{\"event\": \"end\", \"step\": ${5:-100}, \"seconds\": $3, \"loading\": {\"mean\": 0.5}," \
    "\"compute\": {\"mean\": $3}, \"communication\": {\"mean\": 0.25}, \"waiting\": {\"mean\": 0.125}}"
}
timing_log 1 1000 8 true >strong-1
timing_log 4 1000 9 false >strong-4a
timing_log 4 1000 2.5 false >strong-4b
timing_log 4 1000 2 false >strong-4c
expect 0 lockstep plot --y scaling strong-4* strong-1 -o strong.svg
contains out '^Strong'
contains out '^ +1 +1 +1000 +1 +8.000 +0% +1.00 +100% .* streamed$'
contains out '^ +4 +1 +1000 +3 +2.500 +280% +3.20 +80% +0.500 +2.500 +0.250 +0.125$'
contains strong.svg '>streamed<'
timing_log 2 2000 10 false >weak-2
expect 0 lockstep plot --y scaling strong-1 weak-2
contains out '^Weak'
contains out '^ +2 +1 +2000 +1 +10.000 +0% +1.60 +80% '
refused 'neither the same rows' lockstep plot --y scaling strong-1 weak-2 strong-4a
timing_log 2 1000 1 false 50 >short
refused 'cannot be compared' lockstep plot --y scaling strong-1 short
refused 'not the log of a finished run' lockstep plot --y scaling fast.jsonl
