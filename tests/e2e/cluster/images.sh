# shellcheck shell=bash
# Images for the namespace cluster, made from Debian's packages because no registry is assumed.

BASE_IMAGE=localhost/python-base

buildah() { command buildah --root "$STATE/buildah" --runroot "$STATE/buildah-run" "$@"; }

# The sandbox of every pod. With its shell, it also serves tests as a sidecar.
create_pause_image() {
  [ ! -f "$STATE/pause.tar" ] || return 0
  local container root
  container=$(buildah from scratch)
  root=$(buildah mount "$container")
  install -D /bin/busybox "$root/bin/busybox"
  for program in sh sleep wget; do ln -s busybox "$root/bin/$program"; done
  buildah config --entrypoint '["/bin/sleep", "inf"]' --env PATH=/bin "$container"
  buildah commit -q --rm "$container" "docker-archive:$STATE/pause.new:localhost/pause:1" >/dev/null
  mv "$STATE/pause.new" "$STATE/pause.tar"
}

# Stands in for the Dockerfile's python:slim, which is also Debian with Python.
create_base_image() {
  ! buildah inspect --type image $BASE_IMAGE >/dev/null 2>&1 || return 0
  local container sources=()
  [ ! -f /etc/apt/sources.list.d/debian.sources ] || sources=(/etc/apt/sources.list.d/debian.sources)
  # shellcheck source=/dev/null
  mmdebstrap --quiet --variant=apt --include=python3,python3-venv,python-is-python3,ca-certificates \
    --dpkgopt='path-exclude=/usr/share/doc/*' --dpkgopt='path-exclude=/usr/share/locale/*' \
    "$(source /etc/os-release && echo "$VERSION_CODENAME")" "$STATE/base.tar" "${sources[@]}"
  container=$(buildah from scratch)
  buildah add -q "$container" "$STATE/base.tar" /
  buildah config --env PATH=/usr/local/bin:/usr/bin:/bin:/usr/sbin:/sbin "$container"
  buildah commit -q --rm "$container" $BASE_IMAGE >/dev/null
  rm "$STATE/base.tar"
}

# build CONTEXT IMAGE: leave the image in an uncompressed OCI layout, where a layer that is already present costs nothing.
build() {
  create_base_image
  buildah bud -q --layers --isolation chroot --network host -v /etc/ssl/certs:/etc/ssl/certs:ro \
    --build-arg BASE_IMAGE=$BASE_IMAGE ${PIP_INDEX_URL:+--build-arg PIP_INDEX_URL} -t localhost/last-build "$1" >/dev/null
  rm -f "$STATE/layout/index.json"
  buildah commit -q --rm --disable-compression "$(buildah from localhost/last-build)" "oci:$STATE/layout:$2" >/dev/null
}

# send N: import the layout's image on node N, without the blobs that the node holds.
send() {
  node_ctr "$1" content ls --quiet | sed 's|^sha256:|./blobs/sha256/|' >"$STATE/node$1/blobs"
  tar -C "$STATE/layout" --exclude-from "$STATE/node$1/blobs" -c . | node_ctr "$1" images import - >/dev/null
}

load() {
  local lacking=()
  for n in "${NODES[@]}"; do
    [ -n "$(node_ctr "$n" images ls --quiet "name==$2")" ] || lacking+=("$n")
  done
  [ ${#lacking[@]} = 0 ] || build "$1" "$2"
  for n in "${lacking[@]}"; do send "$n"; done
}
