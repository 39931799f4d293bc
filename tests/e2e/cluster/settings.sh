# shellcheck shell=bash disable=SC2034
# What the scripts of the namespace cluster share.
set -euo pipefail
shopt -s inherit_errexit

STATE=${KUBEREDUCE_CLUSTER_DIR:-/var/tmp/kubereduce-cluster}
SCRIPTS=$(dirname "$(readlink -f "${BASH_SOURCE[0]}")")
NODES=(1 2)
NODE_CPUS=8 # What each node advertises. All of them share the real cores.
CONTROL_IP=10.200.0.1
export PATH=$STATE/bin:$STATE/debian/usr/bin:$STATE/debian/usr/sbin:$PATH:/usr/sbin:/sbin
export KUBECONFIG=$STATE/admin.conf

die() {
  echo "$*" >&2
  exit 1
}

# Root runs programs from this folder, so nobody else may have prepared it.
mkdir -p "$STATE"
[ -O "$STATE" ] || die "$STATE belongs to another user: set KUBEREDUCE_CLUSTER_DIR"

# node_ctr N ARGS...: talk to node N's container runtime.
node_ctr() { ctr --address "$STATE/node$1/containerd.sock" --namespace k8s.io "${@:2}"; }
