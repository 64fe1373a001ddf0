#!/usr/bin/env bash
# usage: tests/soak.sh [KILLS [SEED]]
# Kills a random rank of a training job with SIGKILL, again and again, and resumes it each time. Every job that
# finishes must give the bytes of an unbroken one, the same log lines, and no litter. Jobs take turns among
# several methods. BUILD names the build folder.
if [[ -z ${SOURCE:-} ]]; then
  here=$(cd "$(dirname "$0")" && pwd)
  export LOCKSTEP=${LOCKSTEP:-$(realpath "${BUILD:-$here/../build}")/lockstep} MPIEXEC=${MPIEXEC:-mpiexec}
  exec bash "$here/support/scratch.sh" bash "$here/soak.sh" "$@"
fi
source "$SOURCE/tests/support/cli.sh"

wanted=${1:-200}
RANDOM=${2:-1}
ranks=2
jobs=("sparse.h5 --method saga --batch 64 --epochs 8 --tol 0 --checkpoint-every 20"
  "dense.h5 --method adam --batch 64 --epochs 8 --checkpoint-every 20"
  "sparse.h5 --tol 1e-8 --l2 1e-6 --checkpoint-every 1"
  "sparse.h5 --method sgd --l1 1e-4 --batch 64 --epochs 8 --checkpoint-every 20"
  "sparse.h5 --method lbfgs --tol 1e-10 --checkpoint-every 1"
  "dense.h5 --method svrg --batch 64 --epochs 8 --tol 0 --memory 1M --checkpoint-every 20")
expect 0 lockstep generate --rows 8000 --columns 20000 --nonzeros 20 -o sparse.h5
expect 0 lockstep generate --rows 8000 --columns 50 --loss softmax --classes 4 -o dense.h5

writing() { compgen -G 'run/.*.partial-*' >/dev/null; }
running() { kill -0 "$launcher" 2>/dev/null; }
progress() { paste <(logged "$1" progress step) <(logged "$1" progress objective); }

# One time in four the blow falls at any moment of the launch. Otherwise it waits for a new checkpoint, so that
# the job gets somewhere, and then falls a little later or during a later write.
choose_moment() {
  local choice=$((RANDOM % 4))
  if ((choice == 0)); then
    sleep "0.$((RANDOM % 3))$((RANDOM % 10))"
    return
  fi
  while running && [[ ! run/state.h5 -nt launched ]]; do sleep 0.002; done
  sleep "0.0$((RANDOM % 3))$((RANDOM % 10))"
  while ((choice > 1)) && running && ! writing; do :; done
}

# Sets `status` to the launcher's.
launch() {
  touch launched
  : >pids
  start_ranks $ranks train "$@" -o run/model.h5 --log run/log.jsonl --checkpoint run/state.h5 \
    --resume >out 2>err &
  launcher=$!
  local struck=0 victims=()
  if ((kills < wanted)); then
    while running && ((${#victims[@]} < ranks)); do mapfile -t victims <pids; done
    choose_moment
    if kill -KILL "${victims[RANDOM % ranks]:-}" 2>/dev/null; then struck=1; fi
  fi
  status=0
  wait $launcher || status=$?
  # MPICH 4.2's launcher sometimes exits 0 after a rank is killed.
  if ((struck && status == 0)) && ! grep -q '^Model:' out; then status=9; fi
  ((status != 0)) || return 0
  if ((!struck)) || grep -q '^lockstep: ' err; then fail "'$*' exited $status:"$'\n'"$(cat err)"; fi
  kills=$((kills + 1))
  if writing; then torn=$((torn + 1)); fi
}

kills=0 torn=0 finished=0
first=$((RANDOM % ${#jobs[@]}))
while ((kills < wanted)); do
  read -ra job <<<"${jobs[(first + finished) % ${#jobs[@]}]}"
  rm -rf run whole-state.h5 && mkdir run
  expect 0 on_ranks $ranks train "${job[@]}" -o whole.h5 --log whole.jsonl --force --checkpoint whole-state.h5
  status=1
  while ((status != 0)); do launch "${job[@]}"; done
  cmp whole.h5 run/model.h5 || fail "'${job[*]}' ended with other bits"
  diff <(progress whole.jsonl) <(progress run/log.jsonl) || fail "'${job[*]}' logged other lines"
  equal "$(find run -mindepth 1 | sort | xargs)" "run/log.jsonl run/model.h5 run/state.h5"
  finished=$((finished + 1))
done
echo "$kills kills, $torn of which left a half-written file; $finished jobs ended with the bits of an unbroken run."
