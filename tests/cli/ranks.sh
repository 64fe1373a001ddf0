#!/usr/bin/env bash
# One answer from any ranks, threads and files, and one message when only the last rank meets trouble.
# shellcheck source=tests/support/cli.sh
source "$SOURCE/tests/support/cli.sh"

# same_model FIRST SECOND: every coefficient agrees to 1e-9.
same_model() {
  lockstep inspect "$1" --coefficients >first.csv
  lockstep inspect "$2" --coefficients >second.csv
  local count distance size
  read -r count distance size < <(paste -d , first.csv second.csv |
    awk -F , 'NR > 1 { count++; distance += ($(NF / 2) - $NF) ^ 2; size += $NF ^ 2 } END { print count, distance, size }')
  holds "$count > 3 && $size > 0.01 && $distance < 1e-18"
}

echo "One file or several, dense or sparse"
shape=(--rows 600 --precision f64)
ranks=1
for form in '--columns 12' '--columns 900 --nonzeros 5'; do
  read -ra columns <<<"$form"
  lockstep generate -o whole.h5 "${shape[@]}" "${columns[@]}" --force
  lockstep generate -o part.h5 "${shape[@]}" "${columns[@]}" --force --shards 5
  for method in sgd adam saga; do
    options=(--method "$method" --epochs 3 --batch 24 --force)
    ranks=$((ranks % 3 + 2))
    expect 0 lockstep train whole.h5 -o alone.h5 --threads 1 "${options[@]}"
    expect 0 on_ranks $ranks train part-*.h5 -o model.h5 --threads 2 "${options[@]}"
    same_model alone.h5 model.h5
  done
done
expect 0 on_ranks $ranks train part-*.h5 -o again.h5 --threads 2 "${options[@]}"
cmp model.h5 again.h5

echo "Lazy batches that threads share, each with a copy of the coefficients or with buckets of them"
lockstep generate -o wide.h5 --rows 8000 --columns 90000 --nonzeros 20 --precision f64
# So steep a decay winds the lazy clock back in mid-run, and the copies must follow.
options=(--method sgd --step 50 --l2 0.019999 --batch 2000 --epochs 8 --no-intercept --force)
expect 0 lockstep train wide.h5 -o alone.h5 --threads 1 "${options[@]}"
for threads in 3 4; do
  expect 0 lockstep train wide.h5 -o model.h5 --threads $threads "${options[@]}"
  same_model alone.h5 model.h5
done
expect 0 on_ranks 2 train wide.h5 -o model.h5 --threads 2 "${options[@]}"
same_model alone.h5 model.h5

echo "Common columns, whose coefficients are held apart, while the batch grows and the run is watched and resumed"
options=(--method sgd --step 2 --l2 0.01 --batch 1500 --batch-growth 1.1 --checkpoint-every 1000 --force)
expect 0 lockstep train wide.h5 -o alone.h5 --threads 4 --max-steps 17 --checkpoint alone.state "${options[@]}"
expect 0 lockstep train wide.h5 -o model.h5 --threads 2 --max-steps 17 --checkpoint whole.state "${options[@]}"
same_model alone.h5 model.h5
options+=(--threads 2 --checkpoint parts.state --eval-every 2)
expect 0 lockstep train wide.h5 -o again.h5 --max-steps 9 "${options[@]}"
expect 0 lockstep train wide.h5 -o again.h5 --max-steps 17 --resume "${options[@]}"
same_model model.h5 again.h5
cmp first.csv second.csv

echo "Three rows on four ranks, and files of 1 and 99 rows"
options=(--method sgd --step 0.1 --batch 2 --loss squared --force)
slice() { lockstep generate -o "$1" --first-row "$2" --rows "$3" --columns 4 --loss squared --precision f64; }
slice three.h5 0 3
expect 0 lockstep train three.h5 -o alone.h5 "${options[@]}"
expect 0 on_ranks 4 train three.h5 -o model.h5 "${options[@]}"
same_model alone.h5 model.h5
slice hundred.h5 0 100
slice own-0.h5 0 1
slice own-1.h5 1 99
"$TOOLS/spoil" empty own-2.h5 4
expect 0 lockstep train hundred.h5 -o alone.h5 "${options[@]}"
expect 0 on_ranks 3 train 'own-{rank}.h5' -o model.h5 "${options[@]}"
same_model alone.h5 model.h5
expect 0 on_ranks 4 train own-2.h5 own-0.h5 own-1.h5 -o model.h5 "${options[@]}"
same_model alone.h5 model.h5

echo "Trouble on the last rank only"
refused 'own-3.h5' on_ranks 4 train 'own-{rank}.h5' -o never.h5
"$TOOLS/spoil" last-value hundred.h5
refused 'hundred.h5.*row 99.*column 3' on_ranks 3 train hundred.h5 -o never.h5
expect 1 on_ranks 2 train three.h5 -o never.h5 --method sgd --step 1e4 --l2 0
equal "$(grep -c '^lockstep: .*diverged' err)" 1
equal "$(find . -name '*never*')" ''
