#!/usr/bin/env bash
# Whole runs on a GPU against the same runs on the CPU. Skipped without a GPU.
source "$SOURCE/tests/support/cli.sh"

lockstep generate -o dense.h5 --rows 3001 --columns 37 --precision f64
if ! lockstep train dense.h5 -o probe.h5 --device cuda --method sgd --max-steps 1 2>err; then
  contains err 'no GPU|no CUDA back end'
  skip "$(cat err)"
fi
lockstep generate -o classes.h5 --rows 2000 --columns 150 --loss softmax --classes 5 --precision f64
lockstep generate -o sparse.h5 --rows 3000 --columns 4000 --nonzeros 12 --precision f64
lockstep generate -o counts.h5 --rows 3000 --columns 300 --nonzeros 8 --loss poisson --precision f64
lockstep generate -o narrow.h5 --rows 40000 --columns 300
lockstep generate -o narrow-sparse.h5 --rows 40000 --columns 30000 --nonzeros 30

# Columns far from zero, which --step auto centres.
awk 'BEGIN { srand(1); print "a,b,c,y"; for (i = 0; i < 1500; i++) { a = rand(); b = rand(); c = rand()
  print 5 + a "," 2 * b - 1 "," 30 * c "," (a + rand() > 1 ? "x" : b > c ? "y" : "z") } }' >raw.csv

# fit NAME RANKS ARGUMENTS...: leaves NAME.csv, with the coefficients, and NAME.jsonl.
fit() {
  on_ranks "$2" train -o "$1.h5" --log "$1.jsonl" --force --threads 2 "${@:3}" >out
  lockstep inspect "$1.h5" --coefficients >"$1.csv"
}

# same_coefficients A B: to 1e-9 of their length.
same_coefficients() {
  holds "$(paste -d, "$1.csv" "$2.csv" | awk -F, 'NR > 1 {
    for (i = 2; i <= NF / 2; i++) { size += $i ^ 2; distance += ($i - $(i + NF / 2)) ^ 2 }
  } END { print distance " < 1e-18 * " size }')"
}

# same_objective A B: at the end of their last launches, to the default tolerance.
objective() { logged "$1.jsonl" end objective | tail -n 1; }
same_objective() { close_to "$(objective "$1")" "$(objective "$2")" 1e-6; }

# agrees COMPARISON ARGUMENTS...: on one rank, and on two that share the GPU.
agrees() {
  echo "${*:2}"
  fit cpu 1 "${@:2}"
  for ranks in 2 1; do
    fit gpu "$ranks" "${@:2}" --device cuda
    "$1" cpu gpu
  done
}

# repeats: the last run on the GPU, again, gives the same bits.
repeats() {
  agrees "$@"
  fit again 1 "${@:2}" --device cuda
  cmp gpu.csv again.csv
}

steps=(--epochs 3 --batch 64)
agrees same_coefficients dense.h5 --method sgd --momentum 0.9 --average "${steps[@]}"
agrees same_coefficients dense.h5 --method sgd --radius 1 --step 0.1 --sampling random "${steps[@]}"
agrees same_coefficients classes.h5 --method adam --step 0.01 --validation-fraction 0.2 "${steps[@]}"
agrees same_coefficients sparse.h5 --method saga --step 0.1 --l1 1e-4 "${steps[@]}"
agrees same_coefficients counts.h5 --method svrg --step 0.01 "${steps[@]}"
agrees same_coefficients raw.csv --y y --method adam --average "${steps[@]}"
agrees same_coefficients raw.csv --y y --method sgd --radius 0.5 --average "${steps[@]}"
agrees same_coefficients raw.csv --y y --method saga "${steps[@]}"
agrees same_coefficients sparse.h5 --method sgd --epochs 2 --batch 600
agrees same_coefficients dense.h5 --method gd --step 0.5 --max-steps 20
agrees same_objective classes.h5 --method lbfgs --standardize
agrees same_objective classes.h5
agrees same_objective counts.h5 --l1 1e-3
agrees same_objective dense.h5 --loss squared-hinge
agrees same_objective dense.h5 --radius 0.5
repeats same_objective narrow.h5
repeats same_objective narrow-sparse.h5

# A checkpoint goes from the CPU to the GPU and back, in mid-epoch, and on the GPU alone it loses no bit.
run=(sparse.h5 --method sgd --step 0.1 --batch 16)
fit cpu 1 "${run[@]}" --max-steps 400
fit moved 1 "${run[@]}" --max-steps 100 --checkpoint moved.state
fit moved 2 "${run[@]}" --max-steps 250 --checkpoint moved.state --resume --device cuda
fit moved 1 "${run[@]}" --max-steps 400 --checkpoint moved.state --resume
same_coefficients cpu moved
run=(classes.h5 --method adam --step 0.01 --batch 16 --device cuda)
fit gpu 1 "${run[@]}" --max-steps 300
fit resumed 1 "${run[@]}" --max-steps 100 --checkpoint resumed.state
fit resumed 1 "${run[@]}" --max-steps 300 --checkpoint resumed.state --resume
cmp gpu.csv resumed.csv

# alternates FIRST SECOND ARGUMENTS...: auto takes a step on each device, and ends on two ranks of the first.
alternates() {
  echo "$*"
  rm -f auto.state
  fit cpu 1 "${@:3}"
  fit moved 1 "${@:3}" --checkpoint auto.state --max-steps 1 --device "$1"
  fit moved 1 "${@:3}" --checkpoint auto.state --max-steps 2 --device "$2" --resume
  fit moved 2 "${@:3}" --checkpoint auto.state --device "$1" --resume
  same_objective cpu moved
}
alternates cpu cuda narrow.h5
alternates cpu cuda sparse.h5 --l1 1e-3
alternates cuda cpu sparse.h5 --l1 1e-3

# Only the CPU's steps are lazy.
for method in 'adagrad --l1 1e-4' 'sgd --radius 2 --average' saga; do
  read -ra run <<<"sparse.h5 --step 0.1 --batch 16 --method $method"
  rm -f lazy.state
  fit cpu 1 "${run[@]}" --max-steps 60
  fit moved 1 "${run[@]}" --max-steps 30 --checkpoint lazy.state
  fit moved 1 "${run[@]}" --max-steps 60 --checkpoint lazy.state --resume --device cuda
  same_coefficients cpu moved
done

lockstep path dense.h5 -o cpu.h5 --log cpu.jsonl --force --count 4 --folds 3 >out
lockstep path dense.h5 -o gpu.h5 --log gpu.jsonl --force --count 4 --folds 3 --device cuda >out
same_objective cpu gpu

expect 1 lockstep train counts.h5 -o diverged.h5 --method sgd --step 1000 --device cuda
contains err diverge
