# shellcheck shell=bash
# What the job scripts share. docs/clusters.md describes the variables that they read.

jobs_folder=$(cd "$(dirname "${BASH_SOURCE[0]}")" && pwd)

die() {
  echo "$*" >&2
  exit 2
}

# The command that belongs with these scripts, installed or in a checkout; else the one on PATH.
lockstep=${LOCKSTEP:-$(type -P "$jobs_folder"/{../../../bin,../build}/lockstep lockstep | head -n 1 || true)}
[[ -n $lockstep ]] || die "lockstep was not found: put it on PATH, or set LOCKSTEP to its path"
threads=${SLURM_CPUS_PER_TASK:-1}

# One task of an array has the array's own number, which alone would mean all of its tasks.
this_job=${SLURM_ARRAY_JOB_ID:+${SLURM_ARRAY_JOB_ID}_${SLURM_ARRAY_TASK_ID}}
this_job=${this_job:-${SLURM_JOB_ID:-}}

# choose_launcher RANKS: sets `launcher` to the words that start that many.
choose_launcher() {
  local program=${LOCKSTEP_LAUNCHER:-${SLURM_JOB_ID:+srun}}
  read -ra launcher <<<"${program:-mpirun}"
  if [[ ${launcher[0]##*/} == srun ]]; then
    local nodes=${SLURM_JOB_NUM_NODES:-1}
    local per_node=$(((${SLURM_NTASKS:-$1} + nodes - 1) / nodes))
    # With Slurm's other barrier a node can start alone, and crash ranks that are still in MPI_Init.
    export SLURM_PMIX_FENCE=${SLURM_PMIX_FENCE:-ring}
    # --wait ends the ranks that a dead one leaves waiting. -K would too, but it also kills ranks that are
    # about to exit 75, and then reports that instead.
    launcher=("${launcher[0]}" --mpi="${SLURM_MPI_TYPE:-pmix}" --wait=30 --cpus-per-task="$threads"
      --nodes=$((($1 + per_node - 1) / per_node)) "${launcher[@]:1}")
  elif ((threads > 1)) && [[ ${launcher[*]} != *-bind-to* ]]; then
    launcher+=(--bind-to none) # or all of a rank's threads might share one core
  fi
  launcher+=(-n "$1")
}

# option_value 'NAME|NAME' WORDS...: the last value given to that option, if any.
option_value() {
  local names="^($1)(=(.*))?$" value=
  while shift && (($# > 0)); do
    if [[ $1 =~ $names ]]; then value=${BASH_REMATCH[3]:-${2:-}}; fi
  done
  printf '%s' "$value"
}

# Runs a command and passes Slurm's warning on to it. Sets `status`, and `warned` if one came.
run_forwarding_signals() {
  local child='' interrupted
  warned=false
  trap 'warned=true interrupted=true; [[ -z $child ]] || kill -USR1 "$child" 2>/dev/null || true' USR1 TERM
  "$@" <&0 &
  child=$!
  interrupted=true
  while $interrupted; do # wait returns early when a trap runs
    interrupted=false status=0
    wait "$child" || status=$?
  done
}

last_change() { stat --format %y -- "$1" 2>/dev/null || true; }

# train_to_the_end ARGUMENTS...: `lockstep train` in this job, which is requeued until the run is done.
train_to_the_end() {
  [[ -n ${SLURM_JOB_ID:-} ]] || die "submit this script with sbatch"
  local model checkpoint saved killed=false restarts=${SLURM_RESTART_COUNT:-0}
  model=$(option_value '-o|--output' "$@")
  [[ -n $model ]] || die "give the arguments of lockstep train: DATA... -o MODEL.h5 [OPTIONS]"
  checkpoint=$(option_value --checkpoint --checkpoint "${model%.h5}.checkpoint.h5" "$@")
  saved=$(last_change "$checkpoint")
  choose_launcher "${SLURM_NTASKS:-1}"
  echo "== $(date '+%F %T'): launch $((restarts + 1)) of job $SLURM_JOB_ID on $SLURM_JOB_NODELIST"
  run_forwarding_signals "${launcher[@]}" "$lockstep" train --resume --threads "$threads" \
    --checkpoint "$checkpoint" --log "${model%.h5}.jsonl" "$@"

  # A failing node can kill its ranks before Slurm notices, and a warning kills a launcher that is starting. But a run
  # that keeps dying before any checkpoint, perhaps for want of memory, is at fault itself.
  if ((status > 128)) && { $warned || ((restarts < 2)) || [[ $(last_change "$checkpoint") != "$saved" ]]; }; then
    killed=true
  fi
  if ((status == 75)) || $killed; then
    # Slurm itself requeues a job that it pre-empts, and a cancelled job must stay so.
    [[ $(squeue --noheader --jobs "$this_job" --format %T) == RUNNING ]] || exit 75
    if ((restarts >= ${LOCKSTEP_MAX_REQUEUES:-100})); then
      echo "== Not finished after $restarts requeues. Submit the same command to go on."
      exit 75
    fi
    echo "== Requeuing"
    scontrol requeue "$this_job"
  fi
  exit "$status"
}
