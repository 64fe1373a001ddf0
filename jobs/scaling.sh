#!/usr/bin/env bash
# usage: [RANKS='1 2 4'] [REPEATS=3] scaling.sh strong|weak FOLDER DATA... [OPTIONS]
# A scaling study, in a Slurm job or under plain mpirun. Every point runs the same method for the same number
# of steps: 1,000 of sgd on batches of 4,096 unless OPTIONS say otherwise. A strong study keeps the problem.
# A weak one reads DATA once for each rank and multiplies the batch, so a rank's rows and batch stay the same.
# It ends with FOLDER/scaling.txt and FOLDER/scaling.svg. Run again, it skips the points that it has.
set -euo pipefail
# shellcheck source=jobs/common.sh
source "$(dirname "$0")/common.sh"

[[ $# -ge 3 && $1 =~ ^(strong|weak)$ && $3 != -* ]] || die "usage: scaling.sh strong|weak FOLDER DATA... [OPTIONS]"
kind=$1 folder=$2
shift 2
data=()
while (($# > 0)) && [[ $1 != -* ]]; do
  data+=("$1")
  shift
done
options=(--method sgd --max-steps 1000 --threads "$threads" "$@")
method=$(option_value --method "${options[@]}")
[[ $method != auto ]] || die "a scaling study needs a named method, so that every point does the same work"
batch=$(option_value --batch "$@")
[[ $method =~ ^(gd|lbfgs)$ ]] || batch=${batch:-4096}
[[ $batch =~ ^([1-9][0-9]*)?$ ]] || die "a scaling study needs --batch in plain digits, not '$batch'"

# mpirun starts a rank on each core, but not on each hardware thread, which is what nproc counts.
usable_cores() {
  { lscpu --parse=socket,core | sort -u | grep -vc '^#'; OMP_NUM_THREADS='' nproc; } | sort -n | sed -n 1p
}

# Powers of two, and then every rank that there is.
most=${SLURM_NTASKS:-$(usable_cores)}
counts=$(for ((ranks = 1; ranks < most; ranks *= 2)); do echo "$ranks"; done)
counts=${RANKS:-$counts $most}

mkdir -p "$folder"
study=$(printf '%q ' "$kind" "${data[@]}" "${options[@]}")
[[ ! -f $folder/study.txt || $(<"$folder/study.txt") == "$study" ]] ||
  die "$folder holds another study, which $folder/study.txt describes: name a new folder"

# time_point RANKS LOG: the log appears only if the run succeeds.
time_point() {
  local copies=1 inputs=() copy
  [[ $kind == strong ]] || copies=$1
  for ((copy = 0; copy < copies; copy++)); do inputs+=("${data[@]}"); done
  choose_launcher "$1"
  "${launcher[@]}" "$lockstep" train "${inputs[@]}" "${options[@]}" ${batch:+--batch $((batch * copies))} \
    --tol 0 --eval-every 0 -o "$2.h5" --log "$2.partial" --force >/dev/null
  rm "$2.h5"
  echo "$study" >"$folder/study.txt"
  mv "$2.partial" "$2"
}

# Repeats are the outer loop, so that a slow spell of the machine touches every point alike.
logs=()
for ((repeat = 1; repeat <= ${REPEATS:-3}; repeat++)); do
  for ranks in ${counts//,/ }; do
    logs+=("$folder/ranks-$ranks-repeat-$repeat.jsonl")
    [[ ! -f ${logs[-1]} ]] || continue
    echo "== Ranks: $ranks, repeat: $repeat"
    time_point "$ranks" "${logs[-1]}"
  done
done

"$lockstep" plot --y scaling -o "$folder/scaling.svg" --force -- "${logs[@]}" | tee "$folder/scaling.txt"
echo "== The figure is $folder/scaling.svg"
