#!/usr/bin/env bash
# $PORTS are three free ones: the controller's, and each node's.
set -euo pipefail
read -r controller first second <<<"$PORTS"

mkdir -p /run/munge /var/spool/slurm /tmp/node{1,2}
cat >/etc/slurm/slurm.conf <<CONF
ClusterName=tests
SlurmctldHost=localhost(127.0.0.1)
SlurmctldPort=$controller
CommunicationParameters=NoCtldInAddrAny,NoInAddrAny
SlurmUser=root
StateSaveLocation=/var/spool/slurm
SlurmdSpoolDir=/var/spool/slurm/%n
TmpFS=/tmp/%n
SlurmdPidFile=/run/slurmd-%n.pid
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
SlurmdParameters=config_overrides
ReturnToService=2
NodeName=node1 NodeHostname=localhost NodeAddr=127.0.0.1 Port=$first CPUs=1
NodeName=node2 NodeHostname=localhost NodeAddr=127.0.0.1 Port=$second CPUs=1
PartitionName=all Nodes=ALL Default=YES State=UP
CONF
echo CgroupPlugin=disabled >/etc/slurm/cgroup.conf

munged --force
slurmctld -D &
for node in node1 node2; do
    slurmd -D -N "$node" &
done
until [[ $(sinfo --noheader --states=idle --format=%D 2>/dev/null) == 2 ]]; do
    sleep 0.2
done
echo "the cluster is up"
wait
