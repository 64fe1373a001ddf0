#!/usr/bin/env bash
# What `train` prints and logs, and the files that it will and will not replace.
source "$SOURCE/tests/support/cli.sh"
expect 0 lockstep generate -o data.h5 --rows 1200 --columns 5
sgd=(--method sgd --step 0.1 --batch 100)

expect 0 on_ranks 2 train data.h5 -o model.h5 --log run.jsonl --threads 1 --epochs 3 "${sgd[@]}"
contains out '^Data: +1,200 rows x 5 columns, dense'
contains out '^Problem: +logistic loss'
contains out '^Machine: +2 ranks x 1 thread x 1 host'
equal "$(grep -c '^Result: .*36 steps' out)" 1
equal "$(logged run.jsonl progress step | tail -n 3 | xargs)" '12 24 36'
equal "$(logged run.jsonl end stop)" epochs
close_to "$(awk '$2 == 36 { print $4 }' out)" "$(logged run.jsonl end objective)" 1e-9

# The table thins out, and the log does not. A closed pipe does not end the run.
expect 0 lockstep train data.h5 -o long.h5 --log long.jsonl --max-steps 2000 --eval-every 1 "${sgd[@]}"
holds "$(wc -l <out) < 200 && $(logged long.jsonl progress step | wc -l) >= 2000"
lockstep train data.h5 -o piped.h5 --epochs 30 "${sgd[@]}" | true
[[ -f piped.h5 ]] || fail "the run ended with its pipe"

# Outputs are checked before the data is opened: absent.h5 goes unnoticed.
cksum model.h5 run.jsonl data.h5 >before
echo data.h5 >list
refused 'model.h5 exists' on_ranks 2 train absent.h5 -o model.h5
refused 'run.jsonl exists' lockstep train absent.h5 -o new.h5 --log run.jsonl
refused 'nowhere/new.h5' lockstep train absent.h5 -o nowhere/new.h5
refused 'both name' lockstep train absent.h5 -o new.h5 --log ./new.h5
refused 'also an input' lockstep train data.h5 -o data.h5 --force
refused 'also an input' lockstep train @list -o new.h5 --log data.h5 --force
refused 'also an input' lockstep train absent.h5 --validation data.h5 -o data.h5 --force
refused 'checkpoint model.h5 exists' lockstep train absent.h5 -o new.h5 --checkpoint model.h5 --force

# With no checkpoint to continue, --resume replaces nothing that a finished run left.
refused 'model.h5 exists' lockstep train data.h5 -o model.h5 --checkpoint state.h5 --resume
refused 'run.jsonl exists' lockstep train data.h5 -o new.h5 --log run.jsonl --checkpoint state.h5 --resume
cksum model.h5 run.jsonl data.h5 | cmp before -

# But a launch that died before its first checkpoint does not block the next.
head -n 2 run.jsonl >killed.jsonl
expect 0 lockstep train data.h5 -o new.h5 --log killed.jsonl --checkpoint state.h5 --resume --epochs 3 "${sgd[@]}"
equal "$(logged killed.jsonl progress step)" "$(logged run.jsonl progress step)"

# A continued run replaces its model, and no file of another kind.
cp data.h5 other.h5
refused 'other.h5 exists' lockstep train data.h5 -o other.h5 --checkpoint state.h5 --resume --epochs 4 "${sgd[@]}"
cmp data.h5 other.h5
expect 0 lockstep train data.h5 -o new.h5 --checkpoint state.h5 --resume --epochs 4 "${sgd[@]}"

# What cannot be fitted is refused, and leaves no model.
printf '%s\n' 1,1,0 2,1e300,1 3,2,0 1,3,1 >huge.csv
refused 'column 1 .*squares overflow' on_ranks 2 train huge.csv -o none.h5
printf '%s\n' 1,9007199254740992 2,9007199254740993 3,5 >codes.csv
refused 'too many digits to name a class' lockstep train codes.csv -o none.h5
refused 'network of 1e\+12 parameters needs' on_ranks 2 train data.h5 -o none.h5 --hidden 1000000,1000000
[[ ! -e none.h5 ]] || fail "a refused run left a model"

# Loading counts towards the time limit.
expect 75 lockstep train data.h5 -o late.h5 --checkpoint late-state.h5 --time-limit 1e-6 "${sgd[@]}"

# With no checkpoint an interrupted run saves what it has, but never in place of an earlier model.
cp model.h5 finished.h5
for number in 1 2; do
  expect 1 lockstep train data.h5 -o model.h5 --force --time-limit 1e-6 --epochs 1000 "${sgd[@]}"
  contains err "unfinished model is in model.unfinished-$number.h5"
  expect 0 lockstep predict model.unfinished-$number.h5 data.h5
done
cmp finished.h5 model.h5
expect 1 lockstep train data.h5 -o early.h5 --time-limit 1e-6 --epochs 1000 "${sgd[@]}"
expect 0 lockstep predict early.h5 data.h5

# A start must have the same classes, and not only as many.
printf 'x,y\n1,no\n2,yes\n3,no\n4,yes\n' >words.csv
sed 's/no/0/; s/yes/1/' words.csv >numbers.csv
expect 0 lockstep train words.csv -o words.h5
refused 'other classes' lockstep train numbers.csv -o numbers.h5 --init words.h5
