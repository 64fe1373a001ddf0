#!/usr/bin/env bash
# usage: hosts.sh 1|2 COMMAND...
# Runs an MPI program, as root, with one rank on each of one or two hosts that exist only for it. The hosts are
# network namespaces with a core each, joined by a virtual cable that carries 1 Gbit/s each way.
set -euo pipefail
PATH=$PATH:/usr/sbin
if (($$ != 1)); then exec unshare --fork --kill-child --pid --mount-proc --net --uts bash "$0" "$@"; fi

read -ra core < <(python3 -c 'import os; print(*sorted(os.sched_getaffinity(0)))')
mount -t tmpfs -o mode=755 private /run
printf '%s %s\n' 127.0.0.1 localhost 192.0.2.1 alpha 192.0.2.2 beta >/run/hosts
mount --bind /run/hosts /etc/hosts

touch /run/beta.net /run/beta.uts
unshare --net=/run/beta.net --uts=/run/beta.uts true
ip link add cable type veth peer name cable netns /run/beta.net

# Stands in for ssh, whose first argument is the host.
cat >/run/on_beta <<SCRIPT
#!/bin/sh
shift
exec nsenter --net=/run/beta.net --uts=/run/beta.uts taskset --cpu-list ${core[1]} sh -c "\$*"
SCRIPT
chmod +x /run/on_beta

plug_in() {
  echo "hostname $1 && ip address add $2/30 dev cable && ip link set lo up && ip link set cable up &&" \
    "tc qdisc add dev cable root tbf rate 1gbit burst 64kb limit 8mb"
}
sh -c "$(plug_in alpha 192.0.2.1)"
/run/on_beta beta "$(plug_in beta 192.0.2.2)"

export OMPI_MCA_plm_rsh_agent=/run/on_beta OMPI_MCA_pml=ob1 OMPI_MCA_btl=self,tcp
taskset --cpu-list "${core[0]}" mpirun --allow-run-as-root --bind-to none --host alpha,beta -n "$@"
