#!/usr/bin/env bash
# The named methods on streamed rows.
# shellcheck source=tests/support/cli.sh
source "$SOURCE/tests/support/cli.sh"

expect 0 lockstep generate -o data.h5 --rows 60000 --columns 40
streamed=(train data.h5 -o model.h5 --force --memory 3M --threads 1)

for rule in shuffle random; do
  expect 0 lockstep "${streamed[@]}" --method sgd --step 0.01 --epochs 1 --sampling "$rule" --log "$rule.jsonl"
done
holds "$(logged shuffle.jsonl end objective) != $(logged random.jsonl end objective)"
close_to "$(logged random.jsonl end objective)" "$(logged shuffle.jsonl end objective)" 0.01

# SAGA swings about the optimum here until it shortens its step.
expect 0 lockstep "${streamed[@]}" --method saga --log saga.jsonl
expect 0 lockstep train data.h5 -o resident.h5 --log auto.jsonl
close_to "$(logged saga.jsonl end objective)" "$(logged auto.jsonl end objective)" 1e-6
