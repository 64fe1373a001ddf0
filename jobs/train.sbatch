#!/usr/bin/env bash
# usage: sbatch [SLURM OPTIONS] train.sbatch DATA... -o MODEL.h5 [OPTIONS]
# Trains with one rank on each core. Near its time limit the job checkpoints and requeues itself.
#SBATCH --job-name=lockstep
#SBATCH --ntasks=4
#SBATCH --time=1:00:00
#SBATCH --output=%x-%j.out
#SBATCH --signal=B:USR1@180
#SBATCH --requeue
#SBATCH --open-mode=append
set -euo pipefail
# Slurm runs a copy of this file, so ask it where the original and its neighbours are.
original=$(squeue --noheader --jobs "${SLURM_JOB_ID:?submit this script with sbatch}" --format %o | sed -n 1p)
# shellcheck source=jobs/common.sh
source "${LOCKSTEP_JOBS:-$(dirname "${original%%.sbatch *}")}/common.sh"

train_to_the_end "$@"
