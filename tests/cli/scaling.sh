#!/usr/bin/env bash
# Scaling studies under a plain launcher.
source "$SOURCE/tests/support/cli.sh"
need_command gnuplot
expect 0 lockstep generate -o data.h5 --rows 1000 --columns 5
export RANKS='1 2' LOCKSTEP_LAUNCHER=$MPIEXEC
study() { "$SOURCE/jobs/scaling.sh" "$@"; }

REPEATS=1 expect 0 study strong strong data.h5 --batch 50 --max-steps 30
REPEATS=2 expect 0 study strong strong data.h5 --batch 50 --max-steps 30
equal "$(grep -c '^== Ranks' out)" 2
contains strong/scaling.txt '^Strong scaling over 30 steps'
contains strong/scaling.txt '^ +2 +1 +1000 +2 '
contains strong/scaling.svg 'communication'
equal "$(logged strong/ranks-2-repeat-2.jsonl start batch)" 50

REPEATS=1 expect 0 study weak weak data.h5 --batch=50 --max-steps 30
contains weak/scaling.txt '^Weak scaling'
contains weak/scaling.txt '^ +2 +1 +2000 +1 '
equal "$(logged weak/ranks-2-repeat-1.jsonl start batch)" 100

# A core with two hardware threads takes one rank.
mkdir bin
printf '%s\n' '#!/bin/sh' "printf '# Socket,Core\n0,0\n0,0\n'" >bin/lscpu
chmod +x bin/lscpu
PATH=$PWD/bin:$PATH RANKS='' SLURM_NTASKS='' REPEATS=1 expect 0 study strong threaded data.h5 --max-steps 3
equal "$(grep '^== Ranks' out)" '== Ranks: 1, repeat: 1'

expect 2 study strong strong data.h5 --batch 60
contains err 'holds another study'
expect 2 study strong other data.h5 --method auto
contains err 'named method'
