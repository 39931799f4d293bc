#!/bin/bash
# The first process of one host of the namespace cluster. cluster.sh starts it inside the host's namespaces.
# shellcheck source-path=SCRIPTDIR
source "$(dirname "$0")/settings.sh"

# Collecting garbage and spinning idle threads cost most under emulation, and the tests need the cores.
export GOGC=400 GOMAXPROCS=2

await_api_server() {
  until curl -fs --cacert "$STATE/tls.crt" "https://$CONTROL_IP:6443/readyz" >/dev/null; do sleep 1; done
}

run_control_plane() {
  ETCD_UNSUPPORTED_ARCH=arm64 etcd --data-dir etcd --unsafe-no-fsync \
    --listen-client-urls http://127.0.0.1:2379 --advertise-client-urls http://127.0.0.1:2379 >etcd.log 2>&1 &
  MINIO_ROOT_USER=minioadmin MINIO_ROOT_PASSWORD=minioadmin MINIO_BROWSER=off MINIO_UPDATE=off \
    MINIO_SCANNER_SPEED=slowest minio server --address "$CONTROL_IP:9000" minio >minio.log 2>&1 &
  # OwnerReferencesPermissionEnforcement is on in OpenShift, so the operator's RBAC must satisfy it.
  kube-apiserver --etcd-servers http://127.0.0.1:2379 --advertise-address "$CONTROL_IP" \
    --tls-cert-file ../tls.crt --tls-private-key-file ../tls.key --token-auth-file ../tokens.csv \
    --watch-cache=false --feature-gates SizeBasedListCostEstimate=false --authorization-mode RBAC --service-cluster-ip-range 10.96.0.0/16 \
    --enable-admission-plugins OwnerReferencesPermissionEnforcement --enable-priority-and-fairness=false \
    --service-account-issuer https://kubernetes.default.svc --service-account-key-file ../accounts.pub \
    --service-account-signing-key-file ../accounts.key --kubelet-preferred-address-types InternalIP \
    >apiserver.log 2>&1 &
  await_api_server
  printf '.:53 {\n bind %s\n kubernetes cluster.local {\n  kubeconfig %s test\n }\n}\n' "$CONTROL_IP" "$KUBECONFIG" >Corefile
  coredns -conf Corefile >coredns.log 2>&1 &
  kube-scheduler --kubeconfig "$KUBECONFIG" --leader-elect=false --secure-port 0 >scheduler.log 2>&1 &
  kube-controller-manager --kubeconfig "$KUBECONFIG" --leader-elect=false --secure-port 0 \
    --service-account-private-key-file ../accounts.key --root-ca-file ../tls.crt >controller-manager.log 2>&1 &
  wait
}

mount_private_folders() {
  mkdir -p log kubelet /var/lib/{kubelet,cni}
  mount -t tmpfs tmpfs /run
  mount -t tmpfs tmpfs /var/lib/cni
  mount --bind log /var/log
  mount --bind kubelet /var/lib/kubelet
}

# Fresh mounts, so that pods nest under the caller's own cgroup and its limits.
mount_cgroups() {
  if [ -e /sys/fs/cgroup/cgroup.controllers ]; then
    mount -t cgroup2 none /sys/fs/cgroup
    return
  fi
  mount -t tmpfs tmpfs /sys/fs/cgroup
  # Named hierarchies too: with any one missing, containerd never sees an out-of-memory kill.
  cut -d: -f2 /proc/self/cgroup | grep . | while read -r controller; do
    mkdir "/sys/fs/cgroup/${controller#name=}"
    mount -t cgroup -o "$controller" none "/sys/fs/cgroup/${controller#name=}"
  done
}

# The kubelet writes these machine-wide settings: give it copies.
shield_kernel_settings() {
  for setting in vm/{overcommit_memory,panic_on_oom} kernel/panic{,_on_oops} kernel/keys/root_max{keys,bytes}; do
    cat "/proc/sys/$setting" >"/run/${setting//\//_}"
    mount --bind "/run/${setting//\//_}" "/proc/sys/$setting"
  done
}

advertise_cpus() {
  # An emulated x86-64 kubelet looks for a clock speed, which Arm does not report.
  if ! grep -q 'cpu MHz' /proc/cpuinfo; then
    { cat /proc/cpuinfo && printf 'cpu MHz\t: 2000.000\n'; } >/run/cpuinfo
    mount --bind /run/cpuinfo /proc/cpuinfo
  fi
  mount -t tmpfs tmpfs /sys/devices/system
  for cpu in $(seq 0 $((NODE_CPUS - 1))); do
    local topology=/sys/devices/system/cpu/cpu$cpu/topology
    mkdir -p "$topology"
    echo "$cpu" >"$topology/core_id"
    echo 0 >"$topology/physical_package_id"
  done
  echo "0-$((NODE_CPUS - 1))" >/sys/devices/system/cpu/online
}

configure_node() {
  mkdir -p cni
  cat >cni/10-bridge.conflist <<JSON
{"cniVersion": "0.4.0", "name": "pods", "plugins": [{"type": "bridge", "bridge": "cni0", "isDefaultGateway": true,
  "hairpinMode": true, "ipam": {"type": "host-local", "subnet": "10.244.$1.0/24", "dataDir": "/run/cni-ipam"}}]}
JSON
  cat >containerd.toml <<TOML
version = 2
root = "$PWD/containerd"
[grpc]
address = "$PWD/containerd.sock"
[plugins."io.containerd.internal.v1.opt"]
path = "$PWD/opt"
[plugins."io.containerd.grpc.v1.cri"]
sandbox_image = "localhost/pause:1"
restrict_oom_score_adj = true
disable_apparmor = true
[plugins."io.containerd.grpc.v1.cri".cni]
bin_dir = "/usr/lib/cni"
conf_dir = "$PWD/cni"
TOML
  cat >kubelet.yaml <<YAML
apiVersion: kubelet.config.k8s.io/v1beta1
kind: KubeletConfiguration
containerRuntimeEndpoint: unix://$PWD/containerd.sock
authentication: {anonymous: {enabled: true}, webhook: {enabled: false}}
authorization: {mode: AlwaysAllow}
cgroupsPerQOS: false
featureGates: {InPlacePodVerticalScaling: false} # Without pod cgroups it panics after a node's restart.
enforceNodeAllocatable: []
failSwapOn: false
oomScoreAdj: 0
maxOpenFiles: 4096
resolvConf: ""
clusterDNS: [$CONTROL_IP]
clusterDomain: cluster.local
imageGCHighThresholdPercent: 100
evictionHard: {memory.available: 100Mi}
YAML
}

run_node() {
  hostname "node$1"
  mount_private_folders
  mount_cgroups
  shield_kernel_settings
  advertise_cpus
  mount --make-rshared /
  configure_node "$1"
  containerd --config containerd.toml >containerd.log 2>&1 &
  until node_ctr "$1" version >/dev/null 2>&1; do sleep 0.2; done
  node_ctr "$1" images import "$STATE/pause.tar" >/dev/null
  await_api_server
  kubelet --config kubelet.yaml --kubeconfig "$KUBECONFIG" --node-ip "$CONTROL_IP$1" --housekeeping-interval 60s \
    >kubelet.log 2>&1 &
  kube-proxy --kubeconfig "$KUBECONFIG" --cluster-cidr 10.244.0.0/16 --oom-score-adj 0 --conntrack-max-per-core 0 \
    --conntrack-tcp-timeout-established 0 --conntrack-tcp-timeout-close-wait 0 >kube-proxy.log 2>&1 &
  wait
}

mkdir -p "$STATE/$1"
cd "$STATE/$1" || exit
if [ "$1" = control ]; then run_control_plane; else run_node "${1#node}"; fi
