#!/usr/bin/env bash
# What --device cuda refuses before training. No GPU is needed.
source "$SOURCE/tests/support/cli.sh"

ldd "$LOCKSTEP" >libraries
lacks libraries 'libcuda|libcublas'

export CUDA_VISIBLE_DEVICES=
lockstep generate -o data.h5 --rows 40000 --columns 100
run=(train data.h5 -o model.h5 --device cuda)
refused 'no GPU|no CUDA back end' on_ranks 2 "${run[@]}"
if ! grep -q 'no CUDA back end' err; then
  refused 'only on --device cpu' lockstep "${run[@]}" --hidden 4
  refused 'would be streamed' lockstep "${run[@]}" --memory 8M
fi
[[ ! -e model.h5 ]] || fail "a refused run wrote a model"
