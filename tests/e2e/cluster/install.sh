#!/bin/bash
# Install what the tests need, as far as this machine allows, and say what was left out. Quick when nothing is missing.
#   install.sh [--beside-docker]
if [ "$(uname -s)" != Linux ]; then
  echo "Not installing the test tools: they are Linux programs." >&2
  exit 0
fi
# shellcheck source-path=SCRIPTDIR
source "$(dirname "$0")/settings.sh"

KUBERNETES_VERSION=1.34.3
PROGRAMS=(kube-{apiserver,scheduler,controller-manager,proxy} kubelet kubectl helm minio coredns)
# conda-forge's builds of these programs are for x86-64. Pods, etcd and containerd are native everywhere.
EMULATION_PACKAGES=(qemu-user-static libc6-amd64-cross)
CLUSTER_PACKAGES=(buildah busybox-static conntrack containernetworking-plugins curl iproute2 iptables libseccomp2
  mmdebstrap openssl procps tini)
# Unpacked, not installed: as packages they would start system services and displace Docker's own runtime.
DAEMON_PACKAGES=(containerd runc etcd-server)

can_use_apt() { [ "$EUID" = 0 ] && grep -qx ID=debian /etc/os-release; }

docker_in_use() { [ -S /var/run/docker.sock ] || grep -qsx dockerd /proc/[0-9]*/comm; }

leave_out() {
  echo "Not installing $1: $2." >&2
  exit 0
}

apt_install() {
  [ "$(dpkg-query -Wf '${Status}\n' "$@" 2>/dev/null | grep -c 'ok installed')" != $# ] || return 0
  apt-get -qq update
  DEBIAN_FRONTEND=noninteractive apt-get -qq install -y --no-install-recommends "$@" >/dev/null
}

install_programs() {
  local emulator=""
  if [ "$(uname -m)" != x86_64 ]; then
    can_use_apt || leave_out "helm, MinIO and Kubernetes" "on $(uname -m) they need root on Debian, for qemu"
    apt_install "${EMULATION_PACKAGES[@]}"
    emulator="qemu-x86_64-static -L /usr/x86_64-linux-gnu"
  fi
  if [ ! -f "$STATE/conda/complete-$KUBERNETES_VERSION" ]; then
    command -v micromamba >/dev/null || leave_out "helm, MinIO and Kubernetes" "micromamba is not on PATH"
    rm -rf "$STATE/conda"
    CONDA_OVERRIDE_GLIBC=2.36 micromamba create -qy -p "$STATE/conda" --platform linux-64 -c conda-forge \
      kubernetes-{server,client}=$KUBERNETES_VERSION kubernetes-helm=4 minio-server coredns
    touch "$STATE/conda/complete-$KUBERNETES_VERSION"
  fi
  mkdir -p "$STATE/bin"
  for program in "${PROGRAMS[@]}"; do
    printf '#!/bin/sh\nexec %s "%s" "$@"\n' "$emulator" "$STATE/conda/bin/$program" >"$STATE/bin/.new"
    chmod +x "$STATE/bin/.new"
    mv "$STATE/bin/.new" "$STATE/bin/$program"
  done
}

unpack_daemons() {
  [ ! -f "$STATE/debian/complete" ] || return 0
  mkdir -p "$STATE/debian"
  cd "$STATE/debian" || exit
  apt-get -qq update
  apt-get -qq -o APT::Sandbox::User=root download "${DAEMON_PACKAGES[@]}"
  for package in ./*.deb; do dpkg-deb --extract "$package" . && rm "$package"; done
  touch complete
}

if docker_in_use && [ "${1:-}" != --beside-docker ]; then
  [ "$(uname -m)" != x86_64 ] || install_programs # These stay inside $STATE.
  leave_out "system packages" "a Docker engine is in use. Use kind, or pass --beside-docker"
fi
install_programs
can_use_apt || leave_out "the namespace cluster" "it needs root on Debian"
apt_install "${CLUSTER_PACKAGES[@]}"
unpack_daemons
