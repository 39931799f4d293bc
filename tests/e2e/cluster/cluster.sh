#!/bin/bash
# A real two-node Kubernetes cluster with MinIO on one Linux machine, with no Docker and no registry.
# Every host lives in its own network, mount, PID and cgroup namespace, with no route out.
#   cluster.sh up                   keep a running cluster, clear away a dead one, bring back lost nodes
#   cluster.sh running              succeed if the cluster is up
#   cluster.sh exec COMMAND...      run a command that must reach the cluster
#   cluster.sh build CONTEXT        fill the layer cache for `load`, which needs no cluster
#   cluster.sh load CONTEXT IMAGE   build a Dockerfile and load it on the nodes that lack IMAGE
#   cluster.sh load-minio           load an image of MinIO on the nodes, and print its name
#   cluster.sh stop-node | start-node | cut-off | reconnect NODE
#   cluster.sh down
# shellcheck source-path=SCRIPTDIR
source "$(dirname "$0")/settings.sh"
source "$SCRIPTS/images.sh"

START_SECONDS=600

create_credentials() {
  openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 365 -subj /CN=kubereduce-test \
    -addext "subjectAltName=IP:$CONTROL_IP,IP:10.96.0.1,IP:127.0.0.1,DNS:kubernetes.default.svc" \
    -keyout "$STATE/tls.key" -out "$STATE/tls.crt" 2>/dev/null
  openssl ecparam -name prime256v1 -genkey -noout -out "$STATE/accounts.key"
  openssl ec -in "$STATE/accounts.key" -pubout -out "$STATE/accounts.pub" 2>/dev/null
  local token
  token=$(openssl rand -hex 16)
  echo "$token,admin,admin,system:masters" >"$STATE/tokens.csv"
  cat >"$KUBECONFIG" <<YAML
apiVersion: v1
kind: Config
current-context: test
clusters: [{name: test, cluster: {server: "https://$CONTROL_IP:6443", certificate-authority: $STATE/tls.crt}}]
users: [{name: admin, user: {token: $token}}]
contexts: [{name: test, context: {cluster: test, user: admin}}]
YAML
}

add_network() {
  ip netns add "kubereduce-$1"
  ip -n "kubereduce-$1" link set lo up
  ip netns exec "kubereduce-$1" sysctl -qw net.ipv4.ip_forward=1
}

# The control plane holds a bridge, with a link to each node that is named after the node.
create_networks() {
  add_network control
  ip -n kubereduce-control link add bridge0 type bridge
  ip -n kubereduce-control addr add "$CONTROL_IP/24" dev bridge0
  ip -n kubereduce-control link set bridge0 up
  for n in "${NODES[@]}"; do
    add_network "node$n"
    ip -n kubereduce-control link add "node$n" type veth peer name eth0 netns "kubereduce-node$n"
    ip -n kubereduce-control link set "node$n" master bridge0 up
    ip -n kubereduce-control route add "10.244.$n.0/24" via "$CONTROL_IP$n"
    ip -n "kubereduce-node$n" addr add "$CONTROL_IP$n/24" dev eth0
    ip -n "kubereduce-node$n" link set eth0 up
    ip -n "kubereduce-node$n" route add default via "$CONTROL_IP"
  done
}

# A pid file can outlive its host, and the number be reused: trust it only if that process is in the host's network.
alive() { [ -f "$STATE/$1.pid" ] && [ "/proc/$(<"$STATE/$1.pid")/ns/net" -ef "/run/netns/kubereduce-$1" ]; }

# Ending the one process started here ends the whole host.
boot() {
  alive "$1" && return
  # Pods' cgroups nest under the caller's and outlive the host: note where, for `down`.
  sed -E 's|^[0-9]+:(name=)?([^:]*):(.*)|/sys/fs/cgroup/\2\3/k8s.io|' /proc/self/cgroup >>"$STATE/cgroups"
  (
    # A host outlives its caller, and must not hold on to the caller's locks and pipes.
    for path in /proc/self/fd/*; do
      descriptor=${path##*/}
      ((descriptor < 3)) || exec {descriptor}>&-
    done
    exec setsid ip netns exec "kubereduce-$1" unshare --fork --kill-child --pid --mount --mount-proc --uts --cgroup \
      tini -- "$SCRIPTS/host.sh" "$1"
  ) </dev/null >"$STATE/$1.log" 2>&1 &
  echo $! >"$STATE/$1.pid"
}

# End a host and wait for its PID 1, which is the last of its processes to go.
halt() {
  if alive "$1"; then
    local pid init
    pid=$(<"$STATE/$1.pid")
    init=$(pgrep -P "$pid" || true)
    kill -9 "$pid"
    for _ in $(seq 300); do
      ps -o stat= -p "${init:-$pid}" | grep -qv Z || break
      sleep 0.2
    done
  fi
  rm -f "$STATE/$1.pid"
}

api() {
  ip netns exec kubereduce-control curl -fs --max-time 20 --cacert "$STATE/tls.crt" \
    -H "Authorization: Bearer $(cut -d, -f1 "$STATE/tokens.csv")" "https://$CONTROL_IP:6443/api/v1/$1"
}

ready() {
  [ "$(api nodes | grep -o KubeletReady | wc -l)" = ${#NODES[@]} ] &&
    api namespaces/default/serviceaccounts/default >/dev/null &&
    ip netns exec kubereduce-control curl -fs --max-time 20 "http://$CONTROL_IP:9000/minio/health/cluster"
}

up() {
  [ -f "$STATE/debian/complete" ] || die "the cluster's programs are missing: run $SCRIPTS/install.sh"
  if ! alive control; then
    down
    (umask 077 && create_credentials)
    create_pause_image
    create_networks
    boot control
  fi
  for n in "${NODES[@]}"; do
    ip -n kubereduce-control link set "node$n" up
    boot "node$n"
  done
  until ready; do
    ((SECONDS < START_SECONDS)) || die "the cluster did not come up: see the logs in $STATE"
    sleep 1
  done
}

down() {
  for host in "${NODES[@]/#/node}" control; do
    halt "$host"
    [ ! -e "/run/netns/kubereduce-$host" ] || ip netns del "kubereduce-$host"
  done
  [ ! -f "$STATE/cgroups" ] || sort -u "$STATE/cgroups" | xargs -I{} find {} -type d -delete 2>/dev/null || true
  rm -rf "${STATE:?}"/{control,node[0-9],layout,cgroups}
}

require_node() { [[ " ${NODES[*]/#/node} " == *" ${1:-} "* ]] || die "the nodes are ${NODES[*]/#/node}, not '${1:-}'"; }

case ${1:-} in
  up | down) "$1" ;;
  running) alive control ;;
  exec) exec ip netns exec kubereduce-control "${@:2}" ;;
  build) build_dockerfile "$2" ;;
  load) provide "${3:?the image name}" container_of_dockerfile "$2" ;;
  load-minio)
    provide localhost/minio:1 build_minio
    echo localhost/minio:1
    ;;
  stop-node) require_node "${2:-}" && halt "$2" ;;
  start-node) require_node "${2:-}" && boot "$2" ;;
  cut-off) require_node "${2:-}" && ip -n kubereduce-control link set "$2" down ;;
  reconnect) require_node "${2:-}" && ip -n kubereduce-control link set "$2" up ;;
  *) die "$(sed -n 's/^#   cluster.sh/usage: cluster.sh/p' "$0")" ;;
esac
