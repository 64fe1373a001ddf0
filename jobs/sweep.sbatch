#!/usr/bin/env bash
# usage: sbatch --array=1-N [SLURM OPTIONS] sweep.sbatch SETTINGS FOLDER DATA... [OPTIONS]
# Task I adds the options on line I of SETTINGS, such as "--l2 1e-4", and writes FOLDER/task-I.h5 and
# FOLDER/task-I.jsonl. Each task checkpoints and requeues on its own.
#SBATCH --job-name=lockstep-sweep
#SBATCH --ntasks=1
#SBATCH --time=1:00:00
#SBATCH --output=%x-%A_%a.out
#SBATCH --signal=B:USR1@180
#SBATCH --requeue
#SBATCH --open-mode=append
set -euo pipefail
# Slurm runs a copy of this file, so ask it where the original and its neighbours are.
original=$(squeue --noheader --jobs "${SLURM_JOB_ID:?submit this script with sbatch}" --format %o | sed -n 1p)
# shellcheck source=jobs/common.sh
source "${LOCKSTEP_JOBS:-$(dirname "${original%%.sbatch *}")}/common.sh"

(($# >= 3)) || die "usage: sbatch --array=1-N sweep.sbatch SETTINGS FOLDER DATA... [OPTIONS]"
task=${SLURM_ARRAY_TASK_ID:-0}
((task >= 1)) || die "submit this with --array=1-N, where $1 has N lines"
read -ra settings <<<"$(sed -n "${task}p" "$1" | tr -d '\r')"
((${#settings[@]} > 0)) || die "$1 has no options on line $task"
mkdir -p "$2"
echo "== Task $task: ${settings[*]}"
outputs=(-o "$2/task-$task.h5" --log "$2/task-$task.jsonl" --checkpoint "$2/task-$task.checkpoint.h5")
train_to_the_end "${@:3}" "${settings[@]}" "${outputs[@]}"
