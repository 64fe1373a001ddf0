#!/usr/bin/env bash
# Checkpoints as a user meets them: signals, time limits, other ranks, refusals and a full disk.
source "$SOURCE/tests/support/cli.sh"

shape=(--rows 6000 --columns 30 --precision f64)
expect 0 lockstep generate "${shape[@]}" -o data.h5
expect 0 lockstep generate "${shape[@]}" -o part.h5 --shards 3
expect 0 lockstep generate "${shape[@]}" -o other.h5 --seed 2
job=(--method adam --step 0.01 --batch 60)
saved=(-o model.h5 --checkpoint state.h5 --resume)
progress() { paste <(logged "$1" progress step) <(logged "$1" progress passes); }

# A larger budget continues, on other ranks and other shards, and repeats no line of the log.
expect 0 lockstep train data.h5 "${job[@]}" --epochs 4 -o whole.h5 --log whole.jsonl
expect 0 on_ranks 2 train data.h5 "${job[@]}" "${saved[@]}" --log log.jsonl --max-steps 130
expect 0 on_ranks 3 train part-*.h5 "${job[@]}" "${saved[@]}" --log log.jsonl --max-steps 200
cp state.h5 good.h5
expect 0 lockstep train data.h5 "${job[@]}" "${saved[@]}" --log log.jsonl --epochs 4
diff <(progress whole.jsonl) <(progress log.jsonl)
close_to "$(logged log.jsonl end objective | tail -n 1)" "$(logged whole.jsonl end objective)" 1e-12
expect 0 lockstep inspect state.h5
contains out '^step +400$'
contains out '^ +method +adam$'

cp good.h5 state.h5
refused 'state.h5 exists' lockstep train data.h5 "${job[@]}" -o new.h5 --checkpoint state.h5 --force
refused 'other data' on_ranks 2 train other.h5 "${job[@]}" "${saved[@]}"
refused 'other data' lockstep train part-0001.h5 part-0000.h5 part-0002.h5 "${job[@]}" "${saved[@]}"
refused '--batch is 61, but was 60' lockstep train data.h5 --method adam --step 0.01 --batch 61 "${saved[@]}"
refused '--loss is squared' lockstep train data.h5 "${job[@]}" "${saved[@]}" --loss squared
refused 'not a checkpoint' lockstep train data.h5 "${job[@]}" -o new.h5 --checkpoint whole.h5 --resume
head -c 9000 good.h5 >short.h5
refused 'short.h5 is damaged' lockstep train data.h5 "${job[@]}" -o new.h5 --checkpoint short.h5 --resume
refused 'damaged|truncated' lockstep inspect short.h5

small_disk() (ulimit -f 8 && lockstep "$@")
expect 1 small_disk train data.h5 "${job[@]}" "${saved[@]}" --epochs 4
contains err 'cannot write .*state.h5'
cmp good.h5 state.h5

# Under another streaming layout the run starts a fresh epoch, and still gets there.
expect 0 lockstep train data.h5 "${job[@]}" "${saved[@]}" --max-steps 250 --memory 512K
expect 0 on_ranks 2 train data.h5 "${job[@]}" "${saved[@]}" --epochs 5 --memory 512K --log streamed.jsonl
close_to "$(logged streamed.jsonl end objective)" "$(logged whole.jsonl end objective)" 0.02

# A warm start begins where the model ended.
expect 0 lockstep train data.h5 "${job[@]}" --init whole.h5 --max-steps 1 -o warm.h5 --log warm.jsonl
close_to "$(logged warm.jsonl progress objective | head -n 1)" "$(logged whole.jsonl end objective)" 1e-14

# However short the time limit, each launch gets somewhere.
rm state.h5 model.h5
endless=("${job[@]}" "${saved[@]}" --epochs 100000000)
expect 75 lockstep train data.h5 "${endless[@]}" --time-limit 1ms --log timed.jsonl
expect 75 lockstep train data.h5 "${endless[@]}" --time-limit 1ms --log timed.jsonl
equal "$(logged timed.jsonl end stop | xargs)" "time-limit time-limit"
holds "$(logged timed.jsonl end step | paste -sd '<')"
[[ ! -e model.h5 ]] || fail "an interrupted run wrote a model"

# A second job is kept out, and a signal to the last rank alone stops both ranks of the first.
rm state.h5
start_ranks 2 train data.h5 "${endless[@]}" --time-limit 100 --checkpoint-every 1s >first.txt 2>&1 &
launcher=$!
eventually test -e state.h5
refused 'in use by another job' lockstep train data.h5 "${endless[@]}"
kill -USR1 "$(sort -n pids | tail -n 1)"
expect 75 wait $launcher
contains first.txt 'stopped by a signal'

# A signal while the data is still being read: the list of files comes through a pipe, which opens only then.
mkfifo list
rm state.h5
"$LOCKSTEP" train @list "${job[@]}" "${saved[@]}" --epochs 4 2>loading.txt >&2 &
{ kill -TERM $! && echo "$PWD/data.h5"; } >list
expect 75 wait $!
expect 0 lockstep train data.h5 "${job[@]}" "${saved[@]}" --epochs 4
cmp whole.h5 model.h5
equal "$(find . -name '.?*')" ""
