#!/usr/bin/env bash
# The batch scripts, on a real Slurm with two nodes.
source "$SOURCE/tests/support/cli.sh"
if [[ ${1:-} != inside ]]; then
  ((EUID == 0)) || skip "a private Slurm needs root"
  PATH=$PATH:/usr/sbin
  for program in slurmctld slurmd sbatch munged ip gnuplot; do need_command $program; done
  unshare --net --pid --fork --mount-proc true || skip "namespaces are not allowed here"
  "$MPIEXEC" --version 2>&1 | grep -Eq 'Open ?(MPI|RTE)' || export SLURM_MPI_TYPE=pmi2
  unset "${!SLURM_JOB@}"
  exec timeout 500 bash "$SOURCE/tests/support/slurm_cluster.sh" bash "$0" inside
fi

jobs=$SOURCE/jobs
trap '(($? == 0)) || tail -n 15 ./*.out' EXIT
submit() { sbatch --parsable "$@"; }
has_left() { [[ -z $(squeue --noheader --jobs "$1") ]]; }
job_field() { scontrol show job "$1" | sed -nE "s/.* $2=([^ ]*).*/\1/p" | xargs; }
has_progress() { grep -qs '"progress"' "$1"; }

expect 0 lockstep generate -o data.h5 --rows 2000 --columns 20
sgd=(--method sgd --step 0.1 --batch 64 --eval-every 50)

# The run must outlast any delay before its signal, yet end soon after. So this stand-in gives the first launch
# no end, and the next one the budget in ./NAME.budget, and a rank that is slow to start.
"$MPICC" -std=gnu23 -shared -fPIC -pthread "$SOURCE/tests/cli/late_rank.c" -o late_rank.so -ldl
cat >budgeted <<SCRIPT
#!/usr/bin/env bash
steps=1e15
if [[ -n \${SLURM_RESTART_COUNT:-} ]]; then
  until [[ -s \$SLURM_JOB_NAME.budget ]]; do sleep 0.1; done
  steps=\$(<"\$SLURM_JOB_NAME.budget")
  export LD_PRELOAD=\$PWD/late_rank.so
fi
exec $(printf %q "$LOCKSTEP") "\$@" --max-steps "\$steps"
SCRIPT
chmod +x budgeted

echo "Pre-emption, and a warning under either launcher, lead to a checkpoint and a requeue"
declare -A job
for name in preempted srun mpirun; do
  launcher=srun
  [[ $name != mpirun ]] || launcher=$MPIEXEC
  job[$name]=$(LOCKSTEP=$PWD/budgeted LOCKSTEP_LAUNCHER=$launcher submit --job-name $name --nodes 2 --ntasks 2 \
    "$jobs/train.sbatch" data.h5 -o $name.h5 "${sgd[@]}")
  eventually has_progress $name.jsonl
  if [[ $name == preempted ]]; then
    submit --partition urgent --ntasks 4 --wrap true
  else
    scancel --batch --signal USR1 "${job[$name]}"
  fi
  eventually grep -q '"stop": "signal"' $name.jsonl
  echo $(($(logged $name.jsonl end step) + 200)) >$name.budget
done
for name in preempted srun mpirun; do
  eventually has_left "${job[$name]}"
  equal "$(job_field "${job[$name]}" JobState) $(job_field "${job[$name]}" Restarts)" 'COMPLETED 1'
  equal "$(logged $name.jsonl start hosts | xargs)" '2 2'
  equal "$(logged $name.jsonl end stop | xargs)" 'signal max-steps'
  logged $name.jsonl progress step | sort --check --numeric-sort --unique
  equal "$(grep -c '^Machine:' "$name-${job[$name]}.out")" 2
  expect 0 on_ranks 2 train data.h5 -o unbroken.h5 --log unbroken.jsonl --force --threads 1 "${sgd[@]}" \
    --max-steps "$(<$name.budget)"
  equal "$(logged $name.jsonl end objective | tail -n 1)" "$(logged unbroken.jsonl end objective)"
done

echo "A job outlives a killed rank and a failed node. Once cancelled it checkpoints, and stays cancelled"
cancelled=$(submit --nodes 2 --ntasks-per-node 1 --cpus-per-task 2 "$jobs/hybrid.sbatch" data.h5 -o hybrid.h5 \
  "${sgd[@]}" --max-steps 1e15 --checkpoint-every 1s)
launch_is_training() { [[ $(grep -c '^Machine:' ./*-"$cancelled.out") == "$1" ]]; }
eventually test -e hybrid.checkpoint.h5
scancel --signal KILL "$cancelled.0"
eventually launch_is_training 2
scontrol update nodename=beta state=down reason=test
scontrol update nodename=beta state=resume
eventually launch_is_training 3
scancel "$cancelled"
eventually has_left "$cancelled"
equal "$(job_field "$cancelled" JobState) $(job_field "$cancelled" Restarts)" 'CANCELLED 2'
contains ./*-"$cancelled.out" '2 ranks x 2 threads'
holds "$(logged hybrid.jsonl start resumed_step | tail -n 1) > 0"
equal "$(logged hybrid.jsonl end stop | tail -n 1)" signal

echo "A sweep, in which a bad task fails alone, and the scaling studies"
printf '%s\r\n' '--l2 0.5' '--l2 0.25 --no-intercept' '--l2 bad' >settings
sweep=$(submit --array 1-3 "$jobs/sweep.sbatch" settings 'my sweep' data.h5)
export RANKS='1 4' REPEATS=1
strong=$(submit --ntasks 4 "$jobs/strong-scaling.sbatch" strong data.h5 --batch 100 --max-steps 20)
weak=$(submit --ntasks 4 "$jobs/weak-scaling.sbatch" weak data.h5 --batch 100 --max-steps 20)
eventually has_left "$sweep,$strong,$weak"
equal "$(logged 'my sweep/task-1.jsonl' start l2) $(logged 'my sweep/task-2.jsonl' start l2)" '0.5 0.25'
equal "$(job_field "${sweep}_2" ExitCode) $(job_field "${sweep}_3" ExitCode)" '0:0 2:0'
contains strong/scaling.txt '^ +4 +1 +2000 '
contains weak/scaling.txt '^ +4 +1 +8000 '
equal "$(logged weak/ranks-4-repeat-1.jsonl start hosts)" 2
