#!/usr/bin/env bash
# Validation files, networks and paths through the command: streaming, other ranks, outputs and refusals.
source "$SOURCE/tests/support/cli.sh"

shape=(--columns 30 --precision f64 --loss softmax --classes 3)
expect 0 lockstep generate "${shape[@]}" --rows 3000 -o data.h5
expect 0 lockstep generate "${shape[@]}" --rows 500 --first-row 3000 -o test.h5
predicted() { lockstep predict "$1" "$2" --json | sed -E "s/.*\"$3\": ([^,}]*).*/\1/"; }

# A streamed network's logged figures are those of the saved model.
expect 0 on_ranks 2 train data.h5 -o network.h5 --hidden 8,6 --l2 0 --epochs 3 --validation test.h5 \
  --memory 256K --log network.jsonl
equal "$(logged network.jsonl start streaming)" true
close_to "$(logged network.jsonl end objective)" "$(predicted network.h5 data.h5 loss)" 1e-12
close_to "$(logged network.jsonl end validation_loss)" "$(predicted network.h5 test.h5 loss)" 1e-12
close_to "$(logged network.jsonl end validation_accuracy)" "$(predicted network.h5 test.h5 accuracy)" 1e-12
holds "$(logged network.jsonl end validation_loss) < 0.9 * $(logged network.jsonl progress validation_loss | head -n 1)"
expect 0 lockstep train data.h5 -o more.h5 --hidden 8,6 --l2 0 --max-steps 1 --init network.h5 --log more.jsonl
close_to "$(logged more.jsonl progress objective | head -n 1)" "$(logged network.jsonl end objective)" 1e-12

# Validation changes nothing, and a label that training never saw is a wrong prediction.
printf 'x,y\n-2,a\n-1,a\n1,b\n2,b\n' >four.csv
printf 'x,y\n-2,a\n1,b\n2,a\n1,c\n' >unseen.csv
expect 0 lockstep train four.csv -o plain.h5
expect 0 lockstep train four.csv -o judged.h5 --validation unseen.csv --log judged.jsonl
cmp plain.h5 judged.h5
close_to "$(logged judged.jsonl end validation_accuracy)" 0.5 1e-15

# An earlier iterate than the optimum is not called converged.
printf 'x,y\n-2,b\n2,a\n' >opposite.csv
expect 0 lockstep train four.csv -o first.h5 --method gd --validation opposite.csv --patience 9999 --log first.jsonl
equal "$(logged first.jsonl end stop) $(logged first.jsonl end best_step)" "patience 1"

# Streaming and other ranks make the same folds. A path stopped in mid-sweep ends with one set of events.
job=(path data.h5 --penalties "0.001,0.1,0.01,0.1" --folds 3 --tol 1e-10)
expect 0 lockstep "${job[@]}" -o whole.h5 --log whole.jsonl
contains out 'best$'
equal "$(logged whole.jsonl path l2 | awk '{ print $1 + 0 }' | xargs)" "0.1 0.1 0.01 0.001"
expect 0 lockstep inspect whole.path.h5 --json
contains out '"folds": 3'
contains out '"point": 3, "l2": 0.001,'
saved=(-o model.h5 --path points.h5 --log path.jsonl --checkpoint state.h5 --resume)
expect 75 lockstep "${job[@]}" "${saved[@]}" --time-limit 0.001
[[ ! -e model.h5 && ! -e points.h5 ]]
refused 'folds 3.*folds 4' lockstep "${job[@]}" "${saved[@]}" --folds 4
expect 0 on_ranks 3 "${job[@]}" "${saved[@]}" --memory 256K
expect 0 lockstep "${job[@]}" "${saved[@]}"
while read -r ours whole; do close_to "$ours" "$whole" 1e-5; done \
  < <(paste <(logged path.jsonl path validation_loss) <(logged whole.jsonl path validation_loss))
equal "$(logged path.jsonl path best)" true

expect 0 lockstep path data.h5 -o lasso.h5 --vary l1 --count 4 --validation test.h5 --log lasso.jsonl
close_to "$(logged lasso.jsonl end validation_loss)" "$(predicted lasso.h5 test.h5 loss)" 1e-12

# Validation rows that steer a run, and how often they do, are part of it. Rows that only watch may change.
expect 0 lockstep generate "${shape[@]}" --rows 500 --first-row 4000 -o another.h5
cp test.h5 renamed.h5
watched=(train data.h5 --method sgd --step 0.01 --resume -o watched.h5 --checkpoint watched-state.h5)
expect 0 lockstep "${watched[@]}" --epochs 1 --validation test.h5
expect 0 lockstep "${watched[@]}" --epochs 2 --validation another.h5 --patience 5
refused '--validation is 500 rows with the fingerprint' on_ranks 2 "${watched[@]}" --validation test.h5 --patience 5
refused '--eval-every is 7' lockstep "${watched[@]}" --validation another.h5 --patience 5 --eval-every 7
chosen=(path data.h5 --count 3 --resume -o chosen.h5 --checkpoint chosen-state.h5)
expect 75 lockstep "${chosen[@]}" --validation test.h5 --time-limit 0.001
refused 'validation .*, and this run is' lockstep "${chosen[@]}" --validation another.h5
expect 0 on_ranks 2 "${chosen[@]}" --validation renamed.h5

printf 'x\n1\n' >unlabelled.csv
refused 'has no labels' lockstep train four.csv -o new.h5 --validation unlabelled.csv
refused 'patience needs' lockstep train four.csv -o new.h5 --patience 2
refused 'holds out no row' lockstep train four.csv -o new.h5 --validation-fraction 0.01
refused 'too few rows for 5 folds' on_ranks 2 path four.csv -o new.h5
refused 'varies l2' lockstep path data.h5 -o new.h5 --l2 1
refused 'above 0' lockstep path data.h5 -o new.h5 --penalties 1,0
refused 'commas between' lockstep path data.h5 -o new.h5 --penalties '1;2'
refused 'not both' lockstep path data.h5 -o new.h5 --folds 3 --validation test.h5
refused 'also an input' lockstep path data.h5 -o new.h5 --path data.h5 --force
refused 'whole.path.h5 exists' lockstep path data.h5 -o new.h5 --path whole.path.h5
refused '-o and --path both name' lockstep path data.h5 -o new.h5 --path new.h5
[[ ! -e new.h5 && ! -e new.path.h5 ]]

# The first fits of an l1 path take no step. Launches with time for one move each still get past them.
expect 0 lockstep generate -o small.h5 --rows 300 --columns 5
slow=(path small.h5 --vary l1 --penalties "9,8,7,0.01" --folds 2 -o slow.h5 --checkpoint slow-state.h5 --resume)
for ((launches = 1; launches < 60; launches++)); do
  lockstep "${slow[@]}" --time-limit 1e-6 >/dev/null 2>&1 && break
done
holds "$launches > 8 && $launches < 60"
