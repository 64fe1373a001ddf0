#!/usr/bin/env bash
# usage: slurm_cluster.sh COMMAND...
# Runs a command, as root, on the first of two Slurm nodes that exist only for it. The nodes are network
# namespaces joined by one virtual cable, inside a process namespace whose end takes every daemon with it.
# Slurm's own files go in ./slurm.
set -euo pipefail
PATH=$PATH:/usr/sbin
if (($$ != 1)); then exec unshare --fork --kill-child --pid --mount-proc --net --uts bash "$0" "$@"; fi

wait_until() {
  local deadline=$((SECONDS + 120))
  until "$@"; do
    ((SECONDS < deadline)) || {
      echo "The private Slurm did not start: '$*' never held" >&2
      tail -n 20 "$state"/*.log >&2
      exit 1
    }
    sleep 0.1
  done
}

state=$PWD/slurm
mkdir "$state"
for private in /run /dev/shm; do mount -t tmpfs -o mode=755 private $private; done
mkdir /run/munge

declare -A address=([alpha]=192.0.2.1 [beta]=192.0.2.2)
printf '%s %s\n' 127.0.0.1 localhost "${address[alpha]}" alpha "${address[beta]}" beta >"$state/hosts"
mount --bind "$state/hosts" /etc/hosts

touch /run/beta.net /run/beta.uts
unshare --net=/run/beta.net --uts=/run/beta.uts true
on_alpha() { "$@"; }
on_beta() { nsenter --net=/run/beta.net --uts=/run/beta.uts "$@"; }
ip link add alpha type veth peer name beta netns /run/beta.net
for node in alpha beta; do
  "on_$node" hostname $node
  "on_$node" ip address add "${address[$node]}/30" dev $node
  for link in lo $node; do "on_$node" ip link set "$link" up; done
done

export SLURM_CONF=$state/slurm.conf
cat >"$SLURM_CONF" <<CONFIGURATION
ClusterName=lockstep
SlurmctldHost=alpha
NodeName=alpha,beta CPUs=2 RealMemory=1024
PartitionName=all Nodes=alpha,beta Default=YES
PartitionName=urgent Nodes=alpha,beta PriorityTier=2
PreemptType=preempt/partition_prio
PreemptMode=REQUEUE
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU
# Take the nodes as described, and track their processes without cgroups.
SlurmdParameters=config_overrides
ProctrackType=proctrack/linuxproc
# A requeued job waits for its credential to expire, and for the scheduler.
AuthInfo=cred_expire=5
SchedulerParameters=sched_interval=1,batch_sched_delay=0
MessageTimeout=60
MailProg=/bin/true
StateSaveLocation=$state
SlurmctldLogFile=$state/controller.log
SlurmdLogFile=$state/%n.log
SlurmdSpoolDir=$state/%n
SlurmdPidFile=/run/%n.pid
TmpFS=$state/%n
CONFIGURATION

mungekey --keyfile=/run/munge/key
munged --key-file=/run/munge/key --seed-file=/run/munge/seed --log-file="$state/munge.log"
slurmctld
for node in alpha beta; do "on_$node" slurmd; done
both_idle() { [[ $(sinfo --noheader --states=idle --format=%D 2>/dev/null) == 2 ]]; }
wait_until both_idle
"$@"
