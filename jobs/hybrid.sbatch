#!/usr/bin/env bash
# usage: sbatch [SLURM OPTIONS] hybrid.sbatch DATA... -o MODEL.h5 [OPTIONS]
# train.sbatch with a few ranks on each node and a thread on each of their cores. Wide models gain most, as
# a node then holds and exchanges fewer copies of the parameters. One rank for each socket is a good start.
#SBATCH --job-name=lockstep
#SBATCH --nodes=2
#SBATCH --ntasks-per-node=2
#SBATCH --cpus-per-task=8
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

export OMP_NUM_THREADS=$threads
train_to_the_end "$@"
