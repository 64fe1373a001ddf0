#!/usr/bin/env bash
# usage: sbatch [SLURM OPTIONS] weak-scaling.sbatch FOLDER DATA... [OPTIONS]
# Times a problem that grows with the ranks, each of which gets a copy of DATA. See scaling.sh.
#SBATCH --job-name=lockstep-weak
#SBATCH --ntasks=8
#SBATCH --exclusive
#SBATCH --time=1:00:00
#SBATCH --output=%x-%j.out
#SBATCH --open-mode=append
set -euo pipefail
# Slurm runs a copy of this file, so ask it where the original and its neighbours are.
original=$(squeue --noheader --jobs "${SLURM_JOB_ID:?submit this script with sbatch}" --format %o | sed -n 1p)
exec "${LOCKSTEP_JOBS:-$(dirname "${original%%.sbatch *}")}/scaling.sh" weak "$@"
